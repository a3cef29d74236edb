#include "live_internal.h"
#include "outputs.h"
#include "wall.h"

/* A clone that missed a change of state ends within this time. */
#define REPEAT_NS NS_PER_S

bool pausing_is_total(const struct live *live)
{
    for (size_t i = 0; i < live->plan.event_count; i++)
        if (!event_pauses_ongoing(&live->pauses[i]))
            return false;
    return true;
}

static void apply_states(struct live *live)
{
    for (size_t i = 0; i < live->plan.lane_count; i++)
        if (&live->plan.lanes[i] != live->plan.side_band)
            capture_apply_state(live->capture, &live->plan.lanes[i]);
}

void pausing_repeat(struct live *live)
{
    if (live->last_pause_change &&
        live->side_band.applied_until < live->last_pause_change + REPEAT_NS)
        apply_states(live);
}

/* Whether the lane serves the event; those of --wall serve the only one. */
static bool serves(const struct live *live, size_t lane, size_t event)
{
    return &live->plan.lanes[lane] != live->plan.side_band &&
           (event == ALL_EVENTS || event == lane || live->wall);
}

bool pausing_set(struct live *live, size_t event, bool paused)
{
    pthread_rwlock_wrlock(&live->map_lock);
    bool changed = false, was_total = pausing_is_total(live);
    /* A pause begins before the counters stop, and ends after they start. */
    uint64_t time = clock_now();
    for (size_t i = 0; i < live->plan.lane_count; i++)
        if (serves(live, i, event))
            live->plan.lanes[i].disabled = paused;
    apply_states(live);
    if (live->wall && was_total && !paused)
        wall_read_states(live->wall);
    if (!paused)
        time = clock_now();
    for (size_t i = 0; i < live->plan.event_count; i++)
        if (serves(live, i, event))
            changed |= event_pauses_set(&live->pauses[i], paused, time);
    live->last_pause_change = time;

    if (pausing_is_total(live) != was_total) {
        live->state = paused ? RUN_PAUSED : RUN_SAMPLING;
        outputs_set_paused(live->outputs, paused, time);
        if (live->wall)
            wall_set_counting(live->wall, !paused, time);
    }
    pthread_rwlock_unlock(&live->map_lock);
    engine_notify(&live->engine, NOTIFY_STATE);
    return changed;
}

void pausing_end(struct live *live)
{
    pthread_rwlock_wrlock(&live->map_lock);
    live->end = MAX(clock_now(), live->origin + 1);
    for (size_t i = 0; i < live->plan.lane_count; i++)
        live->plan.lanes[i].disabled = serves(live, i, ALL_EVENTS);
    apply_states(live);
    live->last_pause_change = 0;
    if (live->wall)
        wall_set_counting(live->wall, false, live->end);
    pthread_rwlock_unlock(&live->map_lock);
}

/* The first words are the ones that scripts written for perf wait for. */
void pausing_report(struct live *live, size_t event, bool paused)
{
    const char *state = paused ? "disabled" : "enabled";
    if (event == ALL_EVENTS)
        engine_say(&live->engine, "Events %s: sampling %s", state, paused ? "paused" : "resumed");
    else
        engine_say(&live->engine, "Event %s %s", live->plan.events[event].name, state);
}

void pausing_begin_paused(struct live *live)
{
    for (size_t i = 0; i < live->plan.event_count; i++)
        event_pauses_set(&live->pauses[i], true, live->origin);
    live->state = RUN_PAUSED;
    outputs_set_paused(live->outputs, true, live->origin);
    pausing_report(live, ALL_EVENTS, true);
}
