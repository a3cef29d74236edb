#include "pauses.h"

#include <symtop/search.h>

#include "buckets.h"

static uint64_t time_at(const void *points, size_t index)
{
    return ((const struct pause_point *)points)[index].time;
}

static uint64_t paused_before(const struct pause_log *log, uint64_t time)
{
    size_t low = search_up_to(time, log->points.items, log->points.count, time_at);
    if (!low)
        return 0;
    struct pause_point last = log->points.items[low - 1];
    if (low == log->points.count)
        return last.paused_ns + (log->paused ? time - last.time : 0);
    struct pause_point next = log->points.items[low];
    return last.paused_ns +
           scale(next.paused_ns - last.paused_ns, time - last.time, next.time - last.time);
}

static void pause_log_set(struct pause_log *log, bool paused, uint64_t time)
{
    if (paused == log->paused)
        return;
    if (log->points.count)
        time = MAX(time, log->points.items[log->points.count - 1].time);
    struct pause_point point = {time, paused_before(log, time)};
    vec_push(&log->points, point);
    log->paused = paused;
}

uint64_t pause_log_sampled_ns(const struct pause_log *log, struct window window)
{
    if (window.to <= window.from)
        return 0;
    uint64_t paused = paused_before(log, window.to) - paused_before(log, window.from);
    return window.to - window.from - paused;
}

size_t pause_log_list(const struct pause_log *log, struct window **pauses)
{
    size_t count = 0;
    *pauses = mem_zalloc(log->points.count, sizeof **pauses);
    for (size_t i = 0; i < log->points.count; i++) {
        const struct pause_point *point = &log->points.items[i];
        uint64_t end = log->paused ? UINT64_MAX : point->time;
        if (i + 1 < log->points.count)
            end = point->time + point[1].paused_ns - point->paused_ns;
        if (end > point->time)
            (*pauses)[count++] = (struct window){point->time, end};
    }
    return count;
}

static void pause_log_thin(struct pause_log *log, uint64_t now_tick, uint64_t age_ratio)
{
    struct pause_point *points = log->points.items;
    size_t kept = 0;
    for (size_t i = 0; i < log->points.count; i++) {
        uint64_t width =
            BUCKET_NS * bucket_ticks_due(points[i].time / BUCKET_NS, now_tick, age_ratio);
        bool inner = kept && i + 1 < log->points.count &&
                     points[kept - 1].time / width == points[i + 1].time / width;
        if (!inner)
            points[kept++] = points[i];
    }
    log->points.count = kept;
}

void run_pauses_set(struct run_pauses *pauses, size_t event, bool paused, uint64_t time)
{
    if (event == ALL_EVENTS)
        pause_log_set(&pauses->run, paused, time);
    else if (event < pauses->event_count)
        pauses->disabled[event] = paused;
    for (size_t i = 0; i < pauses->event_count; i++)
        pause_log_set(&pauses->events[i], pauses->run.paused || pauses->disabled[i], time);
}

const struct pause_log *run_pauses_of(const struct run_pauses *pauses, size_t event)
{
    return event < pauses->event_count ? &pauses->events[event] : &pauses->run;
}

void run_pauses_thin(struct run_pauses *pauses, uint64_t now_tick, uint64_t age_ratio)
{
    pause_log_thin(&pauses->run, now_tick, age_ratio);
    for (size_t i = 0; i < pauses->event_count; i++)
        pause_log_thin(&pauses->events[i], now_tick, age_ratio);
}

uint64_t run_pauses_memory(const struct run_pauses *pauses)
{
    size_t points = pauses->run.points.count;
    for (size_t i = 0; i < pauses->event_count; i++)
        points += pauses->events[i].points.count;
    return points * sizeof(struct pause_point);
}

void run_pauses_free(struct run_pauses *pauses)
{
    vec_free(&pauses->run.points);
    for (size_t i = 0; i < pauses->event_count; i++)
        vec_free(&pauses->events[i].points);
}
