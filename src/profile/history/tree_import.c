#include "tree_import.h"

#include <string.h>

#define SAMPLES_AHEAD 8
/* About a cache line of nodes. */
#define NODES_NEARBY 7
#define MAX_EARLY_LOOK_UPS 64

struct tree_import tree_import_begin(struct stack_trie *trie, const struct stack_tree *tree)
{
    struct taken_nodes *taken = tree->taken;
    size_t kept = taken->numbering == trie->numbering ? taken->all.count : 0;
    struct taken_node *all = vec_reserve(&taken->all, tree->node_count);
    memset(all + kept, 0, (tree->node_count - kept) * sizeof *all);
    all[0].hash = stack_trie_root().hash;
    taken->all.count = tree->node_count;
    taken->numbering = trie->numbering;
    return (struct tree_import){.trie = trie, .tree = tree};
}

static struct frame frame_of_node(const struct stack_tree *tree, uint32_t node)
{
    return tree->frame_of(tree->context, tree->nodes[node].frame);
}

const struct taken_node *tree_import_node(struct tree_import *import, uint32_t node)
{
    const struct stack_tree *tree = import->tree;
    struct taken_node *all = tree->taken->all.items;
    uint32_t known = node;
    for (import->trail.count = 0; known && !all[known].stack; known = tree->nodes[known].parent) {
        if (import->trail.count == MAX_TREE_DEPTH)
            return NULL;
        vec_push(&import->trail, known);
    }
    if (all[known].depth + import->trail.count > MAX_TREE_DEPTH)
        return NULL;
    for (size_t i = import->trail.count; i--; known = import->trail.items[i]) {
        struct frame frame = frame_of_node(tree, import->trail.items[i]);
        struct path_level parent = {.hash = all[known].hash, .node = all[known].stack};
        struct path_level level = stack_trie_add_callee(import->trie, parent, frame);
        all[import->trail.items[i]] =
            (struct taken_node){level.hash, level.node, (uint16_t)(all[known].depth + 1),
                                object_kind(frame.object) == OBJECT_KERNEL};
    }
    return &all[node];
}

void tree_import_end(struct tree_import *import)
{
    vec_free(&import->trail);
}

PREFETCHER void prefetch_node(const struct stack_tree *tree, uint32_t node)
{
    for (uint32_t back = 0; back <= MIN(node, NODES_NEARBY); back += NODES_NEARBY / 2)
        __builtin_prefetch(&tree->taken->all.items[node - back]);
    __builtin_prefetch(&tree->nodes[node]);
    __builtin_prefetch(&tree->nodes[node - MIN(node, NODES_NEARBY)]);
}

/* Each look-up in the trie misses the cache, so they are begun a few samples early. */
static void prefetch_look_ups(const struct tree_import *import, uint32_t node)
{
    const struct stack_tree *tree = import->tree;
    const struct taken_node *all = tree->taken->all.items;
    uint32_t trail[MAX_EARLY_LOOK_UPS];
    size_t count = 0;
    for (; node && !all[node].stack; node = tree->nodes[node].parent) {
        if (count == MAX_EARLY_LOOK_UPS)
            return;
        trail[count++] = node;
    }
    for (uint64_t hash = all[node].hash; count--;)
        hash = stack_trie_prefetch(import->trie, hash, frame_of_node(tree, trail[count]));
}

/* A new stack's own nodes lie in a row, and only the parent of the first is far away. */
void tree_import_prefetch(const struct tree_import *import, const struct batch *batch, size_t index)
{
    const struct stack_tree *tree = import->tree;
    if (index + 2 * (size_t)SAMPLES_AHEAD >= batch->samples.count)
        return;
    prefetch_look_ups(import, batch->samples.items[index + SAMPLES_AHEAD / 2].first_frame);
    const struct batch_sample *soon = &batch->samples.items[index + SAMPLES_AHEAD];
    prefetch_node(tree, soon[SAMPLES_AHEAD].first_frame);
    uint32_t node = soon->first_frame;
    if (tree->taken->all.items[node].stack)
        return;
    for (int steps = 0; node && steps < 2 * NODES_NEARBY && tree->nodes[node].parent == node - 1;
         steps++)
        node--;
    prefetch_node(tree, tree->nodes[node].parent);
}
