#include "question.h"

#include <symtop/clock.h>

struct question *question_new(const struct query *query, const struct selection *selection)
{
    struct question *question = mem_zalloc(1, sizeof *question);
    selection_init(&question->selection, query);
    vec_each (zoom, &selection->zooms)
        selection_push(&question->selection, zoom, "");
    question->query = *query;
    question->query.zooms = question->selection.zooms.items;
    question->query.filter = question->selection.filter;
    return question;
}

void question_answer(struct question *question, struct profile *profile)
{
    const struct query *query = &question->query;
    uint64_t start = clock_now();
    switch (question->kind) {
    case ASK_TABLE:
        query_table(profile, query, question->keys, &question->answer.table);
        break;
    case ASK_TREE:
        query_tree(profile, query, question->bottom_up, &question->answer.tree);
        break;
    case ASK_THREADS:
        query_threads(profile, query, &question->answer.threads);
        break;
    case ASK_HEALTH:
        query_health(profile, query, &question->answer.health);
        break;
    case ASK_ANNOTATION:
        query_annotation(profile, query, question->function, &question->answer.annotation);
        break;
    case ASK_DETAILS:
        query_function(profile, query, question->function, &question->answer.details);
        break;
    case ASK_TIMELINE:
        question->answer.columns =
            mem_zalloc(question->column_count, sizeof *question->answer.columns);
        query_timeline(profile, query,
                       query->window.from + question->first_column * question->column_ns,
                       question->column_ns, question->answer.columns, question->column_count);
        break;
    }
    question->cost_ns = clock_now() - start;
}

void question_free(struct question *question)
{
    if (!question)
        return;
    switch (question->kind) {
    case ASK_TABLE:
        table_free(&question->answer.table);
        break;
    case ASK_TREE:
        tree_free(&question->answer.tree);
        break;
    case ASK_THREADS:
        thread_table_free(&question->answer.threads);
        break;
    case ASK_HEALTH:
        health_free(&question->answer.health);
        break;
    case ASK_ANNOTATION:
        annotation_free(&question->answer.annotation);
        break;
    case ASK_DETAILS:
        function_details_free(&question->answer.details);
        break;
    case ASK_TIMELINE:
        free(question->answer.columns);
        break;
    }
    selection_free(&question->selection);
    free(question);
}
