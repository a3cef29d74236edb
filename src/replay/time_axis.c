#include "time_axis.h"

#include <symtop/clock.h>
#include <symtop/query.h>

#include <errno.h>

/* Dumps of one run may overlap by a bucket. */
#define NOTABLE_OVERLAP_NS (2 * BUCKET_NS)
#define LONGEST_AXIS (UINT64_MAX / 8)

static uint64_t length_of(struct time_span span)
{
    return span.to - span.from;
}

static int compare_places(const void *left, const void *right)
{
    return ORDER((*(struct part *const *)left)->place, (*(struct part *const *)right)->place);
}

struct side_parts {
    struct part **items;
    size_t count, capacity;
};

/* For now, a part's place is its time of day, or follows the last. Returns what they cover. */
static struct coverage line_up(struct side_parts *parts, struct axis_side *side)
{
    struct coverage data = {{UINT64_MAX, 0}, true};
    for (int timed = 1; timed >= 0; timed--) {
        vec_each (item, parts) {
            struct part *part = *item;
            if ((part->realtime_offset != 0) != timed)
                continue;
            part->place = timed ? part->span.from + part->realtime_offset : data.span.to;
            data.span.from = MIN(data.span.from, part->place);
            data.span.to =
                MAX(data.span.to, MIN(part->place + length_of(part->span), UINT64_MAX / 2));
            data.has_time_of_day &= timed;
            side->untimed += !timed && length_of(part->span) > 1;
        }
    }
    vec_sort(parts, compare_places);
    return data;
}

static void find_overlaps(const struct side_parts *parts, struct axis_side *side)
{
    struct map ends = {0};
    vec_each (item, parts) {
        const struct part *part = *item;
        uint64_t key = hash_mix(part->run) + part->events[0].config, end = map_get(&ends, key);
        side->has_overlaps |= end > part->place + NOTABLE_OVERLAP_NS;
        map_put(&ends, key, MAX(end, part->place + length_of(part->span)));
    }
    map_free(&ends);
}

/* Afterwards, places count from the start of the slice. */
static bool cut(struct part *part, struct time_span slice, bool is_sliced)
{
    uint64_t end = part->place + length_of(part->span);
    uint64_t from = MAX(part->place, slice.from), to = MIN(end, slice.to);
    part->anchor = part->span.from + (from - part->place);
    /* A sample may be stamped a moment outside its recording. */
    part->kept = (struct time_span){from > part->place ? part->anchor : 0,
                                    to < end ? part->anchor + (to - from) : UINT64_MAX};
    if (is_sliced && from >= to)
        part->kept = (struct time_span){0, 0};
    part->place = from - slice.from;
    return part_is_kept(part);
}

/* The side's span starts at 0, and its offset is the time of day there. */
static int cut_side(struct side_parts *parts, const struct slice *slice, struct axis_side *side,
                    struct error *error)
{
    struct coverage data = line_up(parts, side);
    struct time_span span = data.span;
    find_overlaps(parts, side);
    if (slice_is_set(slice) && length_of(span) <= parts->count)
        return error_set(error, ERANGE, "the input has no times, so it cannot be cut by time");
    if (slice_is_set(slice) &&
        slice_resolve(slice, data, clock_read(CLOCK_REALTIME), &span, error) < 0)
        return -ERANGE;
    bool keeps_any = false;
    vec_each (part, parts)
        keeps_any |= cut(*part, span, slice_is_set(slice));
    side->span.to = MIN(length_of(span), LONGEST_AXIS);
    side->skipped_ns = span.from - data.span.from;
    side->realtime_offset = data.has_time_of_day ? span.from : 0;
    return keeps_any ? 0 : slice_refuse_empty(span, data, error);
}

static void move_side(struct side_parts *parts, struct axis_side *side, uint64_t start)
{
    vec_each (part, parts)
        (*part)->place += start;
    side->span = (struct time_span){start, start + side->span.to};
    if (side->realtime_offset)
        side->realtime_offset -= start;
}

/* Buckets widen with age, by doubling and to a seventh of it at most. None may span both sides. */
static uint64_t second_side_start(uint64_t first_length, uint64_t second_length)
{
    uint64_t width = NS_PER_S;
    while (width < (first_length + second_length) / 8)
        width *= 2;
    return (first_length / width + 1) * width;
}

static uint64_t first_anchor(const struct side_parts *parts)
{
    vec_each (part, parts)
        if (part_is_kept(*part))
            return MIN((*part)->anchor, LONGEST_AXIS);
    return 0;
}

int time_axis_arrange(struct time_axis *axis, struct part_list *parts, const struct slice *baseline,
                      const struct slice *slice, struct error *error)
{
    struct side_parts before = {0}, after = {0};
    vec_each (part, parts) {
        struct side_parts *side = part->is_baseline ? &before : &after;
        vec_push(side, part);
    }
    int result = baseline ? cut_side(&before, baseline, &axis->before, error) : 0;
    if (result == 0)
        result = cut_side(&after, slice, &axis->after, error);
    uint64_t gap = baseline ? second_side_start(axis->before.span.to, axis->after.span.to) : 0;
    axis->origin = first_anchor(baseline ? &before : &after);
    move_side(&before, &axis->before, axis->origin);
    move_side(&after, &axis->after, axis->origin + gap);
    vec_free(&before);
    vec_free(&after);
    return result;
}

void time_axis_append(struct time_axis *axis, struct part *part, uint64_t end)
{
    struct axis_side *side = &axis->after;
    part->kept = (struct time_span){0, UINT64_MAX};
    part->anchor = part->place = part->span.from;
    if (!end) {
        axis->origin = side->span.from = part->place;
        side->realtime_offset = part->realtime_offset;
        return;
    }
    uint64_t delay = part->anchor + part->realtime_offset - side->realtime_offset - end;
    bool is_in_order =
        part->realtime_offset && side->realtime_offset && delay + NOTABLE_OVERLAP_NS < LONGEST_AXIS;
    part->place = is_in_order ? end + delay : end;
    if (!is_in_order) {
        side->untimed++;
        side->realtime_offset = 0;
    }
}

/* A part begins or ceases to sample an event. */
struct sampling_change {
    uint64_t time;
    size_t event;
    int step;
};

struct change_list {
    struct sampling_change *items;
    size_t count, capacity;
};

static void list_changes(const struct part *part, size_t event, struct change_list *changes)
{
    uint64_t time = part->anchor, end = MAX(MIN(part->span.to, part->kept.to), time);
    bool run_paused = false, event_paused = false, samples = true;
    size_t shown = part->shown_as[event];
    vec_push(changes, (struct sampling_change){part->place, shown, 1});
    vec_each (pause, &part->pauses) {
        if (pause->event != ALL_EVENTS && pause->event != event)
            continue;
        *(pause->event == event ? &event_paused : &run_paused) = pause->paused;
        time = MIN(MAX(time, pause->time), end);
        if (samples == (run_paused || event_paused)) {
            samples = !samples;
            vec_push(changes,
                     (struct sampling_change){part_time(part, time), shown, samples ? 1 : -1});
        }
    }
    if (samples)
        vec_push(changes, (struct sampling_change){part_time(part, end), shown, -1});
}

static int compare_changes(const void *left, const void *right)
{
    return ORDER(((const struct sampling_change *)left)->time,
                 ((const struct sampling_change *)right)->time);
}

static int compare_pauses(const void *left, const void *right)
{
    const struct part_pause *a = left, *b = right;
    /* Of two at one instant, a pause ends before the next begins. */
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->paused, b->paused);
}

void time_axis_set_pauses(const struct time_axis *axis, const struct part_list *parts,
                          struct profile *profile)
{
    struct change_list changes = {0};
    vec_each (part, parts) {
        vec_sort(&part->pauses, compare_pauses);
        for (size_t event = 0; event < part->event_count && part_is_kept(part); event++)
            if (part->shown_as[event] != EVENT_LEFT_OUT)
                list_changes(part, event, &changes);
    }
    vec_push(&changes, (struct sampling_change){axis->origin, 0, 0});
    vec_sort(&changes, compare_changes);
    int samplers[MAX_EVENTS] = {0}, all = 0;
    vec_each (change, &changes) {
        samplers[change->event] += change->step;
        all += change->step;
        /* A file that is still being written goes on past the end that the survey saw. */
        if (change == changes.items + changes.count - 1 || change[1].time == change->time)
            continue;
        profile_set_paused(profile, !all, change->time);
        for (size_t event = 0; event < profile_event_count(profile); event++)
            profile_set_event_paused(profile, event, !samplers[event], change->time);
    }
    vec_free(&changes);
}
