#include "trend.h"

#include <symtop/clock.h>

struct trend_bucket *trend_plan(const struct selection *selection)
{
    const struct pause_log *pauses = selection->pauses;
    struct bucket_span span = selection->span;
    struct trend_bucket *plan = mem_zalloc(span.end - span.first, sizeof *plan);
    uint64_t length = span.window.to - span.window.from;
    for (size_t part = 0, first = span.first; part < TREND_POINTS; part++) {
        struct window window = {span.window.from + scale(length, part, TREND_POINTS),
                                span.window.from + scale(length, part + 1, TREND_POINTS)};
        double seconds = clock_seconds(pause_log_sampled_ns(pauses, window));
        for (size_t i = first; i < span.end && seconds > 0; i++) {
            struct window whole = bucket_window(&selection->history->buckets.all.items[i]);
            whole.to = MIN(whole.to, span.window.to);
            if (whole.from >= window.to)
                break;
            first = i;
            uint64_t shared = pause_log_sampled_ns(pauses, window_overlap(whole, window));
            if (!shared)
                continue;
            struct trend_bucket *bucket = &plan[i - span.first];
            if (!bucket->end)
                bucket->first = part;
            bucket->end = part + 1;
            bucket->rates[part] =
                (double)shared / (double)pause_log_sampled_ns(pauses, whole) / seconds;
        }
    }
    return plan;
}

void trend_round(uint64_t rounded[TREND_POINTS], const double trend[TREND_POINTS])
{
    for (size_t i = 0; i < TREND_POINTS; i++)
        rounded[i] = (uint64_t)MIN(trend[i] + 0.5, (double)INT64_MAX);
}
