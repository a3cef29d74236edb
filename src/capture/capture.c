#include "syscall.h"

#include <symtop/capture.h>
#include <symtop/small_file.h>

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <time.h>

struct counter {
    int fd;
    struct lane *lane;
};

struct counter_group {
    enum reach reach;
    size_t index; /* in the capture's groups */
    VEC(struct counter) counters;
};

struct capture {
    struct lane *lanes;
    size_t lane_count;
    int cgroup_fd;
    VEC(struct counter_group *) groups;
};

struct perf_event_attr capture_dummy_attr(void)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

void capture_ask_build_ids(struct perf_event_attr *attr)
{
    /* Older headers lack the field's name. It is bit 34 of the flags, which follow read_format. */
    ((uint8_t *)attr)[offsetof(struct perf_event_attr, read_format) + 8 + 34 / 8] |= 1 << 34 % 8;
}

static void close_rings(struct capture *capture)
{
    for (size_t i = 0; i < capture->lane_count; i++) {
        vec_each (ring, &capture->lanes[i].rings)
            ring_close(ring);
        vec_free(&capture->lanes[i].rings);
    }
}

static int open_rings(struct capture *capture)
{
    for (size_t i = 0; i < capture->lane_count; i++) {
        struct lane *lane = &capture->lanes[i];
        cpus_each (cpu, &lane->cpus) {
            struct ring ring;
            int result = ring_open(&ring, cpu, &lane->ring);
            if (result < 0) {
                close_rings(capture);
                return result;
            }
            vec_push(&lane->rings, ring);
        }
    }
    return 0;
}

/* Halves the rings that are furthest above their minimum. */
static bool shrink_rings(struct capture *capture)
{
    size_t largest = 0;
    for (size_t i = 0; i < capture->lane_count; i++)
        if (capture->lanes[i].ring.size > capture->lanes[i].smallest_ring)
            largest = MAX(largest, capture->lanes[i].ring.size);
    for (size_t i = 0; i < capture->lane_count; i++) {
        struct lane *lane = &capture->lanes[i];
        if (lane->ring.size == largest && largest > lane->smallest_ring) {
            lane->ring.size /= 2;
            lane->ring.watermark = MAX(lane->ring.watermark / 2, 1);
        }
    }
    return largest != 0;
}

static int fit_rings(struct capture *capture, struct error *error)
{
    int result;
    do
        result = open_rings(capture);
    while ((result == -EPERM || result == -ENOMEM) && shrink_rings(capture));
    if (result == 0)
        return 0;
    if (result != -EPERM)
        return error_set(
            error, -result, "cannot set up the kernel's sample buffers: %s%s", strerror(-result),
            result == -EMFILE ? "; raise the limit (ulimit -Hn)" : "; try a smaller -m");
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return error_set(error, EPERM,
                     "the sample buffers do not fit the limit on locked memory (ulimit -l is %llu "
                     "KiB, kernel.perf_event_mlock_kb is %ld); raise either, end your other "
                     "profilers, or use a smaller -m or --call-graph dwarf,8192",
                     (unsigned long long)limit.rlim_cur / 1024,
                     small_file_number("/proc/sys/kernel/perf_event_mlock_kb", 0));
}

static int open_counter(const struct capture *capture, const struct lane *lane, int32_t tid,
                        const struct ring *ring)
{
    struct perf_event_attr attr = lane->attr;
    attr.disabled = lane->disabled;
    /* Redirected while it opens, so that nothing is written before there is a ring. */
    unsigned long flags = PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP;
    return lane->in_cgroup ? open_event(&attr, capture->cgroup_fd, ring->cpu, ring->fd,
                                        flags | PERF_FLAG_PID_CGROUP)
                           : open_event(&attr, tid, ring->cpu, ring->fd, flags);
}

static void free_group(struct counter_group *group)
{
    vec_each (counter, &group->counters)
        close(counter->fd);
    vec_free(&group->counters);
    free(group);
}

int capture_open_group(struct capture *capture, enum reach reach, int32_t tid,
                       struct counter_group **group)
{
    struct counter_group *opened = mem_zalloc(1, sizeof *opened);
    *opened = (struct counter_group){.reach = reach, .index = capture->groups.count};
    for (size_t i = 0; i < capture->lane_count; i++) {
        struct lane *lane = &capture->lanes[i];
        if (lane->reach != reach)
            continue;
        vec_each (ring, &lane->rings) {
            int fd = open_counter(capture, lane, tid, ring);
            if (fd == -ENODEV) /* the CPU has gone offline */
                continue;
            if (fd < 0) {
                free_group(opened);
                return fd;
            }
            vec_push(&opened->counters, (struct counter){fd, lane});
        }
    }
    vec_each (counter, &opened->counters)
        counter->lane->opened++;
    vec_push(&capture->groups, opened);
    if (group)
        *group = opened;
    return 0;
}

static void add_reading(const struct counter *counter, struct lane_totals *totals)
{
    uint64_t values[3] = {0};
    if (read(counter->fd, values, sizeof values) < 0)
        return;
    totals->count += values[0];
    totals->running_ns += values[1];
    totals->lost += values[2];
}

void capture_close_group(struct capture *capture, struct counter_group *group)
{
    if (!group)
        return;
    vec_each (counter, &group->counters) {
        if (counter->lane->attr.sample_period)
            add_reading(counter, &counter->lane->of_closed);
        counter->lane->closed++;
    }
    struct counter_group *last = capture->groups.items[--capture->groups.count];
    capture->groups.items[last->index = group->index] = last;
    free_group(group);
}

static bool is_hung_up(const struct counter *counter)
{
    struct pollfd state = {.fd = counter->fd};
    return poll(&state, 1, 0) == 1 && (state.revents & POLLHUP);
}

void capture_sweep(struct capture *capture)
{
    for (size_t i = capture->groups.count; i-- > 0;) {
        struct counter_group *group = capture->groups.items[i];
        /* An heir may have inherited only some of the counters. */
        bool gone = group->reach == REACH_FAMILY;
        for (size_t k = 0; gone && k < group->counters.count; k++)
            gone = is_hung_up(&group->counters.items[k]);
        if (gone)
            capture_close_group(capture, group);
    }
}

void capture_apply_state(struct capture *capture, const struct lane *lane)
{
    vec_each (group, &capture->groups)
        vec_each (counter, &(*group)->counters)
            if (counter->lane == lane)
                ioctl(counter->fd, lane->disabled ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE,
                      0);
}

struct lane_totals capture_totals(const struct capture *capture, const struct lane *lane)
{
    struct lane_totals totals = lane->of_closed;
    vec_each (group, &capture->groups)
        vec_each (counter, &(*group)->counters)
            if (counter->lane == lane)
                add_reading(counter, &totals);
    return totals;
}

bool capture_has_reach(const struct capture *capture, enum reach reach)
{
    for (size_t i = 0; i < capture->lane_count; i++)
        if (capture->lanes[i].reach == reach)
            return true;
    return false;
}

struct capture *capture_new(struct lane *lanes, size_t lane_count, int cgroup_fd, bool lost_counts,
                            struct error *error)
{
    struct capture *capture = mem_zalloc(1, sizeof *capture);
    *capture = (struct capture){.lanes = lanes, .lane_count = lane_count, .cgroup_fd = cgroup_fd};
    for (size_t i = 0; i < lane_count; i++) {
        struct perf_event_attr *attr = &lanes[i].attr;
        attr->inherit = lanes[i].reach == REACH_FAMILY;
        attr->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | (lost_counts ? FORMAT_LOST : 0);
        attr->write_backward = lanes[i].ring.backward;
        attr->use_clockid = 1;
        attr->clockid = CLOCK_MONOTONIC;
    }
    int result = fit_rings(capture, error);
    if (result == 0 && (result = capture_open_group(capture, REACH_CPU, -1, NULL)) < 0) {
        if (cgroup_fd >= 0 && (result == -EBADF || result == -ENOENT))
            error_set(error, -result,
                      "that cgroup is in no hierarchy with the perf_event controller; name one "
                      "under the cgroup2 mount");
        else
            error_set(error, -result, "cannot open a counter on every CPU: %s; see `symtop list`",
                      strerror(-result));
    }
    if (result == 0)
        return capture;
    capture_free(capture);
    return NULL;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    vec_each (group, &capture->groups)
        free_group(*group);
    vec_free(&capture->groups);
    close_rings(capture);
    free(capture);
}
