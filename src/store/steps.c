#include "steps.h"

/* Shorter ones are rounding. */
#define LEAST_GAP_NS (2 * BUCKET_NS)

static uint64_t key_of(const struct bucket_totals *totals)
{
    return ((uint64_t)totals->file << 32 | totals->bucket) * MAX_EVENTS + totals->event;
}

static int compare_starts(const void *left, const void *right)
{
    return ORDER(((const struct bucket_totals *)left)->span.from,
                 ((const struct bucket_totals *)right)->span.from);
}

static int compare_places(const void *left, const void *right)
{
    return ORDER(key_of(&((const struct chosen_totals *)left)->totals),
                 key_of(&((const struct chosen_totals *)right)->totals));
}

/* Each once, and in `sides` with a bit for each span that selects it. */
static struct totals_list select_all(const struct store_index *index,
                                     const struct store_request *request, struct map *sides)
{
    struct totals_list all = {0}, selected = {0};
    for (unsigned side = 0; side < COUNT_OF(request->spans); side++) {
        selected.count = 0;
        index_select(index, request->spans[side], request->file, &selected);
        vec_each (totals, &selected) {
            uint64_t known = map_get(sides, key_of(totals));
            map_put(sides, key_of(totals), known | 1U << side);
            if (!known)
                vec_push(&all, *totals);
        }
    }
    vec_free(&selected);
    vec_sort(&all, compare_starts);
    return all;
}

struct load_plan load_plan_make(const struct store_index *index,
                                const struct store_request *request)
{
    struct load_plan plan = {0};
    struct map sides = {0};
    struct totals_list all = select_all(index, request, &sides);
    uint64_t last_sides = 0;
    vec_each (totals, &all) {
        uint64_t its_sides = map_get(&sides, key_of(totals));
        struct time_span whole = request->spans[its_sides & 1 ? 0 : 1], span = totals->span;
        uint64_t width =
            request->steps ? (MIN(whole.to, index->end) - whole.from) / request->steps : 0;
        struct time_span *step =
            plan.steps.count ? &plan.steps.items[plan.steps.count - 1].span : NULL;
        /* Buckets overlap where the clock was set back. */
        bool joins = step && (span.from < step->to ||
                              (its_sides == last_sides && span.from < step->to + LEAST_GAP_NS &&
                               span.to - step->from <= width + LEAST_GAP_NS));
        if (joins)
            step->to = MAX(step->to, span.to);
        else
            vec_push(&plan.steps, (struct load_step){.span = span});
        vec_push(&plan.chosen, (struct chosen_totals){*totals, plan.steps.count - 1});
        last_sides = its_sides;
    }
    vec_sort(&plan.chosen, compare_places);
    vec_free(&all);
    map_free(&sides);
    return plan;
}

static void send_step(const struct load_step *step, size_t event_count, uint64_t realtime_offset,
                      const struct recording_sink *sink)
{
    uint64_t start = step->span.from - realtime_offset, length = step->span.to - step->span.from;
    sink->set_paused(sink->context, false, start);
    for (size_t event = 0; event < event_count; event++)
        sink->set_event_paused(sink->context, event, !step->sampled_ns[event], start);
    /* Where within the step an event was paused is not kept, so it is at the end. */
    for (uint64_t done = 0, next = 0; done < length; done = next) {
        next = length;
        for (size_t event = 0; event < event_count; event++)
            next = step->sampled_ns[event] > done ? MIN(next, step->sampled_ns[event]) : next;
        for (size_t event = 0; event < event_count && next < length; event++)
            if (step->sampled_ns[event] == next)
                sink->set_event_paused(sink->context, event, true, start + next);
    }
    sink->set_paused(sink->context, true, start + length);
}

void load_plan_send_pauses(const struct load_plan *plan, size_t event_count,
                           uint64_t realtime_offset, const struct recording_sink *sink)
{
    vec_each (step, &plan->steps)
        send_step(step, event_count, realtime_offset, sink);
}

void load_plan_free(struct load_plan *plan)
{
    vec_free(&plan->steps);
    vec_free(&plan->chosen);
}
