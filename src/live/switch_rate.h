/* How often the target's busy threads switch. A counter on a thread is stopped and started at each
 * switch, which can cost the target more than all its samples. */
#ifndef LIVE_SWITCH_RATE_H
#define LIVE_SWITCH_RATE_H

#include <stddef.h>
#include <stdint.h>

#define WATCHED_THREADS 8

/* Zeroed at first. */
struct switch_rate {
    struct watched_thread {
        int32_t tid;
        uint64_t running_ns, switches;
    } threads[WATCHED_THREADS];
    size_t next;
};

/* Takes a thread that was sampled lately, or 0. Returns the switches for each second of CPU time
 * of the last few such threads since the last call, or 0 where they hardly ran. */
uint64_t switch_rate_update(struct switch_rate *rate, int32_t sampled_tid);

#endif
