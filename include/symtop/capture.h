/* The kernel's counters and rings.
 *
 * A lane is one kind of record, such as one event's samples or the side band, with a ring on each
 * of its CPUs. Lanes share no rings, so a flood on one costs the others nothing and a record needs
 * no look-up to tell its event. Rings belong to CPUs: their memory does not grow with the threads.
 * The caller locks. */
#ifndef SYMTOP_CAPTURE_H
#define SYMTOP_CAPTURE_H

#include <symtop/cpus.h>
#include <symtop/error.h>
#include <symtop/ring.h>
#include <symtop/vec.h>

enum reach {
    REACH_CPU,    /* a counter on each CPU, for whatever runs there */
    REACH_FAMILY, /* a counter for each thread and CPU, which newborns inherit */
    REACH_THREAD, /* the same, not inherited */
};

struct lane {
    struct perf_event_attr attr; /* inherit, disabled and read_format are set for it */
    enum reach reach;
    struct cpus cpus;
    struct ring_options ring;
    size_t smallest_ring; /* to shrink to, under the limit on locked memory */
    bool in_cgroup, disabled;

    /* Set by the capture. */
    VEC(struct ring) rings;
    uint64_t opened, closed; /* counters */
    struct lane_totals {
        uint64_t count, running_ns, lost;
    } of_closed;
};

struct capture;
/* The counters of one reach on one thread. */
struct counter_group;

/* An event that counts nothing, on the clock that all lanes must share. */
struct perf_event_attr capture_dummy_attr(void);

/* Asks for build ids in MMAP2 records, which kernels before 5.12 refuse. */
void capture_ask_build_ids(struct perf_event_attr *attr);

/* Maps the rings and opens the lanes that reach whole CPUs. The lanes stay the caller's, and in
 * place. `cgroup_fd` is for the lanes that are in_cgroup. */
struct capture *capture_new(struct lane *lanes, size_t lane_count, int cgroup_fd, bool lost_counts,
                            struct error *error);
void capture_free(struct capture *capture);

bool capture_has_reach(const struct capture *capture, enum reach reach);

/* Opens all of the group's counters, or none. */
int capture_open_group(struct capture *capture, enum reach reach, int32_t tid,
                       struct counter_group **group);
/* Closing a REACH_FAMILY group silences the thread's heirs: leave those to capture_sweep(). */
void capture_close_group(struct capture *capture, struct counter_group *group);
/* Closes the REACH_FAMILY groups whose thread and heirs are all gone. */
void capture_sweep(struct capture *capture);

/* Tells every counter of the lane its `disabled`. A thread that is being cloned may miss it. */
void capture_apply_state(struct capture *capture, const struct lane *lane);

/* The sums over the lane's counters, closed ones too. `lost` is 0 on kernels before 6.0. */
struct lane_totals capture_totals(const struct capture *capture, const struct lane *lane);

#endif
