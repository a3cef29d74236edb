/* One reader's rings, caches and counts, and the work that it does on them. */
#ifndef LIVE_ROUND_H
#define LIVE_ROUND_H

#include "live_internal.h"

/* Each has one writer, and may be read at any time. */
struct round_counts {
    _Atomic uint64_t samples, wakeups, bytes, throttles, full_rings;
    _Atomic uint64_t lost[MAX_EVENTS];
    _Atomic uint64_t cuts[STACK_CUT_COUNT];
    _Atomic uint64_t delivered_weight; /* of the first event, dropped samples too */
    /* No sample before this time is still to come from this reader. */
    _Atomic uint64_t done_until;
};

/* One event's ring on one CPU. */
struct source {
    struct ring *ring;
    size_t event;
    struct record_layout layout;
    uint64_t head;
    size_t bytes_used;    /* of the last sample */
    struct map first_ids; /* thread serial -> the counter whose samples count */

    /* With --overwrite. */
    struct ring_copy copy;
    uint64_t marked_head, marked_time;
};

struct round {
    struct live *live;
    VEC(struct source) sources;
    struct unwinder *unwinder;
    struct batch batch;
    struct round_counts counts;
    uint64_t copies_cover_from; /* with --overwrite: the time that all copies reach back to */
};

void round_init(struct round *round, struct live *live, const struct cpus *cpus);
void round_release(struct round *round);

void round_run(struct round *round);

/* With --overwrite, a dump has two steps. */
void round_copy_rings(struct round *round);
void round_unwind_copies(struct round *round, uint64_t from);

static inline void count_add(_Atomic uint64_t *count, uint64_t amount)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

#endif
