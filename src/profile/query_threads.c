#include "trend.h"

#include <symtop/clock.h>

#include <string.h>

struct lister {
    struct selection selection;
    struct trend_bucket *trend_plan;
    uint64_t *function_weights; /* of the thread at hand */
};

static struct thread_row describe(const struct profile *profile, const struct member *member)
{
    const struct thread_update *update = &member->update;
    struct thread_row row = {
        .thread = update->thread,
        .process = update->process,
        .parent_process = update->parent_process,
        .pid = update->pid,
        .tid = update->tid,
        .born = update->born ? (int64_t)(update->born - profile->origin) : INT64_MIN,
        .ended =
            update->ended == TIME_NEVER ? UINT64_MAX : profile_since_origin(profile, update->ended),
        .born_in_run = update->born_in_run,
        .merged = MAX(member->merged, 1),
    };
    memcpy(row.name, update->name, sizeof row.name);
    memcpy(row.process_name, roster_process_name(&profile->roster, update), sizeof row.name);
    return row;
}

/* The picks' leaves have been turned into functions. */
static void count_thread(struct lister *lister, const struct pick *picks, size_t count,
                         struct thread_row *row)
{
    double trend[TREND_POINTS] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct tally *tally = picks[i].tally;
        if (picks[i].in_baseline) {
            amount_add(&row->baseline, tally_amount(tally));
            continue;
        }
        amount_add(&row->amount, tally_amount(tally));
        amount_add(&row->states[tally->key.state], tally_amount(tally));
        trend_add(trend, lister->trend_plan, &picks[i]);
        uint64_t weight = lister->function_weights[picks[i].leaf] += tally->weight;
        if (weight > row->hottest_weight || !row->hottest) {
            row->hottest = naming_function(lister->selection.naming, picks[i].leaf);
            row->hottest_weight = weight;
        }
    }
    for (size_t i = 0; i < count; i++)
        lister->function_weights[picks[i].leaf] = 0;
    trend_round(row->trend, trend);
}

void query_threads(struct profile *profile, const struct query *query, struct thread_table *table)
{
    *table = (struct thread_table){0};
    struct lister lister;
    struct selection *selection = &lister.selection;
    selection_begin(selection, profile, query);
    selection_pick(selection);
    const struct pick_list *picks = &selection->picks;
    vec_each (pick, picks) {
        pick->leaf = selection_leaf_function(selection, pick->leaf);
        pick->group = profile->roster.actors.items[pick->tally->key.actor].member;
    }
    selection_group(selection, profile->roster.members.count);
    lister.trend_plan = trend_plan(selection);
    lister.function_weights = mem_zalloc(profile->naming.functions.count, sizeof(uint64_t));

    for (size_t id = 1, first = 0; id < profile->roster.members.count; id++) {
        const struct member *member = &profile->roster.members.items[id];
        bool sampled = first < picks->count && picks->items[first].group == id;
        if (!sampled && !selection_lists_idle(selection, member))
            continue;
        vec_push(&table->rows, describe(profile, member));
        if (sampled) {
            size_t end = picks_group_end(picks, first);
            count_thread(&lister, picks->items + first, end - first,
                         &table->rows.items[table->rows.count - 1]);
            first = end;
        }
    }
    selection_end(selection, &table->totals);
    free(lister.trend_plan);
    free(lister.function_weights);
}

void thread_table_free(struct thread_table *table)
{
    vec_free(&table->rows);
}
