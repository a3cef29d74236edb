#include "compaction.h"

#include "eviction.h"

#include <symtop/clock.h>

#include <malloc.h>

#define QUICK_ENTRIES 16384 /* about a quarter of a millisecond */
#define MIN_AGE_RATIO 7
#define REPEATS_TO_WIDEN 4
#define LONG_DEAD_S UINT64_C(60)
#define MANY_STALE_THREADS 16384
#define MAX_GROUPS 4096
#define QUICK_INDEX_SLOTS 131072

/* The rest of the bound is for the inbox and for the work of queries and compaction. Live threads
 * and objects in use cannot be dropped, so where they alone fill it, the next attempt waits until
 * it is worth its cost. */
static bool is_full(struct history *history)
{
    uint64_t own = history_sample_memory(history) + history_derived_memory(history);
    uint64_t store = object_store_memory(history->store), eighth = history->max_memory / 8;
    history->store_floor = MIN(history->store_floor, store);
    return own + store > 5 * eighth &&
           (own > history->memory_floor / 4 * 5 || store > history->store_floor + eighth);
}

static uint64_t now_tick(const struct history *history)
{
    return history->length / BUCKET_NS;
}

/* On the records' clock. */
static uint64_t seconds_ago(const struct history *history, uint64_t seconds)
{
    uint64_t length = history->length;
    return history->origin + length - MIN(length, seconds * NS_PER_S);
}

static bool has_many_stale_threads(const struct history *history)
{
    size_t stale = thread_list_count_stale(&history->threads, seconds_ago(history, LONG_DEAD_S));
    return stale > MAX(MANY_STALE_THREADS, history->threads.records.count / 3);
}

static bool has_many_departed_objects(const struct history *history)
{
    return object_store_departed_bytes(history->store) - history->departed_bytes >
           history->max_memory / 8;
}

/* Doubling a large index takes long enough to fill a ring, so it is done ahead of need. */
static bool index_is_due(const struct id_index *index)
{
    return index->capacity > QUICK_INDEX_SLOTS && index->count > index->capacity / 16 * 11;
}

bool compact_quickly(struct history *history)
{
    uint64_t second = history->length / NS_PER_S;
    if (second != history->coarsened_second && !history->keeps_buckets) {
        history->coarsened_second = second;
        run_pauses_thin(&history->pauses, now_tick(history), history->age_ratio);
        if (!bucket_list_coarsen(&history->buckets, now_tick(history), history->age_ratio,
                                 QUICK_ENTRIES))
            return true;
    }
    if (second >= history->counted_second + LONG_DEAD_S / 4) {
        history->counted_second = second;
        if (history->threads.records.count + history->threads.comms.count > MANY_STALE_THREADS)
            return true;
    }
    return is_full(history) || has_many_departed_objects(history) ||
           index_is_due(&history->trie.node_index);
}

static void merge_threads(struct history *history, uint64_t dead_for_s)
{
    size_t max_groups = MIN(MAX_GROUPS, history->max_memory / 16384);
    uint32_t *comms =
        thread_list_merge_stale(&history->threads, seconds_ago(history, dead_for_s), max_groups);
    vec_each (bucket, &history->buckets.all) {
        vec_each (entry, &bucket->entries)
            entry->key.comm = comms[entry->key.comm];
        bucket_list_condense(&history->buckets, bucket);
    }
    free(comms);
}

static void coarsen(struct history *history)
{
    if (history->keeps_buckets)
        return;
    run_pauses_thin(&history->pauses, now_tick(history), history->age_ratio);
    bucket_list_coarsen(&history->buckets, now_tick(history), history->age_ratio, SIZE_MAX);
}

struct room_search {
    uint64_t dead_for_s;
    bool threads_spent, stacks_spent;
    /* Objects are freed a moment after their last location, and queries derive their functions
     * again, so both are taken to shrink with the locations. */
    uint64_t store_bytes, derived_bytes, locations;
};

static uint64_t share_of_locations(const struct history *history, const struct room_search *search,
                                   uint64_t bytes)
{
    return scale(bytes, history->trie.locations.count, search->locations);
}

static uint64_t location_overhead(const struct history *history, const struct room_search *search)
{
    return share_of_locations(history, search, search->store_bytes + search->derived_bytes);
}

static bool can_widen(const struct history *history, uint64_t others)
{
    return !history->keeps_buckets && history->age_ratio > MIN_AGE_RATIO &&
           bucket_list_memory(&history->buckets) > others;
}

static void widen(struct history *history)
{
    history->age_ratio = MAX(history->age_ratio / 2, MIN_AGE_RATIO);
    coarsen(history);
}

/* Callers go first, then the detail in time, and only then the functions that were running. */
static void take_stacks(struct history *history, struct room_search *search)
{
    if (evict_callers(history))
        return;
    if (can_widen(history, history_stack_memory(history) / 2)) {
        widen(history);
        return;
    }
    search->stacks_spent = !evict_leaves(history);
}

/* Takes from the part that promises most. Returns false if nothing is left to take. */
static bool take_detail(struct history *history, struct room_search *search)
{
    uint64_t counts = bucket_list_memory(&history->buckets);
    uint64_t threads = search->threads_spent ? 0 : thread_list_memory(&history->threads);
    uint64_t stacks = history_stack_memory(history);
    /* So few stacks are not worth giving up, even if objects that are in use fill the bound. */
    if (search->stacks_spent ||
        (stacks < history->max_memory / 32 && counts < history->max_memory / 8))
        stacks = 0;
    /* Wider buckets help only where the same stacks come again and again. */
    if (can_widen(history, REPEATS_TO_WIDEN * MAX(threads, stacks))) {
        widen(history);
    } else if (threads > stacks) {
        search->threads_spent = !search->dead_for_s;
        search->dead_for_s /= 4;
        if (thread_list_count_stale(&history->threads, seconds_ago(history, search->dead_for_s)))
            merge_threads(history, search->dead_for_s);
    } else if (stacks) {
        take_stacks(history, search);
    } else {
        return false;
    }
    return true;
}

static void make_room(struct history *history)
{
    size_t derived_nodes = history->frame_modes.added_nodes;
    uint64_t derived = history_derived_memory(history) + derived_nodes * STACK_NODE_BYTES;
    history_forget_derived(history);
    if (derived_nodes)
        evict_unsampled(history);
    struct room_search search = {
        .dead_for_s = LONG_DEAD_S,
        .store_bytes = object_store_memory(history->store),
        .derived_bytes = MIN(derived, 2 * history_stack_memory(history)),
        .locations = history->trie.locations.count,
    };
    /* What is freed here came from another thread's arena, so this one cannot reuse it. */
    do
        malloc_trim(0);
    while (history_sample_memory(history) + location_overhead(history, &search) >
               history->max_memory / 8 * 3 &&
           take_detail(history, &search));
    history->store_floor = object_store_memory(history->store);
    history->memory_floor = history_sample_memory(history) + history_derived_memory(history) +
                            share_of_locations(history, &search, search.derived_bytes);
}

void compact_fully(struct history *history)
{
    coarsen(history);
    if (has_many_stale_threads(history))
        merge_threads(history, LONG_DEAD_S);
    if (has_many_departed_objects(history)) {
        history->departed_bytes = object_store_departed_bytes(history->store);
        history_forget_derived(history);
        merge_departed_objects(history);
        /* The store frees them in a moment, and only then shows whether more must go. */
        history->store_floor = object_store_memory(history->store);
    } else if (is_full(history)) {
        make_room(history);
    }
    if (index_is_due(&history->trie.node_index))
        id_index_reserve(&history->trie.node_index, history->trie.node_index.capacity);
    if (bucket_list_memory(&history->buckets) < history->max_memory / 16)
        history->age_ratio = MIN(history->age_ratio * 2, FULL_AGE_RATIO);
}
