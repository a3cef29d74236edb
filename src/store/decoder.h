/* Turns the counts of the store's files into batches. A function has the same frame, and a thread
 * group the same serial, in every file and every load. Zeroed, it is ready. */
#ifndef STORE_DECODER_H
#define STORE_DECODER_H

#include "counts.h"

#include <symtop/recording_sink.h>

struct bucket_decoder {
    struct map modules; /* by a hash of their kind and name */
    struct map scripts; /* a set of objects, each with a use */
    struct map threads, processes;

    /* Of the file at hand. */
    VEC(struct frame) frames; /* by id; no object until it is needed */
    struct taken_nodes taken;
    struct batch batch;
};

/* Before the counts of another dictionary. */
void decoder_next_file(struct bucket_decoder *decoder);
/* `events` maps the file's to the sink's. */
void decoder_send(struct bucket_decoder *decoder, const struct dictionary *dictionary,
                  const struct stack_counts *counts, const uint8_t events[MAX_EVENTS],
                  uint64_t time, const struct recording_sink *sink);
void decoder_free(struct bucket_decoder *decoder);

#endif
