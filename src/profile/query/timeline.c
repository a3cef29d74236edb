#include "../history_lock.h"
#include "cache_key.h"
#include "selection.h"

static struct amount shown_in(struct selection *selection, struct bucket *bucket,
                              uint64_t cache_key)
{
    if (bucket->shown_for != cache_key) {
        bucket->shown_for = cache_key;
        bucket->shown = (struct amount){0};
        vec_each (entry, &bucket->entries)
            if (query_takes(selection->query, entry) &&
                selection_judge(selection, entry) == VERDICT_SHOWN)
                amount_add(&bucket->shown, entry_amount(entry));
    }
    return bucket->shown;
}

static struct timeline_column sum_bucket(struct selection *selection, struct bucket *bucket,
                                         uint64_t cache_key)
{
    struct timeline_column sums = {.lost = bucket->lost};
    for (unsigned state = 0; state < THREAD_STATE_COUNT; state++) {
        struct amount amount = bucket->sums[selection->query->event].states[state];
        sums.state_weight[state] = amount.weight;
        if (query_takes_state(selection->query, state))
            amount_add(&sums.all, amount);
    }
    sums.shown = selection->narrows ? shown_in(selection, bucket, cache_key) : sums.all;
    return sums;
}

/* A stretch of a bucket's sampled time. Adjoining ones share a value without rounding any away. */
struct bucket_portion {
    uint64_t from, to, whole;
};

static uint64_t share(uint64_t value, struct bucket_portion portion)
{
    if (portion.to - portion.from == portion.whole)
        return value;
    return scale(value, portion.to, portion.whole) - scale(value, portion.from, portion.whole);
}

static void add_portion(struct timeline_column *column, const struct timeline_column *sums,
                        struct bucket_portion portion)
{
    column->all.samples += share(sums->all.samples, portion);
    column->all.weight += share(sums->all.weight, portion);
    column->shown.samples += share(sums->shown.samples, portion);
    column->shown.weight += share(sums->shown.weight, portion);
    column->lost += share(sums->lost, portion);
    for (size_t state = 0; state < THREAD_STATE_COUNT; state++)
        column->state_weight[state] += share(sums->state_weight[state], portion);
}

static struct bucket_portion portion_of(const struct pause_log *pauses, struct window bucket,
                                        struct window part)
{
    static const struct pause_log none;
    if (!pause_log_sampled_ns(pauses, bucket))
        pauses = &none;
    return (struct bucket_portion){
        pause_log_sampled_ns(pauses, (struct window){bucket.from, part.from}),
        pause_log_sampled_ns(pauses, (struct window){bucket.from, part.to}),
        pause_log_sampled_ns(pauses, bucket)};
}

void query_timeline(struct profile *profile, const struct query *query, uint64_t from,
                    uint64_t column_ns, struct timeline_column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        columns[i] = (struct timeline_column){0};
    if (!column_ns || query->event >= profile_event_count(profile))
        return;
    const struct profile_pager *pager = profile_pager(profile);
    if (pager) {
        pager->timeline(pager->context, query, from, column_ns, columns, count);
        return;
    }
    struct selection selection;
    selection_begin(&selection, profile, query);
    uint64_t cache_key = cache_key_selection(query, selection.symbolizer);
    struct window run = {0, selection.history->length};
    if (selection.narrows)
        selection_prepare(&selection, selection_span(&selection, (struct window){from, run.to}));
    for (size_t i = 0; i < count && from < run.to; i++) {
        struct window column = {from, from + MIN(column_ns, run.to - from)};
        from = column.to;
        columns[i].sampled_ns = pause_log_sampled_ns(selection.pauses, column);
        struct bucket_span span = selection_span(&selection, column);
        columns[i].cpu_ns_per_weight = selection_cpu_ns_per_weight(&selection, span);
        for (size_t at = span.first; at < span.end; at++) {
            struct bucket *bucket = &selection.history->buckets.all.items[at];
            struct window whole = window_overlap(bucket_window(bucket), run);
            struct timeline_column sums = sum_bucket(&selection, bucket, cache_key);
            add_portion(&columns[i], &sums,
                        portion_of(selection.pauses, whole, window_overlap(whole, column)));
        }
    }
    selection_end(&selection, NULL);
}
