/* A note is the record of script frames that the BPF helper writes just before a sample. */
#ifndef SYMTOP_RUNTIME_NOTE_H
#define SYMTOP_RUNTIME_NOTE_H

#include <symtop/records.h>
#include <symtop/vec.h>

/* The last note of one ring. A zeroed one is empty. */
struct runtime_note {
    int32_t tid;
    bool is_paired; /* the record after it has come */
    VEC(uint8_t) bytes;
};

/* Offer it each record of a sample ring, oldest first, before decoding it. Returns whether the
 * record was a note, which is then kept for the sample that follows. */
bool runtime_note_take(struct runtime_note *note, const struct record_layout *layout,
                       const struct perf_event_header *record);
void runtime_note_free(struct runtime_note *note);

#endif
