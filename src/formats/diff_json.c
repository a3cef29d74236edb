/* A comparison for scripts. Fields may be added, but never renamed or removed. */
#include "exports.h"
#include "json_values.h"

#include <symtop/clock.h>
#include <symtop/comparison.h>

static json_t *describe_side(const struct report *report, struct window window)
{
    const struct event_info *event = profile_event(report->profile, report->query->event);
    struct query query = *report->query;
    query.window = window;
    query.has_baseline = false;
    struct table table;
    query_table(report->profile, &query, KEY_CPU, &table);
    const struct totals *totals = &table.totals;
    json_t *object = mem_checked(json_object());
    put_source(object, report, totals->window);
    put_real(object, "duration_s", clock_seconds(totals->window.to - totals->window.from));
    put_real(object, "sampled_s", clock_seconds(totals->sampled_ns));
    put_count(object, "samples", amount_count(totals->zoomed, event));
    put_count(object, "weight", totals->zoomed.weight);
    put_count(object, "lost", totals->lost);
    put_count(object, "truncated", amount_count(totals->truncated, event));
    put_count(object, "unnamed", amount_count(totals->unnamed, event));
    table_free(&table);
    return object;
}

static void put_change(json_t *object, const struct comparison *comparison, struct amount before,
                       struct amount after, const struct event_info *event)
{
    struct change change = comparison_change(comparison, before.weight, after.weight);
    double before_percent = 100 * (double)before.weight / MAX(comparison->before.weight, 1);
    put_count(object, "before_samples", amount_count(before, event));
    put_count(object, "after_samples", amount_count(after, event));
    put_real(object, "before_pct", before_percent);
    put_real(object, "after_pct", MAX(before_percent + change.points, 0));
    put_real(object, "change", change.points);
    put_real(object, "low", change.low);
    put_real(object, "high", change.high);
    put(object, "significant", json_boolean(change_is_significant(change)));
}

/* Returns the verdict on those rows. */
static struct verdict put_rows(json_t *list, const struct report *report, unsigned keys,
                               double limit)
{
    const struct event_info *event = profile_event(report->profile, report->query->event);
    struct table table;
    query_table(report->profile, report->query, keys, &table);
    struct comparison comparison = comparison_of(&table.totals, event, report->style->by, false);
    comparison_sort(&comparison, &table);
    vec_each (row, &table.rows) {
        json_t *object = append_object(list);
        put_keys(object, row, keys);
        put_change(object, &comparison, row->baseline_self, row->self, event);
        put_change(put_child(object, "total", json_object()), &comparison, row->baseline_total,
                   row->total, event);
        if (limit >= 0)
            put(object, "fails", json_boolean(comparison_exceeds(&comparison, row, limit)));
    }
    struct verdict verdict = comparison_judge(&comparison, &table, limit);
    table_free(&table);
    return verdict;
}

int diff_json_write(const struct report *report, FILE *out, struct error *error)
{
    json_t *document = mem_checked(json_object()), *functions = mem_checked(json_array());
    struct verdict verdict = put_rows(functions, report, KEY_DSO | KEY_SYMBOL, report->fail_above);
    put_count(document, "version", JSON_VERSION);
    put_string(document, "event", profile_event(report->profile, report->query->event)->name);
    put_string(document, "by", report->style->by == COMPARE_BY_TIME ? "time" : "share");
    put_count(document, "confidence_pct", CONFIDENCE_PERCENT);
    put(document, "before", describe_side(report, report->query->baseline));
    put(document, "after", describe_side(report, report->query->window));
    put(document, "fail_above",
        report->fail_above < 0 ? json_null() : json_real(report->fail_above));
    put(document, "failed", json_boolean(verdict.grown));
    put_count(document, "needed_samples", verdict.needed_samples);
    put_notices(document, report->facts);
    put(document, "functions", functions);
    unsigned keys = report->style->keys;
    if ((keys | KEY_DSO) != (KEY_DSO | KEY_SYMBOL))
        put_rows(put_child(document, "rows", json_array()), report, keys, -1);
    return json_write_document(document, out, error);
}
