/* Threads arranged as a process tree, with short-lived ones of one name folded into a group. */
#ifndef UI_VIEWS_PROCESS_TREE_H
#define UI_VIEWS_PROCESS_TREE_H

#include <symtop/query.h>

enum task_node_kind {
    TASK_PROCESS,
    TASK_THREAD,
    TASK_THREAD_GROUP,
    TASK_PROCESS_GROUP,
};

struct task_node {
    enum task_node_kind kind;
    uint64_t key; /* tells it from its siblings */
    uint32_t parent, first_child, next_sibling;
    const char *name;
    const struct thread_row *row; /* itself, its main thread, or one of the group */
    uint64_t count;               /* the threads of a process; the size of a group */
    uint64_t births;              /* of a group, in the window */
    uint64_t lifetimes_ns, lifetime_count;
    uint64_t ended; /* when the last of it did; UINT64_MAX while any lives */

    /* Of its own threads. */
    struct amount amount;
    uint64_t baseline_weight, states[THREAD_STATE_COUNT], trend[TREND_POINTS];
    const struct function *hottest;
    uint64_t hottest_weight;
    uint64_t subtree_weight; /* with its descendants */
};

/* Node 0 is the root, and a parent comes before its children. */
struct process_tree {
    VEC(struct task_node) nodes;
};

/* The nodes point into the table. */
void process_tree_build(struct process_tree *tree, const struct thread_table *table, uint64_t now);
void process_tree_free(struct process_tree *tree);

#endif
