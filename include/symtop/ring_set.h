/* A ring set is one kind of record, such as one event's samples or the side band, with a ring on
 * each of its CPUs. Sets share no rings, so a flood on one costs the others nothing and a record
 * needs no look-up to tell its event. Rings belong to CPUs: their memory does not grow with the
 * threads. */
#ifndef SYMTOP_RING_SET_H
#define SYMTOP_RING_SET_H

#include <symtop/cpus.h>
#include <symtop/error.h>
#include <symtop/ring.h>
#include <symtop/vec.h>

enum counter_mode {
    COUNTERS_PER_CPU,    /* a counter on each CPU, for whatever runs there */
    COUNTERS_INHERITED,  /* a counter for each thread and CPU, which children inherit */
    COUNTERS_PER_THREAD, /* the same, not inherited */
};

struct ring_set {
    struct perf_event_attr attr; /* inherit, disabled and read_format are set for it */
    enum counter_mode mode;
    struct cpus cpus;
    struct ring_options ring;
    size_t smallest_ring; /* to shrink to, under the limit on locked memory */
    bool in_cgroup, disabled;

    /* Set by the capture. */
    VEC(struct ring) rings;
    uint64_t replaced_ids;   /* the highest id among counters that have been replaced */
    int program_fd;          /* or -1 */
    uint64_t opened, closed; /* counters */
    struct counter_totals {
        uint64_t count, enabled_ns, running_ns, lost;
    } of_closed;
};

/* Maps the rings. Under the limit on locked memory they shrink, and at last the stack copies do.
 * With `leaves_room`, a second profiler of the same user can still start. */
int ring_sets_open(struct ring_set *sets, size_t count, bool leaves_room, struct error *error);
void ring_sets_close(struct ring_set *sets, size_t count);

#endif
