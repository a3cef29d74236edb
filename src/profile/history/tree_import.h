/* Adds the nodes of a stack tree to the trie, under its root. */
#ifndef PROFILE_HISTORY_TREE_IMPORT_H
#define PROFILE_HISTORY_TREE_IMPORT_H

#include "stack_trie.h"

#include <symtop/stack_tree.h>

struct tree_import {
    struct stack_trie *trie;
    const struct stack_tree *tree;
    VEC(uint32_t) trail;
};

/* The trie must not be compacted until the end. */
struct tree_import tree_import_begin(struct stack_trie *trie, const struct stack_tree *tree);
/* NULL for one deeper than MAX_TREE_DEPTH. */
const struct taken_node *tree_import_node(struct tree_import *import, uint32_t node);
void tree_import_end(struct tree_import *import);
/* Asks for the memory that the samples after this one will need. */
void tree_import_prefetch(const struct tree_import *import, const struct batch *batch,
                          size_t index);

#endif
