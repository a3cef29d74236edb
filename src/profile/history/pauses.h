/* When sampling was paused, as a running sum. A zeroed log has no pauses. */
#ifndef PROFILE_HISTORY_PAUSES_H
#define PROFILE_HISTORY_PAUSES_H

#include <symtop/query.h>

struct pause_point {
    uint64_t time, paused_ns;
};

struct pause_log {
    VEC(struct pause_point) points; /* the sum grows evenly between them */
    bool paused;
};

/* An event's log holds the run's pauses too. Zeroed, there are none. */
struct run_pauses {
    size_t event_count;
    struct pause_log run, events[MAX_EVENTS];
    bool disabled[MAX_EVENTS];
};

/* `event` may be ALL_EVENTS, for the whole run, here and below. */
void run_pauses_set(struct run_pauses *pauses, size_t event, bool paused, uint64_t time);
const struct pause_log *run_pauses_of(const struct run_pauses *pauses, size_t event);
/* Forgets the detail inside buckets. The sums at their borders stay exact. */
void run_pauses_thin(struct run_pauses *pauses, uint64_t now_tick, uint64_t age_ratio);
uint64_t run_pauses_memory(const struct run_pauses *pauses);
void run_pauses_free(struct run_pauses *pauses);

uint64_t pause_log_sampled_ns(const struct pause_log *log, struct window window);
/* The intervals, to be freed. Those that were thinned keep their length, but not their place. */
size_t pause_log_list(const struct pause_log *log, struct window **pauses);

/* value * part / whole, without overflow. */
static inline uint64_t scale(uint64_t value, uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)((unsigned __int128)value * part / whole) : 0;
}

#endif
