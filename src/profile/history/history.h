/* The samples so far, in all their parts. It has no lock of its own: see profile_lock(). */
#ifndef PROFILE_HISTORY_HISTORY_H
#define PROFILE_HISTORY_HISTORY_H

#include "buckets.h"
#include "frame_modes.h"
#include "pauses.h"
#include "symbolizer.h"
#include "thread_list.h"

#include <symtop/stack_tree.h>

/* A bucket is widened to 1/FULL_AGE_RATIO of its age, or more when memory is short. */
#define FULL_AGE_RATIO 120

struct query_cache;

struct history {
    /* Fixed by history_begin(). */
    struct object_store *store;
    uint64_t max_memory, origin;
    struct event_info events[MAX_EVENTS];

    uint64_t length;
    struct stack_trie trie;
    struct thread_list threads;
    struct bucket_list buckets;
    struct run_pauses pauses;
    bool has_blocked, evicted_callers, evicted_functions;

    /* What queries derive, and can derive again. */
    struct symbolizer symbolizer;
    struct frame_modes frame_modes;
    struct query_cache *cache; /* or NULL */
    void (*free_cache)(struct query_cache *cache);

    /* Compaction's. */
    bool keeps_buckets; /* as they are */
    uint64_t age_ratio;
    uint64_t coarsened_second, counted_second; /* when it last looked at buckets and threads */
    uint64_t memory_floor, store_floor; /* what it could not get its own and the store's below */
    uint64_t departed_bytes;            /* the store's, when they were last merged */
};

void history_init(struct history *history, struct object_store *store, uint64_t max_memory);
void history_free(struct history *history);
void history_begin(struct history *history, uint64_t origin, const struct event_info *events,
                   size_t event_count);
void history_clear(struct history *history);
void history_add(struct history *history, const struct batch *batch);
void history_add_tree(struct history *history, const struct batch *batch,
                      const struct stack_tree *tree);
/* Drops what queries have derived. */
void history_forget_derived(struct history *history);

/* The bytes of its stacks, of all its samples, and of what queries have derived. */
uint64_t history_stack_memory(const struct history *history);
uint64_t history_sample_memory(const struct history *history);
uint64_t history_derived_memory(const struct history *history);
/* All of those, and the object store's. */
uint64_t history_memory(const struct history *history);

static inline uint64_t history_since_origin(const struct history *history, uint64_t time)
{
    /* The cap keeps sums of times from overflowing, whatever a recording claims. */
    return time > history->origin ? MIN(time - history->origin, UINT64_MAX / 4) : 0;
}

#endif
