/* Gives the threads of several parts serials of one series. A thread that goes on from an earlier
 * part, as from one dump to the next, keeps its serial. Zeroed, it is ready for the first part. */
#ifndef REPLAY_THREAD_SERIALS_H
#define REPLAY_THREAD_SERIALS_H

#include <symtop/batch.h>

struct serial_series {
    uint32_t base, last;
    struct map continued; /* the part's serials that stand for earlier ones */
};

struct thread_serials {
    struct serial_series threads, processes;
    struct map living;              /* a hash of a thread's identity to its two serials */
    struct map ended, ended_before; /* likewise, with its end: in this part and the last */
};

void thread_serials_next_part(struct thread_serials *serials);
/* Renumbers the updates in place. `host` is a hash of the part's. */
void thread_serials_update(struct thread_serials *serials, uint64_t host,
                           struct thread_update *updates, size_t count);
void thread_serials_free(struct thread_serials *serials);

static inline uint32_t serial_series_find(struct serial_series *series, uint32_t serial)
{
    uint32_t found = (uint32_t)map_get(&series->continued, serial);
    if (found || !serial)
        return found;
    series->last = MAX(series->last, series->base + serial);
    return series->base + serial;
}

#endif
