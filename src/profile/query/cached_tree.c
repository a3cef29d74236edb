#include "cached_tree.h"

#include "cache_key.h"
#include "recursion.h"

#include <string.h>

#define WORD_BITS 64

static bool holds(const struct cached_tree *kept, uint32_t node)
{
    return kept->held.items[node / WORD_BITS] >> (node % WORD_BITS) & 1;
}

static void cover_trie(struct cached_tree *kept, const struct stack_trie *trie)
{
    vec_reserve(&kept->held, trie->nodes.count / WORD_BITS + 1);
    while (kept->held.count * WORD_BITS < trie->nodes.count)
        vec_push(&kept->held, 0);
}

static void make(struct cached_tree *kept, struct dense_tree *dense)
{
    const struct selection *selection = dense->selection;
    query_cache_clear_tree(selection->cache);
    cover_trie(kept, &selection->history->trie);
    kept->held.items[0] = 1 << MARK_ROOT;
    dense->reached = kept->held.items;
    dense_tree_build(dense, selection->picks.items, selection->picks.count);
    const bool *recurs = recursion_find(&(struct recursion){0}, dense);
    size_t count = dense->nodes.count;
    kept->made_nodes = kept->nodes.count = kept->recurs.count = count;
    kept->made_entries = selection->entry_count;
    memcpy(vec_reserve(&kept->nodes, count + count / 2), dense->nodes.items,
           count * sizeof(struct dense_node));
    memcpy(vec_reserve(&kept->recurs, count + count / 2), recurs, count);
}

static uint32_t add_dense_node(struct cached_tree *kept, struct dense_node dense_node,
                               size_t *budget)
{
    uint32_t above = dense_node.parent;
    for (; above && kept->nodes.items[above].label != dense_node.label; *budget -= *budget > 0)
        above = kept->nodes.items[above].parent;
    vec_push(&kept->nodes, dense_node);
    vec_push(&kept->recurs, above != 0);
    return (uint32_t)kept->nodes.count - 1;
}

static void add_stack(struct cached_tree *kept, struct selection *selection, uint32_t node,
                      size_t *budget)
{
    struct stack_node *nodes = selection->history->trie.nodes.items;
    selection->tester.trail.count = 0;
    for (; !holds(kept, node); node = nodes[node].parent)
        vec_push(&selection->tester.trail, node);
    uint32_t dense_node = nodes[node].note, functions[MAX_INLINE_DEPTH];
    for (size_t i = selection->tester.trail.count; i--;) {
        node = selection->tester.trail.items[i];
        size_t count = frame_view_functions(&selection->view, nodes[node].location, functions);
        for (size_t level = 0; level < count; level++)
            dense_node =
                add_dense_node(kept, (struct dense_node){dense_node, functions[level]}, budget);
        nodes[node].note = dense_node;
        kept->held.items[node / WORD_BITS] |= UINT64_C(1) << (node % WORD_BITS);
    }
}

/* Returns false where making it afresh is cheaper, now or for the queries to come. */
static bool extend(struct cached_tree *kept, struct dense_tree *dense)
{
    struct selection *selection = dense->selection;
    const struct pick_list *picks = &selection->picks;
    if (selection->entry_count < kept->made_entries / 2)
        return false;
    cover_trie(kept, &selection->history->trie);
    uint32_t *ends = scratch_reserve(selection->scratch, &dense->ends, picks->count);
    dense->ends.count = picks->count;
    size_t missing = 0;
    for (size_t i = 0; i < picks->count; i++)
        missing += !holds(kept, ends[i] = picks->items[i].stack);
    if (missing > picks->count / 4)
        return false;
    /* Each new node searches its callers, which in very deep stacks costs too much. */
    size_t budget = 8 * kept->made_nodes;
    for (size_t i = 0; i < picks->count; i++) {
        if (!holds(kept, ends[i])) {
            if (!budget || kept->nodes.count > kept->made_nodes + kept->made_nodes / 2)
                return false;
            add_stack(kept, selection, ends[i], &budget);
        }
        ends[i] = selection->nodes[ends[i]].note;
    }
    return true;
}

const bool *cached_tree_use(struct dense_tree *dense)
{
    const struct selection *selection = dense->selection;
    struct cached_tree *kept = &selection->cache->tree;
    uint64_t cache_key = cache_key_frames(selection->query, selection->symbolizer);
    if (kept->cache_key != cache_key || !extend(kept, dense))
        make(kept, dense);
    kept->cache_key = cache_key;
    dense->nodes.items = kept->nodes.items;
    dense->nodes.count = dense->nodes.capacity = kept->nodes.count;
    return kept->recurs.items;
}
