/* The part of a stack beyond the kernel's copy, which copier.bpf.c wrote just before the sample. */
#ifndef LIVE_STACKS_STACK_EXTENSION_H
#define LIVE_STACKS_STACK_EXTENSION_H

#include "copier_protocol.h"

#include <symtop/records.h>

/* One for each ring. A zeroed one is empty. */
struct stack_extension {
    uint8_t *bytes; /* from the stack pointer up; the sample fills in the start */
    uint64_t stack_pointer;
    size_t from, to; /* the offsets that the chunks have filled */
    int32_t tid;
    enum chunk_end end;
    bool is_open; /* its sample is still to come */
};

/* Offer it each record of the ring, oldest first. Returns whether the record was a chunk. */
bool stack_extension_take(struct stack_extension *extension, const struct record_layout *layout,
                          const struct perf_event_header *record);
/* Call it for each record that is decoded. If the chunks belong to it, the sample's stack becomes
 * the longer one, valid until the next chunk, and the result is true. */
bool stack_extension_join(struct stack_extension *extension, struct record *record);
void stack_extension_free(struct stack_extension *extension);

#endif
