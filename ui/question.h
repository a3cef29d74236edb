/* A query that owns all that it points at, so that another thread can answer it. */
#ifndef UI_QUESTION_H
#define UI_QUESTION_H

#include "selection.h"

#include <symtop/annotate.h>

enum question_kind {
    ASK_TABLE,
    ASK_TREE,
    ASK_THREADS,
    ASK_HEALTH,
    ASK_ANNOTATION,
    ASK_DETAILS,
    ASK_TIMELINE,
};

struct question {
    enum question_kind kind;
    struct query query;
    struct selection selection; /* holds the query's zooms and filter */
    uint64_t owner, version;    /* the asker's own notes */
    uint64_t cost_ns;

    /* As the kind needs them. */
    unsigned keys;
    bool bottom_up;
    const struct function *function;
    uint64_t column_ns;
    size_t first_column, column_count; /* counted from the start of the query's window */

    union {
        struct table table;
        struct tree tree;
        struct thread_table threads;
        struct health health;
        struct annotation annotation;
        struct function_details details;
        struct timeline_column *columns;
    } answer;
};

/* `query` must be of that selection. */
struct question *question_new(const struct query *query, const struct selection *selection);
void question_answer(struct question *question, struct profile *profile);
void question_free(struct question *question);

#endif
