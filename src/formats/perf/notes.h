/* What symtop adds to perf.data, in places that perf does not look at.
 *
 * A note is a record of the type TOOL_EVENT_TYPE, which perf has retired and skips. It holds
 * NOTE_MAGIC, a 16-bit kind, and fields: 64-bit numbers and terminated texts. A sample's marks are
 * its PERF_SAMPLE_RAW bytes. Notes and marks together tell all that symtop needs, but for thread
 * names; the FORK, MMAP2 and LOST records are there for other tools.
 *
 * Every release must open every earlier file. Append kinds and fields freely: a reader skips what
 * it does not know, and takes a missing field for 0 or "". Any other change needs a new version.
 *
 * All that a sample needs precedes it, but for stored names, which follow as they load. The
 * header's data size is rewritten after each write, and counts whole records only. The closing
 * sections repeat the build ids and event names for other tools. */
#ifndef FORMATS_PERF_NOTES_H
#define FORMATS_PERF_NOTES_H

#include "layout.h"

#include <symtop/cursor.h>

#define RECORDING_VERSION 1
#define NOTE_MAGIC "symtop"
#define NOTE_MAGIC_SIZE 6

enum note_kind {
    NOTE_VERSION,     /* uint64_t; the first note of a file */
    NOTE_EVENT,       /* struct event_info; a sample's id is its event's index plus one */
    NOTE_BEGIN,       /* uint64_t, the origin; after the events */
    NOTE_FACTS,       /* struct run_facts, without its lists; replaces an earlier one */
    NOTE_READER,      /* struct reader_counts, of the last facts */
    NOTE_NOTICE,      /* struct notice, of the last facts */
    NOTE_THREAD,      /* struct thread_update */
    NOTE_REGION,      /* struct region_note; regions are numbered from 0 in the file's order */
    NOTE_NAME,        /* struct name_note; may follow the samples that it names */
    NOTE_PAUSE,       /* struct pause_note */
    NOTE_LOSS,        /* struct batch_loss */
    NOTE_END,         /* uint64_t, the time; missing from a file that was cut short */
    NOTE_EVENT_PAUSE, /* struct pause_note, of one event */
    NOTE_RUNTIME,     /* struct runtime_facts, of the last facts */
    NOTE_REGION_END,  /* uint64_t, the number of a region that nothing later refers to */
    NOTE_WAKEUP,      /* in place of fields, a sample's whole record; see WAKEUP_EVENT */
    NOTE_FILE_NAME,   /* struct name_note, of a file's region; no name for a function without one */
    NOTE_PLACE,   /* struct place_note; those of an address follow each other, innermost first */
    NOTE_PROCESS, /* struct process_update */
    NOTE_KIND_COUNT,
};

/* Where the names of a region's code come from. */
enum region_source {
    REGION_FILE,   /* file name notes, and the file at `path` if it is still the same */
    REGION_KERNEL, /* this and the next two: name notes */
    REGION_JIT,
    REGION_NAMED,
    REGION_UNKNOWN,
    REGION_SCRIPT, /* one function, which the note describes; a frame's address is its line */
};

/* A range of one object's code. */
struct region_note {
    uint64_t source, object; /* regions of one object share its number */
    uint64_t start, size;    /* in the samples; the kernel's starts at the symbol `name` */
    uint64_t bias;           /* address in the samples minus frame address */
    uint64_t file_offset;
    uint64_t major, minor, inode, inode_generation;
    const char *build_id; /* in hexadecimal */
    const char *path, *name;
    bool is_module;   /* named code that lies in the kernel */
    uint64_t runtime; /* a script's enum script_runtime */
    const char *file; /* a script's, as it is shown */
    bool has_names;   /* a file's names are stored, by its ELF addresses */
};

struct name_note {
    uint64_t region, start, size; /* a range of frame addresses in the region's object */
    const char *name, *module;
};

struct place_note {
    uint64_t region, address, line;
    const char *file;
    const char *function; /* that was inlined; "" in an address's last place */
};

#define WHOLE_RUN UINT64_MAX

struct pause_note {
    uint64_t time;
    bool paused;
    uint64_t event; /* its index, or WHOLE_RUN */
};

#define REASON_FACTOR 16

/* Followed by `run_count` runs, which cover the call chain from its leaf. */
struct __attribute__((packed)) sample_marks {
    uint64_t time; /* the record's own time may be later, to keep the file in order */
    uint32_t thread, count;
    uint8_t state; /* plus its enum wait_reason times REASON_FACTOR */
    uint8_t cut;
    uint16_t run_count;
};

/* Neighbouring frames in one region. */
struct __attribute__((packed)) frame_run {
    uint32_t region;
    uint16_t length;
};

/* Returns its start, for record_finish(). */
size_t note_start(byte_buffer *out, enum note_kind kind);
/* `value` points at the kind's type. */
void note_write(byte_buffer *out, enum note_kind kind, const void *value);

/* Tells whether a record is a note of a known kind, and if so leaves `fields` at its fields. */
bool note_open(const void *record, size_t size, enum note_kind *kind, struct cursor *fields);
/* Pointers in the value point into the record. */
void note_read(struct cursor *fields, enum note_kind kind, void *value);

#endif
