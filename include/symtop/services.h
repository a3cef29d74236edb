/* Cgroups, and the names that people know them by. */
#ifndef SYMTOP_SERVICES_H
#define SYMTOP_SERVICES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The process's place in the unified hierarchy or, where that is unused, in systemd's or perf's.
 * Returns false if the process is gone. */
bool procfs_cgroup(int32_t pid, char *path, size_t size);

/* A container's name, a systemd unit, or else the path's last part. Docker, Podman and Kubernetes
 * keep the names in files, which are sought below `root`; it is "" but in tests. */
void service_name(const char *cgroup, const char *root, char *name, size_t size);

/* Whether a cgroup is `ancestor` or lies below it. Slashes at the ends do not count. */
bool cgroup_is_within(const char *cgroup, const char *ancestor);

#endif
