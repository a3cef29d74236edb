/* One reader's rings, caches and counts, and the work that it does on them. */
#ifndef LIVE_READERS_ROUND_H
#define LIVE_READERS_ROUND_H

#include "../threads/monitor.h"

/* Each has one writer, and may be read at any time. */
struct round_counts {
    _Atomic uint64_t samples, dropped, wakeups, bytes, throttles, full_rings;
    _Atomic uint64_t lost[MAX_EVENTS];
    _Atomic uint64_t cuts[STACK_CUT_COUNT];
    _Atomic uint64_t delivered_weight; /* of the first event, dropped samples too */
    _Atomic int32_t last_tid;
    /* No sample before this time is still to come from this reader. */
    _Atomic uint64_t done_until;
};

struct round;

struct round *round_new(struct monitor *monitor, const struct plan *plan, const struct cpus *cpus,
                        struct unwinder *unwinder);
/* Frees the unwinder too. */
void round_free(struct round *round);
void round_begin(struct round *round, uint64_t origin);

const struct round_counts *round_counts(const struct round *round);
void round_count_wakeup(struct round *round);
/* When samples that wait for their script frames need a round, or TIME_NEVER. */
uint64_t round_deadline(const struct round *round, uint64_t now);

/* In each, no sample before `all_done_until` is still to come from any reader. */

/* Empties the rings. The last one leaves no sample waiting. */
void round_drain(struct round *round, uint64_t all_done_until, bool is_last);
/* With --overwrite: leaves the samples, and notes how far back the rings still go. */
void round_watch(struct round *round, uint64_t all_done_until, bool is_last);

/* With --overwrite, a dump has two steps. The first returns the time from which all the copies
 * are whole. */
uint64_t round_copy_rings(struct round *round, uint64_t all_done_until);
void round_unwind_copies(struct round *round, uint64_t from);

#endif
