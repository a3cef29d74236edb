#ifndef CAPTURE_SYSCALL_H
#define CAPTURE_SYSCALL_H

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SOFTWARE_CGROUP_SWITCHES 11 /* older headers lack these two */
#define FORMAT_LOST (1U << 4)

/* Returns a descriptor or a negative errno. */
static inline int open_event(const struct perf_event_attr *attr, int pid, int cpu, int output_fd,
                             unsigned long flags)
{
    long fd = syscall(SYS_perf_event_open, attr, pid, cpu, output_fd, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

#endif
