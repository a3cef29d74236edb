/* Samples that wait for the user half of their call chain.
 *
 * With `defer_callchain`, a sample's chain ends in a mark and a cookie. The kernel walks the user
 * stack when the thread next leaves it, and writes one record with that cookie for all the samples
 * taken meanwhile. A zeroed struct deferred_chains is empty. */
#ifndef FORMATS_PERF_DEFERRED_H
#define FORMATS_PERF_DEFERRED_H

#include <symtop/recording_sink.h>

struct deferred_chains {
    struct map threads; /* by tid */
    size_t bytes;
    uint64_t incomplete; /* samples that went on without their user half */
    VEC(uint64_t) joined;
};

/* Passes the sample to the sink, now or when its chain is whole. */
void deferred_take_sample(struct deferred_chains *chains, const struct recording_sink *sink,
                          const struct record *record, size_t event, uint64_t weight);
void deferred_take_chain(struct deferred_chains *chains, const struct recording_sink *sink,
                         const struct record *record);
/* The thread will not return to the code that it left. */
void deferred_end_thread(struct deferred_chains *chains, const struct recording_sink *sink,
                         int32_t tid);
/* Passes on what still waits, unless `sink` is NULL, and frees the memory. */
void deferred_flush(struct deferred_chains *chains, const struct recording_sink *sink);

#endif
