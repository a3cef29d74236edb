/* A query that owns all that it points at, so that another thread can answer it. */
#ifndef UI_STATE_QUERY_JOB_H
#define UI_STATE_QUERY_JOB_H

#include "view_selection.h"

#include <symtop/annotate.h>

enum query_job_kind {
    JOB_TABLE,
    JOB_TREE,
    JOB_THREADS,
    JOB_HEALTH,
    JOB_ANNOTATION,
    JOB_DETAILS,
    JOB_WAKERS,
    JOB_TIMELINE,
};

struct query_job {
    enum query_job_kind kind;
    struct query query;
    struct view_selection selection; /* holds the query's zooms and filter */
    uint64_t owner, version;         /* the asker's own notes */
    uint64_t cost_ns;

    /* As the kind needs them. */
    unsigned keys;
    bool bottom_up;
    const struct function *function; /* see query_job_set_function() */
    struct run_facts *facts;         /* its own copy */
    uint64_t column_ns;
    size_t first_column, column_count; /* counted from the start of the query's window */

    union {
        struct table table;
        struct tree tree;
        struct thread_table threads;
        struct health health;
        struct annotation annotation;
        struct function_details details;
        struct waker_list wakers;
        struct timeline_column *columns;
    } answer;
};

/* `query` must be of that selection. */
struct query_job *query_job_new(const struct query *query, const struct view_selection *selection);
/* Once. It keeps a reference. */
void query_job_set_function(struct query_job *job, const struct function *function);
void query_job_run(struct query_job *job, struct profile *profile);
void query_job_free(struct query_job *job);

#endif
