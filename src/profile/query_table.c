/* Each group of samples is counted by itself, so that a label needs only one cell at a time. */
#include "kept_outline.h"
#include "recursion.h"
#include "row_keys.h"
#include "trend.h"

#include <string.h>

/* A label's share of the group at hand. */
struct cell {
    struct amount total;
    uint32_t draft; /* its index plus one */
};

/* Some of a row's self, by one thread. */
struct credit {
    uint32_t member, draft;
    uint64_t weight;
};

struct race {
    uint32_t member, leader;
    uint64_t weight, leader_weight;
};

struct draft {
    uint32_t label;
    bool listed;
    const struct tally *example;
    struct amount self, total, baseline_self, baseline_total;
    double trend[TREND_POINTS];
};

struct counter {
    struct selection selection;
    struct row_keys keys;
    struct outline outline;
    struct recursion recursion;
    struct trend_bucket *trend_plan;
    VEC(struct cell) cells;
    VEC(struct amount) sums; /* by step */
    VEC(struct draft) drafts;
    VEC(struct credit) credits;
    const struct tally *example; /* of the group at hand */
};

static void open_cell(struct counter *counter, uint32_t label)
{
    while (counter->cells.count <= label)
        vec_push(&counter->cells, (struct cell){0});
    scratch_reserve(counter->selection.scratch, &counter->drafts, counter->drafts.count + 1);
    counter->drafts.items[counter->drafts.count++] =
        (struct draft){.label = label, .example = counter->example};
    counter->cells.items[label].draft = (uint32_t)counter->drafts.count;
}

static inline struct cell *cell_of(struct counter *counter, uint32_t label)
{
    if (label >= counter->cells.count || !counter->cells.items[label].draft)
        open_cell(counter, label);
    return &counter->cells.items[label];
}

static struct draft *draft_of(struct counter *counter, uint32_t label)
{
    uint32_t draft = cell_of(counter, label)->draft;
    return &counter->drafts.items[draft - 1];
}

static void count_self(struct counter *counter, const struct pick *pick)
{
    uint32_t labels[MAX_INLINE_DEPTH], label = 0;
    if (row_labels_are_functions(counter->keys.keys))
        label = selection_leaf_function(&counter->selection, pick->leaf);
    else if (counter->keys.keys & FRAME_KEYS)
        label = labels[row_keys_label(&counter->keys, pick->leaf, labels) - 1];
    struct draft *draft = draft_of(counter, label);
    if (pick->in_baseline) {
        amount_add(&draft->baseline_self, tally_amount(pick->tally));
        return;
    }
    amount_add(&draft->self, tally_amount(pick->tally));
    trend_add(draft->trend, counter->trend_plan, pick);
    uint32_t member =
        counter->selection.profile->roster.actors.items[pick->tally->key.actor].member;
    counter->credits.items[counter->credits.count++] =
        (struct credit){member, (uint32_t)(draft - counter->drafts.items), pick->tally->weight};
}

static void count_totals(struct counter *counter, const struct pick *picks, size_t first_draft,
                         const bool *recurs, bool of_baseline)
{
    const struct outline *outline = &counter->outline;
    struct amount *sums =
        scratch_reserve(counter->selection.scratch, &counter->sums, outline->steps.count);
    memset(sums, 0, outline->steps.count * sizeof *sums);
    for (size_t i = 0; i < outline->ends.count; i++)
        if (picks[i].in_baseline == of_baseline)
            amount_add(&sums[outline->ends.items[i]], tally_amount(picks[i].tally));
    for (size_t at = outline->steps.count; --at;) {
        struct step step = outline->steps.items[at];
        if (amount_is_zero(sums[at]))
            continue;
        amount_add(&sums[step.parent], sums[at]);
        if (!recurs[at])
            amount_add(&cell_of(counter, step.label)->total, sums[at]);
    }
    for (size_t i = first_draft; i < counter->drafts.count; i++) {
        struct draft *draft = &counter->drafts.items[i];
        struct cell *cell = &counter->cells.items[draft->label];
        *(of_baseline ? &draft->baseline_total : &draft->total) = cell->total;
        cell->total = (struct amount){0};
    }
}

/* Where the filter matches a thread's name, all that the thread ran is listed. */
static void list_matching_threads(struct counter *counter, const struct pick *picks)
{
    const struct outline *outline = &counter->outline;
    bool *seen = mem_zalloc(outline->steps.count, sizeof *seen);
    for (size_t i = 0; i < outline->ends.count; i++) {
        if (!selection_filter_matches_actor(&counter->selection, picks[i].tally->key.actor))
            continue;
        for (uint32_t at = outline->ends.items[i]; at && !seen[at];
             at = outline->steps.items[at].parent) {
            seen[at] = true;
            draft_of(counter, outline->steps.items[at].label)->listed = true;
        }
    }
    free(seen);
}

static void count_group(struct counter *counter, const struct pick *picks, size_t count)
{
    size_t first_draft = counter->drafts.count;
    counter->example = picks[0].tally;
    for (size_t i = 0; i < count; i++)
        count_self(counter, &picks[i]);
    if (counter->keys.keys & FRAME_KEYS) {
        const bool *recurs;
        if (count == counter->selection.picks.count && !counter->outline.labeller) {
            recurs = kept_outline_use(&counter->outline);
        } else {
            outline_build(&counter->outline, picks, count);
            recurs = recursion_find(&counter->recursion, &counter->outline);
        }
        count_totals(counter, picks, first_draft, recurs, false);
        if (counter->selection.query->has_baseline)
            count_totals(counter, picks, first_draft, recurs, true);
        if (counter->selection.filter_matched_a_thread)
            list_matching_threads(counter, picks);
    } else {
        struct draft *only = draft_of(counter, 0);
        only->total = only->self;
        only->baseline_total = only->baseline_self;
    }
    for (size_t i = first_draft; i < counter->drafts.count; i++)
        counter->cells.items[counter->drafts.items[i].label] = (struct cell){0};
}

/* Returns a race for each draft. Sorted by thread, the credits need only one running sum a row. */
static const struct race *find_hottest_threads(const struct counter *counter)
{
    struct scratch *scratch = counter->selection.scratch;
    size_t members = counter->selection.profile->roster.members.count;
    uint32_t *places = scratch_zeroed(scratch, members + 1, sizeof *places);
    vec_each (credit, &counter->credits)
        places[credit->member + 1]++;
    for (size_t member = 0; member < members; member++)
        places[member + 1] += places[member];
    struct credit *sorted = scratch_take(scratch, counter->credits.count, sizeof *sorted);
    vec_each (credit, &counter->credits)
        sorted[places[credit->member]++] = *credit;

    struct race *races = scratch_zeroed(scratch, counter->drafts.count, sizeof *races);
    for (size_t i = 0; i < counter->credits.count; i++) {
        struct race *race = &races[sorted[i].draft];
        race->weight = (race->member == sorted[i].member ? race->weight : 0) + sorted[i].weight;
        race->member = sorted[i].member;
        if (race->weight > race->leader_weight) {
            race->leader = race->member;
            race->leader_weight = race->weight;
        }
    }
    return races;
}

struct rank {
    uint64_t self, total;
    const char *name;
    const struct draft *draft;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    if (a->self != b->self)
        return ORDER(b->self, a->self);
    if (a->total != b->total)
        return ORDER(b->total, a->total);
    int order = strcmp(a->name, b->name);
    return order ? order : ORDER(a->draft, b->draft);
}

static bool is_listed(const struct counter *counter, const struct draft *draft)
{
    const struct function *function = row_keys_function(&counter->keys, draft->label);
    if (function && function->kind == FUNCTION_MARK && amount_is_zero(draft->self) &&
        amount_is_zero(draft->baseline_self))
        return false;
    return draft->listed || row_keys_match_filter(&counter->keys, draft->label);
}

static const char *name_of(const struct counter *counter, const struct draft *draft)
{
    const struct function *function = row_keys_function(&counter->keys, draft->label);
    if (!function)
        return counter->selection.profile->roster.actors.items[draft->example->key.actor].name;
    return counter->keys.keys & (KEY_SYMBOL | KEY_SRCLINE) ? function->name : function->module;
}

static void fill_row(const struct counter *counter, const struct draft *draft, uint32_t leader,
                     struct row *row)
{
    *row = (struct row){
        .self = draft->self,
        .total = draft->total,
        .baseline_self = draft->baseline_self,
        .baseline_total = draft->baseline_total,
    };
    row_keys_describe(&counter->keys, draft->label, draft->example, row);
    trend_round(row->trend, draft->trend);
    const struct thread_update *hottest =
        &counter->selection.profile->roster.members.items[leader].update;
    row->hottest_thread.serial = hottest->thread;
    row->hottest_thread.tid = hottest->tid;
    memcpy(row->hottest_thread.name, hottest->name, THREAD_NAME_SIZE);
}

static void fill_rows(const struct counter *counter, struct table *table)
{
    VEC(struct rank) ranks = {0};
    vec_each (draft, &counter->drafts)
        if (is_listed(counter, draft))
            vec_push(&ranks, (struct rank){draft->self.weight, draft->total.weight,
                                           name_of(counter, draft), draft});
    vec_sort(&ranks, compare_ranks);
    const struct race *races = find_hottest_threads(counter);
    vec_reserve(&table->rows, ranks.count);
    vec_each (rank, &ranks)
        fill_row(counter, rank->draft, races[rank->draft - counter->drafts.items].leader,
                 &table->rows.items[table->rows.count++]);
    vec_free(&ranks);
}

void query_table(struct profile *profile, const struct query *query, unsigned keys,
                 struct table *table)
{
    *table = (struct table){0};
    struct counter counter = {
        .keys = {.selection = &counter.selection, .keys = keys},
        .outline = {.selection = &counter.selection, .context = &counter.keys},
    };
    if (!row_labels_are_functions(keys))
        counter.outline.labeller = row_keys_label;
    selection_begin(&counter.selection, profile, query);
    selection_pick(&counter.selection);
    counter.trend_plan = trend_plan(&counter.selection);

    const struct pick_list *picks = &counter.selection.picks;
    scratch_reserve(&profile->scratch, &counter.credits, picks->count);
    bool grouped = keys & ~(unsigned)FRAME_KEYS;
    if (grouped)
        row_keys_group(&counter.keys);
    for (size_t first = 0, end; first < picks->count; first = end) {
        end = grouped ? picks_group_end(picks, first) : picks->count;
        count_group(&counter, picks->items + first, end - first);
    }
    fill_rows(&counter, table);

    selection_end(&counter.selection, &table->totals);
    row_keys_free(&counter.keys);
    free(counter.trend_plan);
    vec_free(&counter.cells);
}

void table_free(struct table *table)
{
    vec_free(&table->rows);
}
