#include "syscall.h"

#include <symtop/capture.h>
#include <symtop/events.h>

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

struct open_counter {
    int fd;
    uint32_t stack_bytes;
    struct ring_set *set;
};

struct counter_group {
    enum counter_mode mode;
    int32_t tid;
    int cgroup_fd; /* or -1 */
    size_t index;  /* in the capture's groups */
    VEC(struct open_counter) counters;
};

struct capture {
    struct ring_set *sets;
    size_t set_count;
    uint32_t *raw_types; /* by CPU, if an event is raw */
    VEC(struct counter_group *) groups;
};

static int open_counter(const struct capture *capture, const struct ring_set *set,
                        const struct counter_group *group, const struct ring *ring)
{
    struct perf_event_attr attr = set->attr;
    attr.disabled = set->disabled;
    if (attr.type == PERF_TYPE_RAW && capture->raw_types)
        attr.type = capture->raw_types[ring->cpu];
    /* Redirected while it opens, so that nothing is written before there is a ring. */
    unsigned long flags = PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP;
    return set->in_cgroup ? open_event(&attr, group->cgroup_fd, ring->cpu, ring->fd,
                                       flags | PERF_FLAG_PID_CGROUP)
                          : open_event(&attr, group->tid, ring->cpu, ring->fd, flags);
}

static void free_group(struct counter_group *group)
{
    vec_each (counter, &group->counters)
        close(counter->fd);
    vec_free(&group->counters);
    free(group);
}

static struct counter_group *new_group(enum counter_mode mode, int32_t tid)
{
    struct counter_group *group = mem_zalloc(1, sizeof *group);
    *group = (struct counter_group){.mode = mode, .tid = tid, .cgroup_fd = -1};
    return group;
}

static struct counter_group *add_group(struct capture *capture, struct counter_group *group)
{
    group->index = capture->groups.count;
    vec_push(&capture->groups, group);
    return group;
}

static void remove_group(struct capture *capture, struct counter_group *group)
{
    struct counter_group *last = capture->groups.items[--capture->groups.count];
    capture->groups.items[last->index = group->index] = last;
    free_group(group);
}

static int open_set(const struct capture *capture, struct ring_set *set,
                    struct counter_group *group)
{
    if (set->in_cgroup != (group->cgroup_fd >= 0))
        return 0;
    vec_each (ring, &set->rings) {
        int fd = open_counter(capture, set, group, ring);
        if (fd == -ENODEV) /* the CPU has gone offline */
            continue;
        if (fd < 0)
            return fd;
        /* If this fails, the thread's script frames are read from outside. */
        if (set->program_fd >= 0)
            ioctl(fd, PERF_EVENT_IOC_SET_BPF, set->program_fd);
        vec_push(&group->counters, (struct open_counter){fd, set->attr.sample_stack_user, set});
    }
    return 0;
}

static int open_sets(struct capture *capture, struct counter_group *opened,
                     struct counter_group **group)
{
    for (size_t i = 0; i < capture->set_count; i++) {
        int result = capture->sets[i].mode == opened->mode
                         ? open_set(capture, &capture->sets[i], opened)
                         : 0;
        if (result < 0) {
            free_group(opened);
            return result;
        }
    }
    vec_each (counter, &opened->counters)
        counter->set->opened++;
    add_group(capture, opened);
    if (group)
        *group = opened;
    return 0;
}

int capture_open_group(struct capture *capture, enum counter_mode mode, int32_t tid,
                       struct counter_group **group)
{
    return open_sets(capture, new_group(mode, tid), group);
}

int capture_open_cgroup(struct capture *capture, int cgroup_fd, struct counter_group **group)
{
    struct counter_group *opened = new_group(COUNTERS_PER_CPU, -1);
    opened->cgroup_fd = cgroup_fd;
    return open_sets(capture, opened, group);
}

static void add_reading(const struct open_counter *counter, struct counter_totals *totals)
{
    uint64_t values[4] = {0};
    if (read(counter->fd, values, sizeof values) < 0)
        return;
    totals->count += values[0];
    totals->enabled_ns += values[1];
    totals->running_ns += values[2];
    totals->lost += values[3];
}

void capture_close_group(struct capture *capture, struct counter_group *group)
{
    if (!group)
        return;
    vec_each (counter, &group->counters) {
        if (counter->set->attr.sample_period || group->mode == COUNTERS_INHERITED)
            add_reading(counter, &counter->set->of_closed);
        counter->set->closed++;
    }
    remove_group(capture, group);
}

/* Closes the set's counters whose copies differ from its own. Returns their highest id. */
static uint64_t close_outdated(struct capture *capture, struct ring_set *set)
{
    uint64_t highest = 0, id = 0;
    vec_each (entry, &capture->groups) {
        struct counter_group *group = *entry;
        size_t kept = 0;
        vec_each (counter, &group->counters) {
            if (counter->set != set || counter->stack_bytes == set->attr.sample_stack_user) {
                group->counters.items[kept++] = *counter;
                continue;
            }
            ioctl(counter->fd, PERF_EVENT_IOC_ID, &id);
            highest = MAX(highest, id);
            add_reading(counter, &set->of_closed);
            close(counter->fd);
            set->closed++;
        }
        group->counters.count = kept;
    }
    return highest;
}

int capture_resize_copies(struct capture *capture, struct ring_set *set, uint32_t stack_bytes,
                          const int32_t *tids, size_t tid_count)
{
    uint32_t old_bytes = set->attr.sample_stack_user;
    bool was_disabled = set->disabled;
    set->attr.sample_stack_user = stack_bytes;
    set->disabled = true; /* so that no time is sampled twice */
    int result = 0;
    bool is_inherited = set->mode == COUNTERS_INHERITED;
    size_t count = is_inherited ? tid_count : capture->groups.count;
    for (size_t i = 0; i < count && (result == 0 || result == -ESRCH); i++) {
        struct counter_group *group = is_inherited
                                          ? add_group(capture, new_group(set->mode, tids[i]))
                                          : capture->groups.items[i];
        size_t had = group->counters.count;
        result = group->mode == set->mode ? open_set(capture, set, group) : 0;
        set->opened += group->counters.count - had;
    }
    bool has_failed = result < 0 && result != -ESRCH;
    if (has_failed)
        set->attr.sample_stack_user = old_bytes;
    set->disabled = was_disabled;
    /* First, as closing a counter takes milliseconds, which must not go unsampled. */
    capture_apply_state(capture, set);
    uint64_t highest_id = close_outdated(capture, set);
    if (!has_failed)
        set->replaced_ids = highest_id;
    return has_failed ? result : 0;
}

static bool is_hung_up(const struct open_counter *counter)
{
    struct pollfd state = {.fd = counter->fd};
    return poll(&state, 1, 0) == 1 && (state.revents & POLLHUP);
}

void capture_sweep(struct capture *capture)
{
    for (size_t i = capture->groups.count; i-- > 0;) {
        struct counter_group *group = capture->groups.items[i];
        /* A child may have inherited only some of the counters. */
        bool gone = group->mode == COUNTERS_INHERITED;
        for (size_t k = 0; gone && k < group->counters.count; k++)
            gone = is_hung_up(&group->counters.items[k]);
        if (gone)
            capture_close_group(capture, group);
    }
}

void capture_apply_state(struct capture *capture, const struct ring_set *set)
{
    vec_each (group, &capture->groups)
        vec_each (counter, &(*group)->counters) {
            bool runs = !set->disabled && counter->stack_bytes == set->attr.sample_stack_user;
            if (counter->set == set)
                ioctl(counter->fd, runs ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
        }
}

int capture_set_program(struct capture *capture, struct ring_set *set, int program_fd)
{
    vec_each (group, &capture->groups)
        vec_each (counter, &(*group)->counters)
            if (counter->set == set && ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0)
                return -errno;
    set->program_fd = program_fd;
    return 0;
}

struct counter_totals capture_totals(const struct capture *capture, const struct ring_set *set)
{
    struct counter_totals totals = set->of_closed;
    vec_each (group, &capture->groups)
        vec_each (counter, &(*group)->counters)
            if (counter->set == set)
                add_reading(counter, &totals);
    return totals;
}

bool capture_has_mode(const struct capture *capture, enum counter_mode mode)
{
    for (size_t i = 0; i < capture->set_count; i++)
        if (capture->sets[i].mode == mode)
            return true;
    return false;
}

static uint32_t *find_raw_types(const struct cpus *cpus)
{
    VEC(uint32_t) types = {0};
    cpus_each (cpu, cpus) {
        vec_reserve(&types, (size_t)cpu + 1);
        types.items[cpu] = event_raw_type_on(cpu);
    }
    return types.items;
}

struct capture *capture_new(struct ring_set *sets, size_t set_count,
                            const struct capture_options *options, struct error *error)
{
    struct capture *capture = mem_zalloc(1, sizeof *capture);
    *capture = (struct capture){.sets = sets, .set_count = set_count};
    for (size_t i = 0; i < set_count; i++) {
        struct perf_event_attr *attr = &sets[i].attr;
        attr->inherit = sets[i].mode == COUNTERS_INHERITED;
        attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                            (options->lost_counts ? FORMAT_LOST : 0);
        attr->write_backward = sets[i].ring.backward;
        attr->use_clockid = 1;
        attr->clockid = CLOCK_MONOTONIC;
        sets[i].program_fd = -1;
        if (attr->type == PERF_TYPE_RAW && !capture->raw_types)
            capture->raw_types = find_raw_types(&sets[i].cpus);
    }
    int result = ring_sets_open(sets, set_count, options->leaves_room, error);
    if (result == 0 && (result = capture_open_group(capture, COUNTERS_PER_CPU, -1, NULL)) < 0)
        error_set(error, -result, "cannot open a counter on every CPU: %s; see `symtop list`",
                  strerror(-result));
    if (result == 0)
        return capture;
    capture_free(capture);
    return NULL;
}

void capture_close_counters(struct capture *capture)
{
    vec_each (group, &capture->groups)
        free_group(*group);
    vec_free(&capture->groups);
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    capture_close_counters(capture);
    ring_sets_close(capture->sets, capture->set_count);
    free(capture->raw_types);
    free(capture);
}
