#include "switch_rate.h"

#include <symtop/clock.h>
#include <symtop/small_file.h>

#include <stdbool.h>
#include <stdlib.h>

#define LEAST_RUNNING_NS (100 * NS_PER_MS)

/* The line holds the time on a CPU, the time waiting for one, and the number of turns on one. */
static struct watched_thread read_thread(int32_t tid)
{
    char text[96], *rest;
    if (tid <= 0 || small_file_read(text, sizeof text, "/proc/%d/schedstat", tid) < 0)
        return (struct watched_thread){0};
    struct watched_thread thread = {.tid = tid, .running_ns = strtoull(text, &rest, 10)};
    strtoull(rest, &rest, 10);
    thread.switches = strtoull(rest, NULL, 10);
    return thread;
}

uint64_t switch_rate_update(struct switch_rate *rate, int32_t sampled_tid)
{
    uint64_t running_ns = 0, switches = 0;
    bool is_watched = false;
    for (size_t i = 0; i < WATCHED_THREADS; i++) {
        struct watched_thread before = rate->threads[i], now = read_thread(before.tid);
        if (now.running_ns >= before.running_ns && now.switches >= before.switches) {
            running_ns += now.running_ns - before.running_ns;
            switches += now.switches - before.switches;
        }
        rate->threads[i] = now;
        is_watched |= now.tid == sampled_tid;
    }
    if (!is_watched)
        rate->threads[rate->next++ % WATCHED_THREADS] = read_thread(sampled_tid);
    return running_ns < LEAST_RUNNING_NS ? 0 : switches * NS_PER_S / running_ns;
}
