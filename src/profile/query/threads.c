#include "result_refs.h"
#include "trend.h"

#include <symtop/clock.h>

#include <string.h>

struct threads_builder {
    struct selection selection;
    struct trend_bucket *trend_plan;
    uint64_t *function_weights; /* of the thread at hand */
};

static struct thread_row describe(const struct history *history, const struct thread_record *record)
{
    const struct thread_update *update = &record->update;
    struct thread_row row = {
        .thread = update->thread,
        .process = update->process,
        .parent_process = update->parent_process,
        .pid = update->pid,
        .tid = update->tid,
        .born = update->born ? (int64_t)(update->born - history->origin) : INT64_MIN,
        .ended =
            update->ended == TIME_NEVER ? UINT64_MAX : history_since_origin(history, update->ended),
        .facts = thread_list_facts(&history->threads, record),
        .born_in_run = update->born_in_run,
        .merged = MAX(record->merged, 1),
    };
    memcpy(row.name, update->name, sizeof row.name);
    memcpy(row.process_name, thread_list_process_name(&history->threads, update), sizeof row.name);
    return row;
}

/* The picks' leaves have been turned into functions. */
static void count_thread(struct threads_builder *builder, const struct pick *picks, size_t count,
                         struct thread_row *row)
{
    double trend[TREND_POINTS] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct bucket_entry *entry = picks[i].entry;
        if (picks[i].in_baseline) {
            amount_add(&row->baseline, entry_amount(entry));
            continue;
        }
        amount_add(&row->amount, entry_amount(entry));
        amount_add(&row->states[entry->key.state], entry_amount(entry));
        trend_add(trend, builder->trend_plan, &picks[i]);
        uint64_t weight = builder->function_weights[picks[i].leaf] += entry->weight;
        if (weight > row->hottest_weight || !row->hottest) {
            row->hottest = symbolizer_function(builder->selection.symbolizer, picks[i].leaf);
            row->hottest_weight = weight;
        }
    }
    for (size_t i = 0; i < count; i++)
        builder->function_weights[picks[i].leaf] = 0;
    trend_round(row->trend, trend);
}

void query_threads(struct profile *profile, const struct query *query, struct thread_table *table)
{
    *table = (struct thread_table){.refs = result_refs_new()};
    struct threads_builder builder;
    struct selection *selection = &builder.selection;
    selection_begin(selection, profile, query);
    selection_pick(selection);
    const struct history *history = selection->history;
    const struct pick_list *picks = &selection->picks;
    vec_each (pick, picks) {
        pick->leaf = frame_view_leaf_function(&selection->view, pick->leaf);
        pick->group = history->threads.comms.items[pick->entry->key.comm].record;
    }
    selection_group(selection, history->threads.records.count);
    builder.trend_plan = trend_plan(selection);
    builder.function_weights =
        mem_zalloc(history->symbolizer.functions.all.count, sizeof(uint64_t));

    for (size_t id = 1, first = 0; id < history->threads.records.count; id++) {
        const struct thread_record *record = &history->threads.records.items[id];
        bool sampled = first < picks->count && picks->items[first].group == id;
        if (!sampled && !selection_lists_idle(selection, record))
            continue;
        vec_push(&table->rows, describe(history, record));
        if (sampled) {
            size_t end = picks_group_end(picks, first);
            count_thread(&builder, picks->items + first, end - first,
                         &table->rows.items[table->rows.count - 1]);
            first = end;
        }
    }
    vec_each (row, &table->rows) {
        result_keep_function(table->refs, row->hottest);
        result_keep_facts(table->refs, &row->facts);
    }
    selection_end(selection, &table->totals);
    free(builder.trend_plan);
    free(builder.function_weights);
}

void thread_table_free(struct thread_table *table)
{
    vec_free(&table->rows);
    result_refs_free(table->refs);
    table->refs = NULL;
}
