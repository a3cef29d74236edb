/* The part of the stack trie that some picks reach, as the query sees it: dense, with hidden frames
 * left out and inlined ones put in. Siblings are not merged, so several may have one label. Node 0
 * is the root, and also stands for "none"; a parent comes before its children.
 *
 * A large trie does not fit the CPU's caches. So a dense tree is made and used in passes from one
 * end to the other, whose reads do not wait for each other, and not by following links. */
#ifndef PROFILE_QUERY_DENSE_TREE_H
#define PROFILE_QUERY_DENSE_TREE_H

#include "selection.h"

struct dense_tree {
    struct selection *selection;
    /* Optional. Like frame_view_functions(), with labels of the caller's. */
    size_t (*labeller)(void *context, uint32_t location, uint32_t labels[MAX_INLINE_DEPTH]);
    void *context;
    uint64_t *reached; /* optional: gets a bit for each trie node that the picks reach */

    VEC(struct dense_node) nodes;
    VEC(uint32_t) ends; /* each pick's last node */

    /* A bit for each trie node, and one for each word of those. All are clear between builds. */
    uint64_t *node_bits, *word_bits;
};

/* Replaces what the dense tree held. All here lasts as long as the selection. */
void dense_tree_build(struct dense_tree *dense, const struct pick *picks, size_t count);

#endif
