/* Each group of samples is counted by itself, so that a label needs only one cell at a time. */
#include "cached_tree.h"
#include "recursion.h"
#include "result_refs.h"
#include "row_keys.h"
#include "trend.h"

#include <string.h>

/* A label's share of the group at hand. */
struct label_cell {
    struct amount total;
    uint32_t sum; /* its index plus one */
};

/* Some of a row's self, by one thread. */
struct thread_weight {
    uint32_t record, sum;
    uint64_t weight;
};

struct hottest_search {
    uint32_t record, hottest;
    uint64_t weight, hottest_weight;
};

struct row_sums {
    uint32_t label;
    bool listed;
    const struct bucket_entry *example;
    struct amount self, total, baseline_self, baseline_total;
    double trend[TREND_POINTS];
};

struct table_builder {
    struct selection selection;
    struct row_keys keys;
    struct dense_tree dense;
    struct recursion recursion;
    struct trend_bucket *trend_plan;
    VEC(struct label_cell) cells;
    VEC(struct amount) sums; /* by node */
    VEC(struct row_sums) rows;
    VEC(struct thread_weight) thread_weights;
    const struct bucket_entry *example; /* of the group at hand */
};

static void open_cell(struct table_builder *builder, uint32_t label)
{
    while (builder->cells.count <= label)
        vec_push(&builder->cells, (struct label_cell){0});
    scratch_reserve(builder->selection.scratch, &builder->rows, builder->rows.count + 1);
    builder->rows.items[builder->rows.count++] =
        (struct row_sums){.label = label, .example = builder->example};
    builder->cells.items[label].sum = (uint32_t)builder->rows.count;
}

static inline struct label_cell *cell_of(struct table_builder *builder, uint32_t label)
{
    if (label >= builder->cells.count || !builder->cells.items[label].sum)
        open_cell(builder, label);
    return &builder->cells.items[label];
}

static struct row_sums *sums_of(struct table_builder *builder, uint32_t label)
{
    uint32_t sum = cell_of(builder, label)->sum;
    return &builder->rows.items[sum - 1];
}

static void count_self(struct table_builder *builder, const struct pick *pick)
{
    uint32_t labels[MAX_INLINE_DEPTH], label = 0;
    if (row_labels_are_functions(builder->keys.keys))
        label = frame_view_leaf_function(&builder->selection.view, pick->leaf);
    else if (builder->keys.keys & FRAME_KEYS)
        label = labels[row_keys_label(&builder->keys, pick->leaf, labels) - 1];
    struct row_sums *sum = sums_of(builder, label);
    if (pick->in_baseline) {
        amount_add(&sum->baseline_self, entry_amount(pick->entry));
        return;
    }
    amount_add(&sum->self, entry_amount(pick->entry));
    trend_add(sum->trend, builder->trend_plan, pick);
    uint32_t record = builder->selection.history->threads.comms.items[pick->entry->key.comm].record;
    builder->thread_weights.items[builder->thread_weights.count++] =
        (struct thread_weight){record, (uint32_t)(sum - builder->rows.items), pick->entry->weight};
}

static void count_totals(struct table_builder *builder, const struct pick *picks, size_t first_row,
                         const bool *recurs, bool of_baseline)
{
    const struct dense_tree *dense = &builder->dense;
    struct amount *sums =
        scratch_reserve(builder->selection.scratch, &builder->sums, dense->nodes.count);
    memset(sums, 0, dense->nodes.count * sizeof *sums);
    for (size_t i = 0; i < dense->ends.count; i++)
        if (picks[i].in_baseline == of_baseline)
            amount_add(&sums[dense->ends.items[i]], entry_amount(picks[i].entry));
    for (size_t at = dense->nodes.count; --at;) {
        struct dense_node dense_node = dense->nodes.items[at];
        if (amount_is_zero(sums[at]))
            continue;
        amount_add(&sums[dense_node.parent], sums[at]);
        if (!recurs[at])
            amount_add(&cell_of(builder, dense_node.label)->total, sums[at]);
    }
    for (size_t i = first_row; i < builder->rows.count; i++) {
        struct row_sums *sum = &builder->rows.items[i];
        struct label_cell *cell = &builder->cells.items[sum->label];
        *(of_baseline ? &sum->baseline_total : &sum->total) = cell->total;
        cell->total = (struct amount){0};
    }
}

/* Where the filter matches a thread's name, all that the thread ran is listed. */
static void list_matching_threads(struct table_builder *builder, const struct pick *picks)
{
    const struct dense_tree *dense = &builder->dense;
    bool *seen = mem_zalloc(dense->nodes.count, sizeof *seen);
    for (size_t i = 0; i < dense->ends.count; i++) {
        if (!selection_filter_matches_comm(&builder->selection, picks[i].entry->key.comm))
            continue;
        for (uint32_t at = dense->ends.items[i]; at && !seen[at];
             at = dense->nodes.items[at].parent) {
            seen[at] = true;
            sums_of(builder, dense->nodes.items[at].label)->listed = true;
        }
    }
    free(seen);
}

static void count_group(struct table_builder *builder, const struct pick *picks, size_t count)
{
    size_t first_row = builder->rows.count;
    builder->example = picks[0].entry;
    for (size_t i = 0; i < count; i++)
        count_self(builder, &picks[i]);
    if (builder->keys.keys & FRAME_KEYS) {
        const bool *recurs;
        if (count == builder->selection.picks.count && !builder->dense.labeller) {
            recurs = cached_tree_use(&builder->dense);
        } else {
            dense_tree_build(&builder->dense, picks, count);
            recurs = recursion_find(&builder->recursion, &builder->dense);
        }
        count_totals(builder, picks, first_row, recurs, false);
        if (builder->selection.query->has_baseline)
            count_totals(builder, picks, first_row, recurs, true);
        if (builder->selection.filter_matched_a_thread)
            list_matching_threads(builder, picks);
    } else {
        struct row_sums *only = sums_of(builder, 0);
        only->total = only->self;
        only->baseline_total = only->baseline_self;
    }
    for (size_t i = first_row; i < builder->rows.count; i++)
        builder->cells.items[builder->rows.items[i].label] = (struct label_cell){0};
}

/* Returns a search for each sum. Sorted by thread, the thread_weights need only one running sum a
 * row. */
static const struct hottest_search *find_hottest_threads(const struct table_builder *builder)
{
    struct scratch *scratch = builder->selection.scratch;
    size_t records = builder->selection.history->threads.records.count;
    uint32_t *places = scratch_zeroed(scratch, records + 1, sizeof *places);
    vec_each (part, &builder->thread_weights)
        places[part->record + 1]++;
    for (size_t record = 0; record < records; record++)
        places[record + 1] += places[record];
    struct thread_weight *sorted =
        scratch_take(scratch, builder->thread_weights.count, sizeof *sorted);
    vec_each (part, &builder->thread_weights)
        sorted[places[part->record]++] = *part;

    struct hottest_search *searches =
        scratch_zeroed(scratch, builder->rows.count, sizeof *searches);
    for (size_t i = 0; i < builder->thread_weights.count; i++) {
        struct hottest_search *search = &searches[sorted[i].sum];
        search->weight =
            (search->record == sorted[i].record ? search->weight : 0) + sorted[i].weight;
        search->record = sorted[i].record;
        if (search->weight > search->hottest_weight) {
            search->hottest = search->record;
            search->hottest_weight = search->weight;
        }
    }
    return searches;
}

struct row_order {
    uint64_t self, total;
    const char *name;
    const struct row_sums *sum;
};

static int compare_row_orders(const void *left, const void *right)
{
    const struct row_order *a = left, *b = right;
    if (a->self != b->self)
        return ORDER(b->self, a->self);
    if (a->total != b->total)
        return ORDER(b->total, a->total);
    int order = strcmp(a->name, b->name);
    return order ? order : ORDER(a->sum, b->sum);
}

static bool is_listed(const struct table_builder *builder, const struct row_sums *sum)
{
    const struct function *function = row_keys_function(&builder->keys, sum->label);
    if (function && function->kind == FUNCTION_MARK && amount_is_zero(sum->self) &&
        amount_is_zero(sum->baseline_self))
        return false;
    return sum->listed || row_keys_match_filter(&builder->keys, sum->label);
}

static const char *name_of(const struct table_builder *builder, const struct row_sums *sum)
{
    const struct function *function = row_keys_function(&builder->keys, sum->label);
    if (!function)
        return builder->selection.history->threads.comms.items[sum->example->key.comm].name;
    return builder->keys.keys & (KEY_SYMBOL | KEY_SRCLINE) ? function->name : function->module;
}

static void fill_row(const struct table_builder *builder, const struct row_sums *sum,
                     uint32_t hottest, struct result_refs *refs, struct row *row)
{
    *row = (struct row){
        .self = sum->self,
        .total = sum->total,
        .baseline_self = sum->baseline_self,
        .baseline_total = sum->baseline_total,
    };
    row_keys_describe(&builder->keys, sum->label, sum->example, row);
    result_keep_function(refs, row_keys_function(&builder->keys, sum->label));
    result_keep_function(refs, row->reason);
    row->file = result_keep_text(refs, row->file);
    result_keep_facts(refs, &row->facts);
    trend_round(row->trend, sum->trend);
    const struct thread_update *thread =
        &builder->selection.history->threads.records.items[hottest].update;
    row->hottest_thread.serial = thread->thread;
    row->hottest_thread.tid = thread->tid;
    memcpy(row->hottest_thread.name, thread->name, THREAD_NAME_SIZE);
}

static void fill_rows(const struct table_builder *builder, struct table *table)
{
    VEC(struct row_order) orders = {0};
    vec_each (sum, &builder->rows)
        if (is_listed(builder, sum))
            vec_push(&orders, (struct row_order){sum->self.weight, sum->total.weight,
                                                 name_of(builder, sum), sum});
    vec_sort(&orders, compare_row_orders);
    const struct hottest_search *searches = find_hottest_threads(builder);
    vec_reserve(&table->rows, orders.count);
    vec_each (sorted, &orders)
        fill_row(builder, sorted->sum, searches[sorted->sum - builder->rows.items].hottest,
                 table->refs, &table->rows.items[table->rows.count++]);
    vec_free(&orders);
}

void query_table(struct profile *profile, const struct query *query, unsigned keys,
                 struct table *table)
{
    *table = (struct table){.refs = result_refs_new()};
    struct table_builder builder = {
        .keys = {.selection = &builder.selection, .keys = keys},
        .dense = {.selection = &builder.selection, .context = &builder.keys},
    };
    if (!row_labels_are_functions(keys))
        builder.dense.labeller = row_keys_label;
    selection_begin(&builder.selection, profile, query);
    selection_pick(&builder.selection);
    builder.trend_plan = trend_plan(&builder.selection);

    const struct pick_list *picks = &builder.selection.picks;
    scratch_reserve(builder.selection.scratch, &builder.thread_weights, picks->count);
    bool grouped = keys & ~(unsigned)FRAME_KEYS;
    if (grouped)
        row_keys_group(&builder.keys);
    for (size_t first = 0, end; first < picks->count; first = end) {
        end = grouped ? picks_group_end(picks, first) : picks->count;
        count_group(&builder, picks->items + first, end - first);
    }
    fill_rows(&builder, table);

    selection_end(&builder.selection, &table->totals);
    row_keys_free(&builder.keys);
    free(builder.trend_plan);
    vec_free(&builder.cells);
}

void table_free(struct table *table)
{
    vec_free(&table->rows);
    result_refs_free(table->refs);
    table->refs = NULL;
}
