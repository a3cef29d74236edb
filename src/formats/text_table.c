/* The header and the table as plain text. */
#include "exports.h"

#include <symtop/clock.h>
#include <symtop/text.h>

#include <inttypes.h>
#include <string.h>

#define MAX_COLUMN_WIDTH 48
#define MAX_HEALTH_NOTES 3
#define HEALTH_NOTE_PERCENT 1.0

struct page {
    FILE *out;
    const struct report *report;
    const struct event_info *event;
    struct table table;
};

static void print_clean(FILE *out, const char *before, const char *text, const char *after)
{
    char *clean = text_cleaned(text);
    fprintf(out, "%s%s%s", before, clean, after);
    free(clean);
}

static void print_run(const struct page *page)
{
    const struct run_facts *facts = page->report->facts;
    const struct totals *totals = &page->table.totals;
    FILE *out = page->out;
    print_clean(out, "# ", facts->target, "");
    if (facts->threads.live && facts->state != RUN_RECORDED)
        fprintf(out, "   %" PRIu64 " thread%s", facts->threads.live,
                facts->threads.live == 1 ? "" : "s");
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
    /* Folded stacks have no times. */
    if (facts->state != RUN_RECORDED || profile_length(page->report->profile) > BUCKET_NS)
        fprintf(out, "   %.1fs to %.1fs", clock_seconds(totals->window.from),
                clock_seconds(totals->window.to));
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
    fprintf(out, "# %" PRIu64 " samples   lost %" PRIu64, amount_count(totals->all, page->event),
            totals->lost);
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
    if (page->event->wall)
        fprintf(out, "# running %.2fs   runnable %.2fs   blocked %.2fs\n",
                clock_seconds(totals->states[STATE_RUNNING].weight),
                clock_seconds(totals->states[STATE_RUNNABLE].weight),
                clock_seconds(totals->states[STATE_BLOCKED].weight));
    if (page->report->query->hide_idle)
        fprintf(out, "# hidden as idle: %.1f%%\n", amount_percent(totals->idle, totals->all));
    print_runtimes(page);
    if (totals->zoomed.weight != totals->all.weight)
        fprintf(out, "# percentages are of the %" PRIu64 " samples selected\n",
                amount_count(totals->zoomed, page->event));
    const char *filter = page->report->query->filter;
    if (filter && *filter)
        print_clean(out, "# filter: ", filter, "\n");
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

/* The function comes last, where its name may be as long as it likes. */
static const struct {
    enum row_key key;
    const char *heading;
} key_columns[] = {
    {KEY_CPU, "CPU"},       {KEY_PID, "PID"},    {KEY_TID, "TID"},      {KEY_COMM, "THREAD"},
    {KEY_REASON, "REASON"}, {KEY_DSO, "OBJECT"}, {KEY_SRCLINE, "LINE"}, {KEY_SYMBOL, "FUNCTION"},
};

static char *number_text(int32_t number)
{
    return number < 0 ? mem_strdup("-") : mem_printf("%" PRId32, number);
}

static char *key_text(const struct row *row, enum row_key key)
{
    switch (key) {
    case KEY_CPU:
        return number_text((int32_t)row->cpu);
    case KEY_PID:
        return number_text(row->pid);
    case KEY_TID:
        return number_text(row->tid);
    case KEY_COMM:
        return text_cleaned(row->thread_name);
    case KEY_REASON:
        return mem_strdup(row_reason_name(row));
    case KEY_DSO:
        return text_cleaned(*row->module ? row->module : "-");
    case KEY_SRCLINE:
        if (row->file)
            return text_clean(mem_printf("%s:%" PRIu32, text_file_name(row->file), row->line));
        return text_clean(mem_printf("%s:?", row->function->short_name));
    default:
        return text_cleaned(row->function->name);
    }
}

/* Prints the headings for no row. */
static void print_keys(const struct page *page, const struct row *row, unsigned keys,
                       const int *widths)
{
    for (size_t i = 0; i < COUNT_OF(key_columns); i++) {
        if (!(keys & key_columns[i].key))
            continue;
        keys &= ~(unsigned)key_columns[i].key;
        char *text = row ? key_text(row, key_columns[i].key) : mem_strdup(key_columns[i].heading);
        int padding = keys ? MAX(widths[i] - (int)text_width(text), 0) : 0;
        fprintf(page->out, "  %s%*s", text, padding, "");
        free(text);
    }
    fputc('\n', page->out);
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
    /* A bare number tells little. */
    if (keys & (KEY_PID | KEY_TID))
        keys |= KEY_COMM;
    int widths[COUNT_OF(key_columns)];
    for (size_t i = 0; i < COUNT_OF(key_columns); i++) {
        size_t width = strlen(key_columns[i].heading);
        for (size_t at = 0; (keys & key_columns[i].key) && at < page->table.rows.count; at++) {
            char *text = key_text(&page->table.rows.items[at], key_columns[i].key);
            width = MAX(width, text_width(text));
            free(text);
        }
        widths[i] = (int)MIN(width, MAX_COLUMN_WIDTH);
    }
    fprintf(page->out, "#  SELF%%%s%s%s", style->hide_total ? "" : "  TOTAL%",
            page->report->query->has_baseline ? "  CHANGE" : "",
            style->show_samples ? "   SAMPLES" : "");
    print_keys(page, NULL, keys, widths);
    vec_each (row, &page->table.rows) {
        print_figures(page, row);
        print_keys(page, row, keys, widths);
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
    print_health(&page);
    print_table(&page, keys);
    table_free(&page.table);
    return 0;
}

const struct format format_text = {.name = "text", .endings = {".txt"}, .write = write_text};
