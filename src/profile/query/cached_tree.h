/* A dense tree of functions that is kept from query to query. One key on the screen runs several
 * queries of nearly the same stacks, so the tree is extended by the few that are new, and
 * made afresh only when much has changed. It may therefore have nodes that no pick reaches. */
#ifndef PROFILE_QUERY_CACHED_TREE_H
#define PROFILE_QUERY_CACHED_TREE_H

#include "dense_tree.h"

/* Like dense_tree_build() for all the selection's picks, without a labeller. Returns, by node,
 * whether it lies below another of its function. */
const bool *cached_tree_use(struct dense_tree *dense);

#endif
