/* Finds the nodes of a dense tree that lie below another of the same label. Zeroed, it is ready,
 * and it serves any number of dense trees for as long as their selection lasts. */
#ifndef PROFILE_QUERY_RECURSION_H
#define PROFILE_QUERY_RECURSION_H

#include "dense_tree.h"

struct subtree {
    uint32_t dense_node, label, end;
};

struct recursion {
    VEC(uint32_t) places;
    VEC(struct subtree) subtrees;
    VEC(bool) recurs;
    /* By label, where its subtrees so far end. Places count on from tree to tree. */
    VEC(uint64_t) covered;
    uint64_t first_place;
};

/* By node, and valid until the next call. */
const bool *recursion_find(struct recursion *recursion, const struct dense_tree *dense);

#endif
