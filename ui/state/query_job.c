#include "query_job.h"

#include <symtop/clock.h>

struct query_job *query_job_new(const struct query *query, const struct view_selection *selection)
{
    struct query_job *job = mem_zalloc(1, sizeof *job);
    view_selection_init(&job->selection, query);
    vec_each (zoom, &selection->zooms)
        view_selection_push(&job->selection, zoom, "");
    job->query = *query;
    job->query.zooms = job->selection.zooms.items;
    job->query.filter = job->selection.filter;
    return job;
}

void query_job_set_function(struct query_job *job, const struct function *function)
{
    function_ref(function);
    job->function = function;
}

void query_job_run(struct query_job *job, struct profile *profile)
{
    const struct query *query = &job->query;
    uint64_t start = clock_now();
    if (job->kind != JOB_TIMELINE)
        profile_hold(profile, query);
    switch (job->kind) {
    case JOB_TABLE:
        query_table(profile, query, job->keys, &job->answer.table);
        break;
    case JOB_TREE:
        query_tree(profile, query, job->bottom_up, &job->answer.tree);
        break;
    case JOB_THREADS:
        query_threads(profile, query, &job->answer.threads);
        break;
    case JOB_HEALTH:
        query_health(profile, query, job->facts, &job->answer.health);
        break;
    case JOB_ANNOTATION:
        query_annotation(profile, query, job->function, &job->answer.annotation);
        break;
    case JOB_DETAILS:
        query_function(profile, query, job->function, &job->answer.details);
        break;
    case JOB_WAKERS:
        query_wakers(profile, query, job->function, &job->answer.wakers);
        break;
    case JOB_TIMELINE:
        job->answer.columns = mem_zalloc(job->column_count, sizeof *job->answer.columns);
        query_timeline(profile, query, query->window.from + job->first_column * job->column_ns,
                       job->column_ns, job->answer.columns, job->column_count);
        break;
    }
    if (job->kind != JOB_TIMELINE)
        profile_release(profile);
    job->cost_ns = clock_now() - start;
}

void query_job_free(struct query_job *job)
{
    if (!job)
        return;
    switch (job->kind) {
    case JOB_TABLE:
        table_free(&job->answer.table);
        break;
    case JOB_TREE:
        tree_free(&job->answer.tree);
        break;
    case JOB_THREADS:
        thread_table_free(&job->answer.threads);
        break;
    case JOB_HEALTH:
        health_free(&job->answer.health);
        break;
    case JOB_ANNOTATION:
        annotation_free(&job->answer.annotation);
        break;
    case JOB_DETAILS:
        function_details_free(&job->answer.details);
        break;
    case JOB_WAKERS:
        waker_list_free(&job->answer.wakers);
        break;
    case JOB_TIMELINE:
        free(job->answer.columns);
        break;
    }
    view_selection_free(&job->selection);
    function_unref(job->function);
    free(job->facts);
    free(job);
}
