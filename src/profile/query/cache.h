/* What queries keep from one to the next. The history drops it whenever its ids change. */
#ifndef PROFILE_QUERY_CACHE_H
#define PROFILE_QUERY_CACHE_H

#include "../history/history.h"
#include "scratch.h"
#include "stack_test.h"

struct dense_node {
    uint32_t parent;
    uint32_t label; /* a function's id, unless the dense tree has a labeller */
};

/* See cached_tree.h. */
struct cached_tree {
    uint64_t cache_key; /* 0 when there is none */
    VEC(struct dense_node) nodes;
    VEC(bool) recurs;
    VEC(uint64_t) held;              /* a bit for each trie node whose note is its innermost node */
    size_t made_nodes, made_entries; /* its size, and its window's, when it was made */
};

struct query_cache {
    struct name_filter filter;
    struct stack_test_cache tests;
    struct cached_tree tree;
    struct scratch scratch;
};

/* Finds or makes it. */
struct query_cache *query_cache_of(struct history *history);
void query_cache_clear_tree(struct query_cache *cache);

#endif
