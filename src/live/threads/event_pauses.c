#include "event_pauses.h"

#include <symtop/clock.h>
#include <symtop/search.h>

#include <string.h>

bool event_pauses_ongoing(const struct event_pauses *log)
{
    return log->pauses.count && log->pauses.items[log->pauses.count - 1].to == TIME_NEVER;
}

bool event_pauses_set(struct event_pauses *log, bool paused, uint64_t time)
{
    if (paused == event_pauses_ongoing(log))
        return false;
    if (paused)
        vec_push(&log->pauses, (struct pause){time, TIME_NEVER});
    else
        log->pauses.items[log->pauses.count - 1].to = time;
    return true;
}

static uint64_t end_at(const void *pauses, size_t index)
{
    return ((const struct pause *)pauses)[index].to;
}

/* The number of pauses that ended by `time`. */
static size_t ended_by(const struct event_pauses *log, uint64_t time)
{
    return search_up_to(time, log->pauses.items, log->pauses.count, end_at);
}

bool event_pauses_cover(const struct event_pauses *log, uint64_t time)
{
    size_t next = ended_by(log, time);
    return next < log->pauses.count && log->pauses.items[next].from <= time;
}

void event_pauses_prune(struct event_pauses *log, uint64_t time)
{
    size_t old = ended_by(log, time);
    if (!old)
        return;
    log->pauses.count -= old;
    memmove(log->pauses.items, log->pauses.items + old, log->pauses.count * sizeof(struct pause));
}
