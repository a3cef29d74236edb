/* When each event is sampled: from the run's origin to its end, less its pauses. Keeps the counters
 * in step with that. The caller holds the thread map's lock, for writing to change anything.
 *
 * Enabling and disabling race with clone: a new thread can keep the old state and pass it on. So
 * samples are dropped by their time, against a log of pauses, and for a second after each change,
 * every round that sees a FORK repeats it. */
#ifndef LIVE_THREADS_PAUSE_STATE_H
#define LIVE_THREADS_PAUSE_STATE_H

#include "../accounting/accounting.h"
#include "../output/outputs.h"
#include "../plan.h"
#include "event_pauses.h"

struct pause_state;

struct pause_state *pause_state_new(struct plan *plan, struct capture *capture,
                                    struct accounting *accounting, struct outputs *outputs);
void pause_state_free(struct pause_state *state);

/* With `paused`, the counters were opened disabled. */
void pause_state_begin(struct pause_state *state, uint64_t origin, bool paused);
/* `event` may be ALL_EVENTS. Returns whether anything changed. */
bool pause_state_set(struct pause_state *state, size_t event, bool paused);
/* Stops sampling for good. */
void pause_state_end(struct pause_state *state);

/* Counters that were enabled at this time race with clone as a resume does. */
void pause_state_note_new_counters(struct pause_state *state, uint64_t time);
/* After a FORK that was read at `time`: a thread that is being cloned can miss a change. */
void pause_state_reapply(struct pause_state *state, uint64_t time);
/* Forgets the pauses that ended before `time`. */
void pause_state_prune(struct pause_state *state, uint64_t time);

/* Whether a sample of this time counts. */
bool pause_state_admits(const struct pause_state *state, size_t event, uint64_t time);
bool pause_state_is_total(const struct pause_state *state);
/* TIME_NEVER while sampling. */
uint64_t pause_state_end_time(const struct pause_state *state);
/* Tells a segment that begins at `from` of the pauses since then. */
void pause_state_tell_segment(const struct pause_state *state, struct segment *segment,
                              uint64_t from);

#endif
