/* Threads arranged as a process tree, with short-lived ones of one name folded into a crowd. */
#ifndef UI_VIEWS_FAMILY_H
#define UI_VIEWS_FAMILY_H

#include <symtop/query.h>

enum member_kind {
    MEMBER_PROCESS,
    MEMBER_THREAD,
    MEMBER_THREAD_CROWD,
    MEMBER_PROCESS_CROWD,
};

struct member {
    enum member_kind kind;
    uint64_t key; /* tells it from its siblings */
    uint32_t parent, first_child, next_sibling;
    const char *name;
    const struct thread_row *row; /* itself, its main thread, or one of the crowd */
    uint64_t count;               /* the threads of a process; the size of a crowd */
    uint64_t births;              /* of a crowd, in the window */
    uint64_t lifetimes_ns, lifetime_count;
    uint64_t ended; /* when the last of it did; UINT64_MAX while any lives */

    /* Of its own threads. */
    struct amount amount;
    uint64_t baseline_weight, states[THREAD_STATE_COUNT], trend[TREND_POINTS];
    const struct function *hottest;
    uint64_t hottest_weight;
    uint64_t family_weight; /* with its descendants */
};

/* Member 0 is the root, and a parent comes before its children. */
struct family {
    VEC(struct member) members;
};

/* The members point into the table. */
void family_build(struct family *family, const struct thread_table *table, uint64_t now);
void family_free(struct family *family);

#endif
