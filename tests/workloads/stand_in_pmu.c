/* For LD_PRELOAD on a machine without a PMU: hardware events open as software ones.
 *
 *   PMU_COUNTS=clock   they count CPU time, the idle task's too, in place of page faults
 *   PMU_SHARED=1       they report that they ran for half the time that they were enabled
 *   PMU_HYBRID=1       a raw event opens on CPU n only with the type HYBRID_TYPE + n % 2 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HYBRID_TYPE 40
#define MAX_DESCRIPTORS 65536

static bool is_stand_in[MAX_DESCRIPTORS];

static bool has_pmu_for(const struct perf_event_attr *attr, int cpu)
{
    if (attr->type == PERF_TYPE_HARDWARE)
        return true;
    if (cpu < 0 || !getenv("PMU_HYBRID"))
        return attr->type == PERF_TYPE_RAW;
    return attr->type == HYBRID_TYPE + (unsigned)cpu % 2;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    void *words[6];
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, void *);
    va_end(list);
    struct perf_event_attr attr;
    bool stands_in =
        number == SYS_perf_event_open && has_pmu_for(words[0], (int)(intptr_t)words[2]);
    if (stands_in) {
        attr = *(struct perf_event_attr *)words[0];
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = getenv("PMU_COUNTS") ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_PAGE_FAULTS;
        attr.exclude_idle = 0;
        words[0] = &attr;
    }
    long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long result = next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_perf_event_open && result >= 0 && result < MAX_DESCRIPTORS)
        is_stand_in[result] = stands_in && attr.read_format;
    return result;
}

ssize_t read(int fd, void *into, size_t size)
{
    ssize_t (*next)(int, void *, size_t) = dlsym(RTLD_NEXT, "read");
    ssize_t length = next(fd, into, size);
    /* The count, the time enabled, and the time running. */
    uint64_t *values = into;
    if (length >= 24 && fd < MAX_DESCRIPTORS && is_stand_in[fd] && getenv("PMU_SHARED"))
        values[2] /= 2;
    return length;
}

int close(int fd)
{
    if (fd >= 0 && fd < MAX_DESCRIPTORS)
        is_stand_in[fd] = false;
    int (*next)(int) = dlsym(RTLD_NEXT, "close");
    return next(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
