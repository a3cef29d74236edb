/* Keeps the history small. With age, buckets widen and dead threads merge. At the memory bound both
 * happen sooner, and the rarest stacks become [evicted]. No count is ever dropped. */
#include "kept_outline.h"
#include "profile_internal.h"

#include <symtop/clock.h>

#include <malloc.h>

#define QUICK_TALLIES 16384 /* about a quarter of a millisecond */
#define MIN_REACH 7
#define REPEATS_TO_WIDEN 4
#define LONG_DEAD_S UINT64_C(60)
#define MANY_STALE_THREADS 16384
#define MAX_GROUPS 4096
#define RECENT_TICKS 100
#define RECENT_HEAT 8 /* a recent sample keeps its stack as well as this many old ones */
#define HEAT_CLASSES 33
#define QUICK_INDEX_SLOTS 131072

static uint64_t stack_memory(const struct profile *profile)
{
    /* A location is charged for its name and lines, whether or not a query has asked for them. */
    size_t location = sizeof(struct frame) + ID_INDEX_BYTES + sizeof(struct location_name) +
                      sizeof(uint32_t) + sizeof(struct location_lines) + 2 * sizeof(struct site);
    return profile->trie.nodes.count * (sizeof(struct stack_node) + ID_INDEX_BYTES) +
           profile->trie.locations.count * location;
}

uint64_t upkeep_memory(const struct profile *profile)
{
    return stack_memory(profile) + bucket_list_memory(&profile->buckets) +
           roster_memory(&profile->roster) + profile->naming.unnamed_bytes +
           run_pauses_memory(&profile->pauses);
}

/* The rest of the bound is for the inbox and for the work of queries and upkeep. Live threads
 * cannot be dropped, so where they alone fill it, the next attempt waits until it is worth its
 * cost. */
static bool is_full(const struct profile *profile)
{
    return upkeep_memory(profile) > MAX(profile->max_memory / 8 * 5, profile->memory_floor / 4 * 5);
}

static uint64_t now_tick(const struct profile *profile)
{
    return profile->merged_length / BUCKET_NS;
}

/* On the records' clock. */
static uint64_t seconds_ago(const struct profile *profile, uint64_t seconds)
{
    uint64_t length = profile->merged_length;
    return profile->origin + length - MIN(length, seconds * NS_PER_S);
}

static bool has_many_stale_threads(const struct profile *profile)
{
    size_t stale = roster_count_stale(&profile->roster, seconds_ago(profile, LONG_DEAD_S));
    return stale > MAX(MANY_STALE_THREADS, profile->roster.members.count / 3);
}

/* Doubling a large index takes long enough to fill a ring, so it is done ahead of need. */
static bool index_is_due(const struct id_index *index)
{
    return index->capacity > QUICK_INDEX_SLOTS && index->count > index->capacity / 16 * 11;
}

bool upkeep_quick(struct profile *profile)
{
    uint64_t second = profile->merged_length / NS_PER_S;
    if (profile->exports)
        return false;
    if (second != profile->coarsened_second) {
        profile->coarsened_second = second;
        run_pauses_thin(&profile->pauses, now_tick(profile), profile->reach);
        if (!bucket_list_coarsen(&profile->buckets, now_tick(profile), profile->reach,
                                 QUICK_TALLIES))
            return true;
    }
    if (second >= profile->counted_second + LONG_DEAD_S / 4) {
        profile->counted_second = second;
        if (profile->roster.members.count + profile->roster.actors.count > MANY_STALE_THREADS)
            return true;
    }
    return is_full(profile) || index_is_due(&profile->trie.node_index);
}

static void merge_threads(struct profile *profile, uint64_t dead_for_s)
{
    size_t max_groups = MIN(MAX_GROUPS, profile->max_memory / 16384);
    uint32_t *actors =
        roster_merge_stale(&profile->roster, seconds_ago(profile, dead_for_s), max_groups);
    vec_each (bucket, &profile->buckets.all) {
        vec_each (tally, &bucket->tallies)
            tally->key.actor = actors[tally->key.actor];
        bucket_list_condense(&profile->buckets, bucket);
    }
    free(actors);
}

static void clear_notes(struct stack_trie *trie)
{
    vec_each (node, &trie->nodes)
        node->note = 0;
}

/* Leaves in each stack's note how much it deserves to stay. */
static void measure_heat(struct profile *profile)
{
    clear_notes(&profile->trie);
    vec_each (bucket, &profile->buckets.all) {
        uint64_t factor = bucket->first_tick + RECENT_TICKS > now_tick(profile) ? RECENT_HEAT : 1;
        vec_each (tally, &bucket->tallies) {
            uint64_t count = amount_count(tally_amount(tally), &profile->events[tally->key.event]);
            uint32_t *heat = &profile->trie.nodes.items[tally->key.stack].note;
            *heat = (uint32_t)MIN(*heat + factor * MIN(MAX(count, 1), UINT32_MAX), UINT32_MAX);
        }
    }
}

static unsigned heat_class(uint32_t heat)
{
    return 32 - (unsigned)__builtin_clz(heat);
}

/* Clears the notes of the colder half of the stacks; among equals, of those first seen. */
static void choose_victims(struct stack_trie *trie)
{
    size_t classes[HEAT_CLASSES] = {0}, stacks = 0;
    for (size_t id = MARK_COUNT; id < trie->nodes.count; id++) {
        if (trie->nodes.items[id].note) {
            classes[heat_class(trie->nodes.items[id].note)]++;
            stacks++;
        }
    }
    for (size_t i = 0, wanted = (stacks + 1) / 2; i < HEAT_CLASSES; i++) {
        classes[i] = MIN(classes[i], wanted);
        wanted -= classes[i];
    }
    for (size_t id = MARK_COUNT; id < trie->nodes.count; id++) {
        uint32_t *heat = &trie->nodes.items[id].note;
        if (*heat && classes[heat_class(*heat)]) {
            classes[heat_class(*heat)]--;
            *heat = 0;
        }
    }
}

static void evict_stacks(struct profile *profile)
{
    profile->evicted_functions = true;
    naming_forget_locations(&profile->naming);
    measure_heat(profile);
    choose_victims(&profile->trie);
    /* A victim that is the caller of a stack that stays costs nothing more, and stays too. */
    uint32_t *stacks = stack_trie_compact(&profile->trie), evicted[THREAD_STATE_COUNT];
    for (unsigned state = 0; state < THREAD_STATE_COUNT; state++)
        evicted[state] = stack_trie_add(&profile->trie, MARK_EVICTED, NULL, 0, state);
    vec_each (bucket, &profile->buckets.all) {
        vec_each (tally, &bucket->tallies) {
            uint32_t kept = stacks[tally->key.stack];
            tally->key.stack = kept ? kept : evicted[tally->key.state];
        }
        bucket_list_condense(&profile->buckets, bucket);
    }
    free(stacks);
}

static void coarsen(struct profile *profile)
{
    run_pauses_thin(&profile->pauses, now_tick(profile), profile->reach);
    bucket_list_coarsen(&profile->buckets, now_tick(profile), profile->reach, SIZE_MAX);
}

struct room_making {
    uint64_t dead_for_s;
    bool threads_spent, stacks_spent;
};

/* Takes from the part that promises most. Returns false if nothing is left to take. */
static bool take_detail(struct profile *profile, struct room_making *making)
{
    uint64_t counts = bucket_list_memory(&profile->buckets);
    uint64_t threads = making->threads_spent ? 0 : roster_memory(&profile->roster);
    uint64_t stacks = stack_memory(profile);
    if (making->stacks_spent ||
        (stacks < profile->max_memory / 16 && counts < profile->max_memory / 8))
        stacks = 0;
    /* Wider buckets help only where the same stacks come again and again. */
    if (profile->reach > MIN_REACH && counts > REPEATS_TO_WIDEN * MAX(threads, stacks)) {
        profile->reach = MAX(profile->reach / 2, MIN_REACH);
        coarsen(profile);
    } else if (threads > stacks) {
        making->threads_spent = !making->dead_for_s;
        making->dead_for_s /= 4;
        if (roster_count_stale(&profile->roster, seconds_ago(profile, making->dead_for_s)))
            merge_threads(profile, making->dead_for_s);
    } else if (stacks) {
        size_t before = profile->trie.nodes.count;
        evict_stacks(profile);
        making->stacks_spent = profile->trie.nodes.count >= before;
    } else {
        return false;
    }
    return true;
}

static void make_room(struct profile *profile)
{
    kept_outline_clear(profile->kept_outline);
    kept_stack_tests_free(&profile->kept_tests);
    scratch_release(&profile->scratch, 0);
    struct room_making making = {.dead_for_s = LONG_DEAD_S};
    /* What is freed here came from another thread's arena, so this one cannot reuse it. */
    do
        malloc_trim(0);
    while (upkeep_memory(profile) > profile->max_memory / 8 * 3 && take_detail(profile, &making));
    profile->memory_floor = upkeep_memory(profile);
}

void upkeep_slow(struct profile *profile)
{
    if (profile->exports)
        return;
    coarsen(profile);
    if (has_many_stale_threads(profile))
        merge_threads(profile, LONG_DEAD_S);
    if (is_full(profile))
        make_room(profile);
    if (index_is_due(&profile->trie.node_index))
        id_index_reserve(&profile->trie.node_index, profile->trie.node_index.capacity);
    if (bucket_list_memory(&profile->buckets) < profile->max_memory / 16)
        profile->reach = MIN(profile->reach * 2, FULL_REACH);
}
