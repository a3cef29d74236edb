#include "pause_state.h"

#include <symtop/clock.h>

/* A clone that missed a change of state ends within this time. */
#define REAPPLY_NS NS_PER_S

struct pause_state {
    struct plan *plan;
    struct capture *capture;
    struct accounting *accounting;
    struct outputs *outputs;
    struct event_pauses logs[MAX_EVENTS], run_log; /* the latter: of every event at once */
    uint64_t origin, end, last_change;
};

struct pause_state *pause_state_new(struct plan *plan, struct capture *capture,
                                    struct accounting *accounting, struct outputs *outputs)
{
    struct pause_state *state = mem_zalloc(1, sizeof *state);
    *state = (struct pause_state){.plan = plan,
                                  .capture = capture,
                                  .accounting = accounting,
                                  .outputs = outputs,
                                  .end = TIME_NEVER};
    return state;
}

void pause_state_free(struct pause_state *state)
{
    if (!state)
        return;
    for (size_t i = 0; i < MAX_EVENTS; i++)
        vec_free(&state->logs[i].pauses);
    vec_free(&state->run_log.pauses);
    free(state);
}

bool pause_state_is_total(const struct pause_state *state)
{
    for (size_t i = 0; i < state->plan->event_count; i++)
        if (!event_pauses_ongoing(&state->logs[i]))
            return false;
    return true;
}

static void apply_to_counters(struct pause_state *state)
{
    struct plan *plan = state->plan;
    for (size_t i = 0; i < plan->set_count; i++)
        if (&plan->sets[i] != plan->side_band)
            capture_apply_state(state->capture, &plan->sets[i]);
}

void pause_state_note_new_counters(struct pause_state *state, uint64_t time)
{
    state->last_change = time;
}

void pause_state_reapply(struct pause_state *state, uint64_t time)
{
    if (state->last_change && time < state->last_change + REAPPLY_NS)
        apply_to_counters(state);
}

/* The ring sets of --wall come after the events', and serve the only event. */
static bool serves(const struct plan *plan, size_t set, size_t event)
{
    return &plan->sets[set] != plan->side_band &&
           (event == ALL_EVENTS || event == set || set >= plan->event_count);
}

static void set_counters(struct pause_state *state, size_t event, bool paused)
{
    for (size_t i = 0; i < state->plan->set_count; i++)
        if (serves(state->plan, i, event))
            state->plan->sets[i].disabled = paused;
    apply_to_counters(state);
}

static bool log_change(struct pause_state *state, size_t event, bool paused, uint64_t time)
{
    bool changed = false;
    for (size_t i = 0; i < state->plan->event_count; i++) {
        if (!serves(state->plan, i, event) || !event_pauses_set(&state->logs[i], paused, time))
            continue;
        changed = true;
        if (state->plan->event_count > 1)
            outputs_set_paused(state->outputs, i, paused, time);
    }
    if (event_pauses_set(&state->run_log, pause_state_is_total(state), time)) {
        outputs_set_paused(state->outputs, ALL_EVENTS, paused, time);
        state->accounting->set_counting(state->accounting, !paused, time);
    }
    return changed;
}

void pause_state_begin(struct pause_state *state, uint64_t origin, bool paused)
{
    state->origin = origin;
    if (paused)
        log_change(state, ALL_EVENTS, true, origin);
    else
        state->accounting->set_counting(state->accounting, true, origin);
}

bool pause_state_set(struct pause_state *state, size_t event, bool paused)
{
    /* A pause begins before the counters stop, and ends after they start. */
    uint64_t before = clock_now();
    set_counters(state, event, paused);
    if (!paused && pause_state_is_total(state))
        state->accounting->read_states(state->accounting);
    state->last_change = paused ? before : clock_now();
    return log_change(state, event, paused, state->last_change);
}

void pause_state_end(struct pause_state *state)
{
    state->end = MAX(clock_now(), state->origin + 1);
    set_counters(state, ALL_EVENTS, true);
    state->last_change = 0;
    state->accounting->set_counting(state->accounting, false, state->end);
}

void pause_state_prune(struct pause_state *state, uint64_t time)
{
    for (size_t i = 0; i < state->plan->event_count; i++)
        event_pauses_prune(&state->logs[i], time);
    event_pauses_prune(&state->run_log, time);
}

bool pause_state_admits(const struct pause_state *state, size_t event, uint64_t time)
{
    return time <= state->end && !event_pauses_cover(&state->logs[event], time);
}

uint64_t pause_state_end_time(const struct pause_state *state)
{
    return state->end;
}

static void tell_log(const struct pause_state *state, size_t event, struct segment *segment,
                     uint64_t from)
{
    const struct event_pauses *log = event == ALL_EVENTS ? &state->run_log : &state->logs[event];
    vec_each (pause, &log->pauses) {
        if (pause->to <= from)
            continue;
        outputs_pause_segment(state->outputs, segment, event, true, MAX(pause->from, from));
        if (pause->to != TIME_NEVER)
            outputs_pause_segment(state->outputs, segment, event, false, pause->to);
    }
}

void pause_state_tell_segment(const struct pause_state *state, struct segment *segment,
                              uint64_t from)
{
    tell_log(state, ALL_EVENTS, segment, from);
    for (size_t i = 0; state->plan->event_count > 1 && i < state->plan->event_count; i++)
        tell_log(state, i, segment, from);
}
