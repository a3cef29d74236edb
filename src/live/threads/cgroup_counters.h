/* The counters of the target's cgroups. A counter is bound to one cgroup, not to its name, so it is
 * blind once a restart has made the cgroup anew. The caller holds the monitor's lock for writing.
 */
#ifndef LIVE_THREADS_CGROUP_COUNTERS_H
#define LIVE_THREADS_CGROUP_COUNTERS_H

#include "../target/target.h"

#include <symtop/capture.h>

struct cgroup_counters;

struct cgroup_counters *cgroup_counters_new(struct engine *engine, const struct target *target,
                                            struct capture *capture);
/* After the capture. */
void cgroup_counters_free(struct cgroup_counters *counters);

int cgroup_counters_open(struct cgroup_counters *counters, struct error *error);
/* Follows the cgroups that were made anew, or tells of those that are gone. */
void cgroup_counters_check(struct cgroup_counters *counters);

#endif
