/* When one event was paused. Disabling counters races with clone, so samples are judged by their
 * time, not by whether they arrive. A zeroed log has no pauses. */
#ifndef LIVE_THREADS_EVENT_PAUSES_H
#define LIVE_THREADS_EVENT_PAUSES_H

#include <symtop/vec.h>

#include <stdbool.h>
#include <stdint.h>

struct pause {
    uint64_t from, to; /* `to` is TIME_NEVER while it lasts */
};

struct event_pauses {
    VEC(struct pause) pauses;
};

bool event_pauses_ongoing(const struct event_pauses *log);
/* Returns whether that is a change. */
bool event_pauses_set(struct event_pauses *log, bool paused, uint64_t time);
bool event_pauses_cover(const struct event_pauses *log, uint64_t time);
/* Forgets the pauses that ended before `time`. */
void event_pauses_prune(struct event_pauses *log, uint64_t time);

#endif
