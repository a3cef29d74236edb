/* Turns a profile into the counts of one bucket, and the definitions that they need. */
#ifndef STORE_ENCODER_H
#define STORE_ENCODER_H

#include "counts.h"
#include "file.h"

#include <symtop/query.h>

/* One for each file. */
struct bucket_encoder {
    struct dictionary dictionary;
    struct map frames; /* a hash of an object and an address, to the frame's id plus one */
};

void encoder_init(struct bucket_encoder *encoder);
void encoder_free(struct bucket_encoder *encoder);

/* Waits a moment for names that are still loading. Fills in all of the totals but their times. */
void encoder_encode(struct bucket_encoder *encoder, struct profile *profile,
                    struct stack_counts *counts, struct bucket_totals totals[MAX_EVENTS]);

#endif
