/* The samples of one or several buckets, by thread group and stack. Zeroed, there are none. */
#ifndef STORE_COUNTS_H
#define STORE_COUNTS_H

#include "dictionary.h"

#include <symtop/batch.h>
#include <symtop/run.h>

struct stack_count {
    uint32_t group, stack;
    uint16_t tag; /* its event, state, reason and cut */
    uint64_t samples, weight;
};

struct stack_counts {
    VEC(struct stack_count) all;
    struct map places;   /* indexes plus one */
    struct map resident; /* by group, the most kilobytes seen */
};

uint16_t tag_of(const struct batch_sample *sample);
void tag_apply(uint16_t tag, struct batch_sample *sample);

void stack_counts_add(struct stack_counts *counts, const struct stack_count *more);
void stack_counts_note_resident(struct stack_counts *counts, uint32_t group, uint64_t kilobytes);
void stack_counts_clear(struct stack_counts *counts);
void stack_counts_free(struct stack_counts *counts);

/* Weights are stored as far as they differ from the events' periods. Packing empties the counts. */
struct blob stack_counts_pack(struct stack_counts *counts, const struct event_info *events);
/* Adds all of the blob or, if it is damaged, nothing. */
bool stack_counts_unpack(struct stack_counts *counts, struct cursor packed,
                         const struct dictionary *dictionary, const struct event_info *events);

#endif
