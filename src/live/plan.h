/* What to ask the kernel for: the events, the scope, and from them the lanes. */
#ifndef LIVE_PLAN_H
#define LIVE_PLAN_H

#include "target.h"

#include <symtop/capture.h>

struct plan {
    enum scope scope; /* never SCOPE_AUTO */
    struct cpus online, sampled;
    size_t event_count;
    struct event_info events[MAX_EVENTS];
    /* One for each event, then the ones below. */
    struct lane lanes[MAX_EVENTS + 3];
    size_t lane_count;
    struct lane *side_band;
    struct lane *switches, *wait_stacks; /* with --wall; the second needs privilege */
};

/* Fails with -EINVAL where an option is at fault. */
int plan_make(struct plan *plan, const struct live_options *options, const struct target *target,
              const struct permissions *permissions, struct error *error);

/* Samples a second on a busy CPU. */
uint64_t plan_expected_rate(const struct event_info *event);

const char *scope_name(enum scope scope);

#endif
