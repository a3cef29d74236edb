#ifndef LIVE_TARGET_CGROUP_PATH_H
#define LIVE_TARGET_CGROUP_PATH_H

#include <stdbool.h>

/* The folder of a cgroup, named as in /proc/PID/cgroup or by that folder; to be freed. Where there
 * is none it gives NULL or, if it `may_come`, the place where it would be. */
char *cgroup_find(const char *name, bool may_come);

#endif
