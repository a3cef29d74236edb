/* The header and the table as plain text. */
#include "counts.h"
#include "exports.h"
#include "key_columns.h"

#include <symtop/clock.h>
#include <symtop/text.h>

#include <inttypes.h>
#include <string.h>

#define MAX_SERVICES 4
#define MAX_HEALTH_NOTES 3
#define HEALTH_NOTE_PERCENT 1.0

struct page {
    FILE *out;
    const struct report *report;
    const struct event_info *event;
    struct table table;
};

static void print_run(const struct page *page)
{
    const struct run_facts *facts = page->report->facts;
    const struct totals *totals = &page->table.totals;
    FILE *out = page->out;
    print_clean(out, "# ", facts->target, "");
    if (facts->threads.live && facts->state != RUN_RECORDED)
        fprintf(out, "   %" PRIu64 " thread%s", facts->threads.live,
                plural(facts->threads.live, "s"));
    else if (facts->threads.started || facts->threads.exited)
        fputs("   threads", out);
    if (facts->threads.started || facts->threads.exited)
        fprintf(out, " +%" PRIu64 " -%" PRIu64, facts->threads.started, facts->threads.exited);
    double cpu = totals_cpu_percent(totals, totals->states[STATE_RUNNING]);
    if (cpu >= 0)
        fprintf(out, "   CPU %.0f%%", cpu);
    print_clean(out, "   ", page->event->name, "");
    if (page->event->frequency)
        fprintf(out, " %" PRIu64 " Hz", page->event->frequency);
    else if (page->event->period > 1 && !page->event->has_fractions)
        fprintf(out, " every %" PRIu64, page->event->period);
    uint64_t from = run_elapsed(facts, totals->window.from);
    /* Folded stacks have no times. */
    if (facts->state != RUN_RECORDED || profile_length(page->report->profile) > BUCKET_NS)
        fprintf(out, "   %.1fs to %.1fs", clock_seconds(from),
                clock_seconds(from + totals->window.to - totals->window.from));
    if (facts->state == RUN_PAUSED)
        fputs("   PAUSED", out);
    if (*facts->ending)
        print_clean(out, "   ", facts->ending, "");
    fputc('\n', out);
}

static void print_runtimes(const struct page *page)
{
    const struct run_facts *facts = page->report->facts;
    for (size_t i = 0; i < facts->runtime_count; i++) {
        const struct runtime_facts *runtime = &facts->runtimes[i];
        if (page->report->query->frames == FRAMES_NATIVE || runtime->method == METHOD_EXACT)
            continue;
        print_clean(page->out, "# ", runtime->name, *runtime->version ? " " : "");
        print_clean(page->out, "", runtime->version,
                    runtime->method == METHOD_NONE ? ": native frames only\n"
                                                   : ": script frames are approximate\n");
    }
}

static void print_counts(const struct page *page)
{
    const struct run_facts *facts = page->report->facts;
    const struct totals *totals = &page->table.totals;
    FILE *out = page->out;
    uint64_t count = amount_count(totals->all, page->event),
             selected = amount_count(totals->zoomed, page->event);
    fprintf(out, "# %" PRIu64 " sample%s   lost %" PRIu64, count, plural(count, "s"), totals->lost);
    if (!amount_is_zero(totals->all)) {
        if (facts->has_stacks)
            fprintf(out, "   whole stacks %.1f%%", amount_percent(totals->whole, totals->all));
        fprintf(out, "   named %.1f%%", 100 - amount_percent(totals->unnamed, totals->all));
    }
    if (!amount_is_zero(totals->evicted))
        fprintf(out, "   callers given up %.1f%%", amount_percent(totals->evicted, totals->all));
    if (facts->throttles)
        fprintf(out, "   throttled %" PRIu64, facts->throttles);
    if (facts->unsampled_ns && facts->counted_ns)
        fprintf(out, "   unsampled %.1f%%",
                100.0 * (double)facts->unsampled_ns / (double)facts->counted_ns);
    fputc('\n', out);
    char *source = source_describe(page->report, totals->window);
    if (*source)
        print_clean(out, "# ", source, "\n");
    free(source);
    if (page->event->wall)
        fprintf(out, "# running %.2fs   runnable %.2fs   blocked %.2fs\n",
                clock_seconds(totals->states[STATE_RUNNING].weight),
                clock_seconds(totals->states[STATE_RUNNABLE].weight),
                clock_seconds(totals->states[STATE_BLOCKED].weight));
    if (page->report->query->hide_idle)
        fprintf(out, "# hidden as idle: %.1f%%\n", amount_percent(totals->idle, totals->all));
    print_runtimes(page);
    if (totals->zoomed.weight != totals->all.weight)
        fprintf(out, "# percentages are of the %" PRIu64 " sample%s selected\n", selected,
                plural(selected, "s"));
    const char *filter = page->report->query->filter;
    if (filter && *filter)
        print_clean(out, "# filter: ", filter, "\n");
}

/* Only where there are several, or the one is not what the user named. */
static void print_services(const struct page *page)
{
    struct table table;
    query_table(page->report->profile, page->report->query, KEY_CGROUP, &table);
    size_t known = 0, shown = MIN(table.rows.count, MAX_SERVICES);
    vec_each (row, &table.rows)
        known += strcmp(row->facts.cgroup, UNKNOWN_FACT) != 0;
    for (size_t i = 0; i < shown && known > !page->report->facts->is_stored; i++) {
        const struct row *row = &table.rows.items[i];
        print_clean(page->out, i ? ", " : "# services: ", row->facts.service, "");
        fprintf(page->out, " %.1f%%%s", amount_percent(row->self, table.totals.zoomed),
                i + 1 < shown              ? ""
                : shown < table.rows.count ? ", and more\n"
                                           : "\n");
    }
    table_free(&table);
}

static void print_health(const struct page *page)
{
    const struct totals *totals = &page->table.totals;
    if (totals->loading || (amount_percent(totals->truncated, totals->all) < HEALTH_NOTE_PERCENT &&
                            amount_percent(totals->unnamed, totals->all) < HEALTH_NOTE_PERCENT))
        return;
    struct health health;
    query_health(page->report->profile, page->report->query, page->report->facts, &health);
    for (size_t i = 0; i < MIN(health.causes.count, MAX_HEALTH_NOTES); i++) {
        const struct health_row *row = &health.causes.items[i];
        double percent = amount_percent(row->amount, health.totals.all);
        if (percent < HEALTH_NOTE_PERCENT)
            break;
        fprintf(page->out, "# %.1f%% %s", percent, row->cut ? "truncated" : "unnamed");
        if (*row->object_name)
            print_clean(page->out, " in ", row->object_name, "");
        if (row->other_objects)
            fprintf(page->out, " and %zu more", row->other_objects);
        if (row->advice.cause && *row->advice.cause)
            print_clean(page->out, ": ", row->advice.cause, "");
        if (row->advice.remedy && *row->advice.remedy)
            print_clean(page->out, "; ", row->advice.remedy, "");
        fputc('\n', page->out);
    }
    health_free(&health);
}

static void print_figures(const struct page *page, const struct row *row)
{
    const struct table_style *style = page->report->style;
    const struct totals *totals = &page->table.totals;
    double self = amount_percent(row->self, totals->zoomed);
    fprintf(page->out, " %7.2f", self);
    if (!style->hide_total)
        fprintf(page->out, " %7.2f", amount_percent(row->total, totals->zoomed));
    if (page->report->query->has_baseline)
        fprintf(page->out, " %+7.2f",
                self - amount_percent(row->baseline_self, totals->baseline_zoomed));
    if (style->show_samples)
        fprintf(page->out, " %9" PRIu64, amount_count(row->self, page->event));
}

static void drop_unwanted_rows(struct table *table, const struct table_style *style)
{
    size_t kept = 0;
    vec_each (row, &table->rows) {
        struct amount amount = style->hide_total ? row->self : row->total;
        bool is_empty = amount_is_zero(amount) && amount_is_zero(row->baseline_self);
        if (!is_empty && amount_percent(amount, table->totals.zoomed) >= style->percent_limit &&
            (!style->max_rows || kept < style->max_rows))
            table->rows.items[kept++] = *row;
    }
    table->rows.count = kept;
}

static void print_table(const struct page *page, unsigned keys)
{
    const struct table_style *style = page->report->style;
    struct key_columns columns = key_columns_fit(&page->table, keys);
    fprintf(page->out, "#  SELF%%%s%s%s", style->hide_total ? "" : "  TOTAL%",
            page->report->query->has_baseline ? "  CHANGE" : "",
            style->show_samples ? "   SAMPLES" : "");
    key_columns_print(&columns, NULL, page->out);
    vec_each (row, &page->table.rows) {
        print_figures(page, row);
        key_columns_print(&columns, row, page->out);
    }
}

static int write_text(const struct report *report, FILE *out, struct error *error)
{
    (void)error;
    struct page page = {
        .out = out,
        .report = report,
        .event = profile_event(report->profile, report->query->event),
    };
    unsigned keys = report->style->keys ? report->style->keys : KEY_DSO | KEY_SYMBOL;
    query_table(report->profile, report->query, keys, &page.table);
    drop_unwanted_rows(&page.table, report->style);
    print_run(&page);
    print_counts(&page);
    print_services(&page);
    print_health(&page);
    print_table(&page, keys);
    table_free(&page.table);
    return 0;
}

const struct format format_text = {
    .name = "text", .endings = {".txt"}, .write = write_text, .write_diff = diff_text_write};
