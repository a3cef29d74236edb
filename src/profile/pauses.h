/* When sampling was paused, as a running sum. A zeroed log has no pauses. */
#ifndef PROFILE_PAUSES_H
#define PROFILE_PAUSES_H

#include <symtop/query.h>

struct pause_point {
    uint64_t time, paused_ns;
};

struct pause_log {
    VEC(struct pause_point) points; /* the sum grows evenly between them */
    bool paused;
};

void pause_log_set(struct pause_log *log, bool paused, uint64_t time);
uint64_t pause_log_sampled_ns(const struct pause_log *log, struct window window);
/* The intervals, to be freed. Those that were thinned keep their length, but not their place. */
size_t pause_log_list(const struct pause_log *log, struct window **pauses);
/* Forgets the detail inside buckets. The sums at their borders stay exact. */
void pause_log_thin(struct pause_log *log, uint64_t now_tick, uint64_t reach);

/* value * part / whole, without overflow. */
static inline uint64_t scale(uint64_t value, uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)((unsigned __int128)value * part / whole) : 0;
}

#endif
