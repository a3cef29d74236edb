#include "counts.h"

#include <symtop/clock.h>
#include <symtop/text.h>
#include <symtop/when.h>

#include <inttypes.h>

struct sample_source source_of(const struct report *report, struct window window)
{
    const struct run_facts *facts = report->facts;
    const struct baseline_facts *before = &facts->before;
    uint64_t time = run_time_of_day(facts, profile_origin(report->profile), window.from);
    return run_is_in_baseline(facts, window.from)
               ? (struct sample_source){before->target, before->host, before->command, time}
               : (struct sample_source){facts->target, facts->host, facts->command, time};
}

char *source_describe(const struct report *report, struct window window)
{
    struct sample_source source = source_of(report, window);
    char line[HOST_SIZE + COMMAND_SIZE + sizeof(struct time_text) + 16] = "";
    if (source.started_at)
        text_copy(line, sizeof line, time_in_full(source.started_at).text);
    if (*source.host)
        text_append(line, sizeof line, " on ", source.host);
    if (*source.command)
        text_append(line, sizeof line, ": ", source.command);
    return mem_strdup(line);
}

char *counts_describe(const struct report *report, const struct totals *totals)
{
    const struct event_info *event = profile_event(report->profile, report->query->event);
    uint64_t from = run_elapsed(report->facts, totals->window.from);
    return mem_printf("%" PRIu64 " of %" PRIu64 " %s samples%s, %.1fs to %.1fs; lost %" PRIu64
                      ", truncated %.1f%%, unnamed %.1f%%",
                      amount_count(totals->shown, event), amount_count(totals->all, event),
                      event->name, event->wall ? " with waiting time" : "", clock_seconds(from),
                      clock_seconds(from + totals->window.to - totals->window.from), totals->lost,
                      amount_percent(totals->truncated, totals->all),
                      amount_percent(totals->unnamed, totals->all));
}

/* Exact, since folded input has counts that no double can hold. `bias` decides the rounding. */
static uint64_t mean_periods(uint64_t weight, struct amount whole, uint64_t bias)
{
    return (uint64_t)(((unsigned __int128)weight * whole.samples + bias) / whole.weight);
}

uint64_t counts_next(struct count_series *series, struct amount next)
{
    struct amount whole = series->whole;
    uint64_t before = series->counted;
    amount_add(&series->sum, next);
    if (series->event->wall || !whole.weight) {
        series->counted = amount_count(series->sum, series->event);
    } else {
        /* A stack gets its nearest count for as long as the sum stays within one of the truth. */
        uint64_t nearest = before + mean_periods(next.weight, whole, whole.weight / 2);
        uint64_t least = mean_periods(series->sum.weight, whole, 0);
        uint64_t most = mean_periods(series->sum.weight, whole, whole.weight - 1);
        series->counted = MIN(MAX(nearest, least), most);
    }
    return series->counted - before;
}
