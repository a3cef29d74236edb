/* The reader threads. Each runs rounds on its own, when its rings fill or its timer ends; only a
 * request from outside takes a message and an acknowledgement. */
#ifndef LIVE_READERS_READERS_H
#define LIVE_READERS_READERS_H

#include "../threads/monitor.h"
#include "reader_layout.h"

struct readers;

/* All of it outlives the readers. */
struct readers_setup {
    struct object_store *store;
    const struct sampling_options *sampling;
    const struct plan *plan;
    struct monitor *monitor;
    struct outputs *outputs;
    int wake_fd; /* an eventfd, written when a reader dies */
};

struct readers *readers_new(const struct readers_setup *setup, const struct reader_layout *layout);
/* The threads wait for readers_go(), so that a failure to start comes before any effect. */
int readers_start(struct readers *readers, struct error *error);
void readers_go(struct readers *readers, uint64_t origin);
/* Each runs a last round; after that the counts are final, but for a dump of the rings. */
void readers_finish(struct readers *readers);
void readers_free(struct readers *readers);

/* Negative once a reader has died. */
int readers_check(const struct readers *readers, struct error *error);

/* Returns when every reader has run a round that began after the call. */
void readers_catch_up(struct readers *readers);

/* With --overwrite: copies the rings, and returns the time from which all the copies are whole. */
uint64_t readers_copy_rings(struct readers *readers);
void readers_unwind_copies(struct readers *readers, uint64_t from, uint64_t copied_at);

struct reader_sums {
    uint64_t samples, dropped, throttles, full_rings, delivered_weight;
    uint64_t lost[MAX_EVENTS], cuts[STACK_CUT_COUNT];
    int32_t sampled_tid; /* the latest of some reader, or 0 */
};

struct reader_sums readers_sum(const struct readers *readers);
void readers_describe(const struct readers *readers, struct run_facts *facts);

#endif
