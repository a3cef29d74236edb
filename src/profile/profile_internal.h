/* The profile's parts. `lock` guards the history, and queries and upkeep hold it for long. Whoever
 * brings samples only tries it, and otherwise leaves them in the inbox for the next holder. */
#ifndef PROFILE_INTERNAL_H
#define PROFILE_INTERNAL_H

#include "buckets.h"
#include "name_filter.h"
#include "naming.h"
#include "pauses.h"
#include "roster.h"
#include "scratch.h"
#include "stack_test.h"

#include <pthread.h>
#include <stdatomic.h>

/* A bucket is widened to 1/FULL_REACH of its age, or more when memory is short. */
#define FULL_REACH 120

struct pause_change {
    uint64_t time;
    size_t event; /* or ALL_EVENTS */
    bool paused;
};

struct inbox {
    struct batch batch;
    VEC(struct pause_change) pauses;
};

struct profile {
    /* Fixed once event_count is set. */
    struct object_store *store;
    uint64_t max_memory, origin;
    struct event_info events[MAX_EVENTS];
    atomic_size_t event_count;
    _Atomic uint64_t length, memory;

    pthread_mutex_t inbox_lock;
    struct inbox inbox;
    pthread_cond_t keeper_wake;
    pthread_t keeper; /* does the slow upkeep; started when there first is some */
    bool keeper_started, keeper_called, closing;
    atomic_bool upkeep_due;
    atomic_bool evicted_callers, evicted_functions;

    pthread_mutex_t lock;
    struct stack_trie trie;
    struct roster roster;
    struct bucket_list buckets;
    struct run_pauses pauses;
    struct naming naming;
    struct name_filter filter;
    struct kept_stack_tests kept_tests;
    struct kept_outline *kept_outline;
    struct scratch scratch;
    uint64_t merged_length; /* upkeep's present; `length` runs ahead while the inbox fills */
    uint64_t reach;
    uint64_t coarsened_second, counted_second; /* when upkeep last looked at buckets and threads */
    uint64_t memory_floor;                     /* what the last upkeep could not get below */
    unsigned exports;                          /* while there are any, nothing is merged */
};

/* Takes the lock and brings the history up to date. */
void profile_lock(struct profile *profile);
void profile_unlock(struct profile *profile);

/* The rest need the lock. */
uint64_t upkeep_memory(const struct profile *profile);
/* Does what is quick. Returns whether upkeep_slow() is due. */
bool upkeep_quick(struct profile *profile);
void upkeep_slow(struct profile *profile);

static inline uint64_t profile_since_origin(const struct profile *profile, uint64_t time)
{
    /* The cap keeps sums of times from overflowing, whatever a recording claims. */
    return time > profile->origin ? MIN(time - profile->origin, UINT64_MAX / 4) : 0;
}

#endif
