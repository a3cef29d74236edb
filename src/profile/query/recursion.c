#include "recursion.h"

#include <string.h>

/* Lays the nodes out depth first, where each one's descendants follow it without a gap. Returns the
 * number of labels. */
static size_t lay_out(struct recursion *recursion, const struct dense_tree *dense)
{
    struct scratch *scratch = dense->selection->scratch;
    const struct dense_node *nodes = dense->nodes.items;
    uint32_t count = (uint32_t)dense->nodes.count, last_label = 0;
    struct subtree *subtrees = scratch_reserve(scratch, &recursion->subtrees, count);
    /* First a node's number of descendants; once it is placed, the place for its next child. */
    uint32_t *next = scratch_reserve(scratch, &recursion->places, count);
    memset(next, 0, count * sizeof *next);
    for (uint32_t at = count; --at;) {
        next[nodes[at].parent] += next[at] + 1;
        last_label = MAX(last_label, nodes[at].label);
    }
    next[0] = 1;
    for (uint32_t at = 1; at < count; at++) {
        uint32_t place = next[nodes[at].parent], end = place + next[at] + 1;
        subtrees[place] = (struct subtree){at, nodes[at].label, end};
        next[nodes[at].parent] = end;
        next[at] = place + 1;
    }
    return (size_t)last_label + 1;
}

const bool *recursion_find(struct recursion *recursion, const struct dense_tree *dense)
{
    struct scratch *scratch = dense->selection->scratch;
    size_t count = dense->nodes.count, labels = lay_out(recursion, dense);
    uint64_t *covered = scratch_reserve(scratch, &recursion->covered, labels);
    while (recursion->covered.count < labels)
        covered[recursion->covered.count++] = 0;
    bool *recurs = scratch_reserve(scratch, &recursion->recurs, count);
    memset(recurs, 0, count);
    for (size_t place = 1; place < count; place++) {
        struct subtree subtree = recursion->subtrees.items[place];
        if (recursion->first_place + place < covered[subtree.label])
            recurs[subtree.dense_node] = true;
        else
            covered[subtree.label] = recursion->first_place + subtree.end;
    }
    recursion->first_place += count;
    return recurs;
}
