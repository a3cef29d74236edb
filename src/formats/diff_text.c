/* A comparison as plain text. It lists only what changed beyond the noise of sampling. */
#include "counts.h"
#include "exports.h"
#include "key_columns.h"

#include <symtop/comparison.h>

#include <inttypes.h>

static void print_side(const struct report *report, const char *label, struct window window,
                       FILE *out)
{
    struct query query = *report->query;
    query.window = window;
    query.has_baseline = false;
    struct report side = *report;
    side.query = &query;
    struct table table;
    query_table(report->profile, &query, KEY_CPU, &table);
    char *source = source_describe(report, window), *counts = counts_describe(&side, &table.totals);
    print_clean(out, label, source_of(report, window).target, *source ? "   " : "");
    print_clean(out, "", source, "\n");
    print_clean(out, "#         ", counts, "\n");
    free(source);
    free(counts);
    table_free(&table);
}

static void print_change(struct change change, FILE *out)
{
    if (change_is_significant(change))
        fprintf(out, " %+8.2f", change.points);
    else
        fprintf(out, " %8s", "~");
}

static void print_row(const struct report *report, const struct comparison *comparison,
                      const struct row *row, FILE *out)
{
    struct change self = comparison_change(comparison, row->baseline_self.weight, row->self.weight);
    double before = 100 * (double)row->baseline_self.weight / MAX(comparison->before.weight, 1);
    print_change(self, out);
    fprintf(out, " %+8.2f %+8.2f %8.2f %8.2f", self.low, self.high, before,
            MAX(before + self.points, 0));
    if (!report->style->hide_total)
        print_change(comparison_change(comparison, row->baseline_total.weight, row->total.weight),
                     out);
    if (report->style->show_samples) {
        const struct event_info *event = profile_event(report->profile, report->query->event);
        fprintf(out, " %9" PRIu64 " %9" PRIu64, amount_count(row->baseline_self, event),
                amount_count(row->self, event));
    }
}

/* Returns how many the style leaves out. */
static size_t keep_wanted_rows(struct table *table, size_t changed,
                               const struct comparison *comparison, const struct table_style *style)
{
    table->rows.count = changed;
    size_t kept = 0;
    vec_each (row, &table->rows) {
        struct change self =
            comparison_change(comparison, row->baseline_self.weight, row->self.weight);
        double share = MAX(amount_percent(row->total, table->totals.zoomed),
                           amount_percent(row->baseline_total, table->totals.baseline_zoomed));
        if ((change_is_significant(self) || !style->hide_total) && share >= style->percent_limit &&
            (!style->max_rows || kept < style->max_rows))
            table->rows.items[kept++] = *row;
    }
    table->rows.count = kept;
    return changed - kept;
}

static void print_rows(const struct report *report, const struct comparison *comparison,
                       const struct table *table, FILE *out)
{
    const struct table_style *style = report->style;
    struct key_columns columns = key_columns_fit(table, style->keys);
    fprintf(out, "#  CHANGE      LOW     HIGH  BEFORE%%   AFTER%%%s%s",
            style->hide_total ? "" : " IN TOTAL",
            style->show_samples ? "    BEFORE     AFTER" : "");
    key_columns_print(&columns, NULL, out);
    vec_each (row, &table->rows) {
        print_row(report, comparison, row, out);
        key_columns_print(&columns, row, out);
    }
}

int diff_text_write(const struct report *report, FILE *out, struct error *error)
{
    (void)error;
    const struct table_style *style = report->style;
    struct table table;
    query_table(report->profile, report->query, style->keys, &table);
    struct comparison comparison = comparison_of(
        &table.totals, profile_event(report->profile, report->query->event), style->by, false);
    struct verdict verdict = comparison_judge(&comparison, &table, report->fail_above);
    size_t rows = table.rows.count, changed = comparison_sort(&comparison, &table);
    size_t left_out = keep_wanted_rows(&table, changed, &comparison, style);

    print_side(report, "# before: ", report->query->baseline, out);
    print_side(report, "# after:  ", report->query->window, out);
    fprintf(out, "# self %s; with %d%% confidence, every true change lies from LOW to HIGH\n",
            style->by == COMPARE_BY_TIME ? "time, in percent of BEFORE's total"
                                         : "shares, in percent",
            CONFIDENCE_PERCENT);
    if (table.rows.count)
        print_rows(report, &comparison, &table, out);
    if (left_out)
        fprintf(out, "# changed, but left out by the options: %zu\n", left_out);
    if (changed)
        fprintf(out, "# rows within the noise of sampling, which are left out: %zu\n",
                rows - changed);
    else
        fputs("# nothing changed beyond the noise of sampling\n", out);
    if (verdict.needed_samples)
        fprintf(out, "# " TOO_FEW_SAMPLES "\n", verdict.needed_samples);
    table_free(&table);
    return 0;
}
