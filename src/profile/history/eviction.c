#include "eviction.h"

#define RECENT_TICKS 100
#define RECENT_SCORE 8 /* a recent sample keeps its stack as well as this many old ones */
#define SCORE_CLASSES 33
#define MAX_SELF_DEPTH 16
/* Callers are worth evicting while they are one node in so many. */
#define CALLERS_MATTER_AT 8

/* Leaves in each stack's note how much it deserves to stay, and 0 in the other nodes'. */
static void score_stacks(struct history *history)
{
    vec_each (node, &history->trie.nodes)
        node->note = 0;
    vec_each (bucket, &history->buckets.all) {
        bool is_recent = bucket->first_tick + RECENT_TICKS > history->length / BUCKET_NS;
        vec_each (entry, &bucket->entries) {
            size_t event = entry->key.event == WAKEUP_EVENT ? 0 : entry->key.event;
            uint64_t count = amount_count(entry_amount(entry), &history->events[event]);
            uint32_t *score = &history->trie.nodes.items[entry->key.stack].note;
            uint64_t more = (is_recent ? RECENT_SCORE : 1) * MIN(MAX(count, 1), UINT32_MAX);
            *score = (uint32_t)MIN(*score + more, UINT32_MAX);
        }
    }
}

static enum object_kind kind_at(const struct stack_trie *trie, uint32_t node)
{
    return object_kind(trie->locations.items[trie->nodes.items[node].location].object);
}

struct stack_depths {
    size_t all;  /* counted up to just past MAX_SELF_DEPTH */
    size_t self; /* of the frames that some view may call the sample's self */
};

/* The self is the leaf; of a waiting thread, its innermost user frame; and of a
 * script, its innermost function, whose caller tells which code is the interpreter's. */
static struct stack_depths measure_stack(const struct stack_trie *trie, uint32_t node)
{
    const struct stack_node *nodes = trie->nodes.items;
    bool seeks_user = nodes[node].location < MARK_COUNT, seeks_script = trie->has_scripts;
    struct stack_depths depths = {0, 1};
    if (seeks_user)
        node = nodes[node].parent;
    if (mark_is_reason(nodes[node].location))
        node = nodes[node].parent;
    for (; node >= MARK_COUNT && depths.all <= MAX_SELF_DEPTH; node = nodes[node].parent) {
        depths.all++;
        if (!seeks_user && !seeks_script && depths.all > depths.self)
            break;
        if (seeks_script && kind_at(trie, node) == OBJECT_SCRIPT) {
            depths.self = depths.all + 1;
            seeks_user = seeks_script = false;
        } else if (seeks_user && kind_at(trie, node) != OBJECT_KERNEL) {
            depths.self = depths.all;
            seeks_user = false;
        }
    }
    if (depths.self > MAX_SELF_DEPTH)
        depths.self = 1;
    return depths;
}

static bool has_callers(const struct stack_trie *trie, uint32_t stack)
{
    struct stack_depths depths = measure_stack(trie, stack);
    return depths.all > depths.self;
}

struct stack_ids {
    uint32_t *items;
    size_t count, capacity;
};

static unsigned score_class(const struct stack_trie *trie, uint32_t stack)
{
    return 32 - (unsigned)__builtin_clz(trie->nodes.items[stack].note);
}

/* Keeps in the list the half with the lower scores; among equals, those first seen. */
static void choose_victims(const struct stack_trie *trie, struct stack_ids *stacks)
{
    size_t classes[SCORE_CLASSES] = {0}, chosen = 0;
    vec_each (stack, stacks)
        classes[score_class(trie, *stack)]++;
    for (size_t i = 0, wanted = (stacks->count + 1) / 2; i < SCORE_CLASSES; i++) {
        classes[i] = MIN(classes[i], wanted);
        wanted -= classes[i];
    }
    vec_each (stack, stacks) {
        size_t *left = &classes[score_class(trie, *stack)];
        if (*left) {
            --*left;
            stacks->items[chosen++] = *stack;
        }
    }
    stacks->count = chosen;
}

static uint32_t shorten(struct history *history, uint32_t stack, struct stack_parts *parts)
{
    struct stack_depths depths = measure_stack(&history->trie, stack);
    size_t depth = depths.all > depths.self ? depths.self : depths.all > 1;
    *(depth ? &history->evicted_callers : &history->evicted_functions) = true;
    stack_trie_get(&history->trie, stack, parts);
    parts->marks.root = MARK_EVICTED;
    return stack_trie_add(&history->trie, parts->marks, parts->frames.items, depth);
}

/* `shortened` has, by old node, its replacement or 0. */
static void compact_trie(struct history *history, const uint32_t *shortened, bool is_eviction)
{
    uint32_t *new_ids = stack_trie_compact(&history->trie);
    vec_each (bucket, &history->buckets.all) {
        vec_each (entry, &bucket->entries) {
            if (shortened && shortened[entry->key.stack]) {
                entry->key.stack = shortened[entry->key.stack];
                entry->key.evicted |= is_eviction;
            }
            entry->key.stack = new_ids[entry->key.stack];
        }
        bucket_list_condense(&history->buckets, bucket);
    }
    free(new_ids);
}

/* Frees the list. */
static bool evict_half(struct history *history, struct stack_ids *stacks)
{
    struct stack_trie *trie = &history->trie;
    choose_victims(trie, stacks);
    vec_each (stack, stacks)
        trie->nodes.items[*stack].note = 0;
    /* A victim that is the caller of a stack that stays costs nothing more, and stays too. */
    stack_trie_mark_callers(trie);
    uint32_t *shortened = mem_zalloc(trie->nodes.count, sizeof *shortened);
    struct stack_parts parts = {0};
    bool changed = false;
    vec_each (stack, stacks)
        if (!trie->nodes.items[*stack].note)
            shortened[*stack] = shorten(history, *stack, &parts);
    vec_each (stack, stacks) {
        if (shortened[*stack]) {
            trie->nodes.items[shortened[*stack]].note = 1;
            changed = true;
        }
    }
    if (changed)
        compact_trie(history, shortened, true);
    stack_parts_free(&parts);
    free(shortened);
    vec_free(stacks);
    return changed;
}

static size_t count_unevicted_nodes(const struct stack_trie *trie)
{
    bool *is_evicted = mem_zalloc(trie->nodes.count, sizeof *is_evicted);
    size_t count = 0;
    is_evicted[MARK_EVICTED] = true;
    for (size_t id = MARK_COUNT; id < trie->nodes.count; id++) {
        is_evicted[id] = is_evicted[trie->nodes.items[id].parent];
        count += !is_evicted[id];
    }
    free(is_evicted);
    return count;
}

bool evict_callers(struct history *history)
{
    const struct stack_trie *trie = &history->trie;
    if (count_unevicted_nodes(trie) * CALLERS_MATTER_AT < trie->nodes.count)
        return false;
    struct stack_ids stacks = {0};
    score_stacks(history);
    for (uint32_t id = MARK_COUNT; id < trie->nodes.count; id++)
        if (trie->nodes.items[id].note && has_callers(trie, id))
            vec_push(&stacks, id);
    return evict_half(history, &stacks);
}

bool evict_leaves(struct history *history)
{
    const struct stack_trie *trie = &history->trie;
    struct stack_ids stacks = {0};
    score_stacks(history);
    for (uint32_t id = MARK_COUNT; id < trie->nodes.count; id++)
        if (trie->nodes.items[id].note && measure_stack(trie, id).all)
            vec_push(&stacks, id);
    return evict_half(history, &stacks);
}

void evict_unsampled(struct history *history)
{
    score_stacks(history);
    compact_trie(history, NULL, false);
}

/* Returns the stack with those of its frames that have a replacement replaced, or 0 for none. */
static uint32_t replace_frames(struct stack_trie *trie, uint32_t stack,
                               const struct frame *replacements, struct stack_parts *parts)
{
    bool changed = false;
    stack_trie_get(trie, stack, parts);
    for (size_t i = 0; i < parts->frames.count; i++) {
        struct frame replacement = replacements[parts->locations.items[i]];
        if (replacement.object)
            parts->frames.items[i] = replacement;
        changed |= replacement.object != NULL;
    }
    return changed ? stack_trie_add(trie, parts->marks, parts->frames.items, parts->frames.count)
                   : 0;
}

void merge_departed_objects(struct history *history)
{
    struct stack_trie *trie = &history->trie;
    size_t location_count = trie->locations.count, node_count = trie->nodes.count;
    struct frame *replacements = mem_zalloc(location_count, sizeof *replacements);
    for (size_t id = MARK_COUNT; id < location_count; id++) {
        struct frame frame = trie->locations.items[id];
        if (frame_merge_departed(&frame))
            replacements[id] = frame;
    }
    score_stacks(history);
    uint32_t *merged = mem_zalloc(node_count, sizeof *merged);
    struct stack_parts parts = {0};
    for (uint32_t id = MARK_COUNT; id < node_count; id++)
        if (trie->nodes.items[id].note)
            merged[id] = replace_frames(trie, id, replacements, &parts);
    for (uint32_t id = MARK_COUNT; id < node_count; id++) {
        if (merged[id]) {
            trie->nodes.items[id].note = 0;
            trie->nodes.items[merged[id]].note = 1;
        }
    }
    compact_trie(history, merged, false);
    for (size_t id = MARK_COUNT; id < location_count; id++)
        object_unuse(replacements[id].object);
    stack_parts_free(&parts);
    free(merged);
    free(replacements);
}
