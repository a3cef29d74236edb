/* The reader threads. Each runs rounds on its own, when its rings fill or its timer ends; only a
 * request from outside takes a message and an acknowledgement. */
#ifndef LIVE_READERS_H
#define LIVE_READERS_H

#include "live_internal.h"
#include "reader_layout.h"

struct readers *readers_new(struct live *live, const struct reader_layout *layout);
/* The threads wait for readers_go(), so that a failure to start comes before any effect. */
int readers_start(struct readers *readers, struct error *error);
void readers_go(struct readers *readers);
/* Each runs a last round and acknowledges; after that the counts are final. */
void readers_stop(struct readers *readers);
void readers_free(struct readers *readers);

/* Negative once a reader has died. */
int readers_check(const struct readers *readers, struct error *error);

/* Returns when every reader has run a round that began after the call. */
void readers_catch_up(struct readers *readers);

/* With --overwrite: copies the rings, and returns the time from which all the copies are whole. */
uint64_t readers_copy_rings(struct readers *readers);
void readers_unwind_copies(struct readers *readers, uint64_t from, uint64_t copied_at);

/* No sample before this time is still to come. */
uint64_t readers_done_until(const struct readers *readers);

struct reader_sums {
    uint64_t samples, throttles, full_rings, delivered_weight;
    uint64_t lost[MAX_EVENTS], cuts[STACK_CUT_COUNT];
};

struct reader_sums readers_sum(const struct readers *readers);
void readers_describe(const struct readers *readers, struct run_facts *facts);

#endif
