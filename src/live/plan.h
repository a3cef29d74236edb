/* What to ask the kernel for: the events, the scope, and from them the ring sets. */
#ifndef LIVE_PLAN_H
#define LIVE_PLAN_H

#include "target/target.h"

#include <symtop/capture.h>

#include <sys/stat.h>

#define MAX_RING_SETS (MAX_EVENTS + 3)

struct plan {
    enum scope scope; /* never SCOPE_AUTO */
    struct permissions permissions;
    enum call_graph call_graph;
    bool samples_bystanders;   /* the rings get other processes' samples too */
    bool filters_bystanders;   /* but a BPF program keeps nearly all of them out */
    bool may_copy_more;        /* of deep stacks, than at the start */
    bool may_copy_less;        /* where all are shallow */
    struct stat pid_namespace; /* zeroed for the first one */
    struct cpus online, sampled;
    size_t event_count;
    struct event_info events[MAX_EVENTS];
    bool drops_idle[MAX_EVENTS]; /* hardware counters ignore exclude_idle */
    size_t wanted_ring_size;     /* of the first event, before the capture fits it to the limits */
    uint32_t wanted_stack_bytes; /* likewise */
    /* One for each event, then the ones below. */
    struct ring_set sets[MAX_RING_SETS];
    size_t set_count;
    struct ring_set *side_band;
    struct ring_set *switches, *wait_stacks; /* with --wall; the second needs privilege */
};

/* Fails with -EINVAL where an option is at fault. */
int plan_make(struct plan *plan, const struct live_options *options, const struct target *target,
              const struct permissions *permissions, struct error *error);

/* Samples a second on a busy CPU, of all events. */
uint64_t plan_cpu_rate(const struct plan *plan);
/* Copied with each sample; 0 without --call-graph dwarf. */
uint32_t plan_stack_bytes(const struct plan *plan);
/* How long the sample rings take to fill with such copies, less a reader's usual time to spare; 0
 * where that is short. */
uint64_t plan_unwatched_interval(const struct plan *plan, uint32_t stack_bytes);
/* The larger copy that there is room for, with counters on so many threads; or 0. */
uint32_t plan_largest_copy(const struct plan *plan, size_t threads);
/* Whether -c gave a clock a period that timers in the target may share. */
bool plan_has_round_period(const struct plan *plan);
/* Names whichever of -F and -c sets the rate. */
const char *plan_slower_rate_remedy(const struct plan *plan);

const char *scope_name(enum scope scope);

#endif
