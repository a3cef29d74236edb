#include "plan.h"

#include <symtop/clock.h>
#include <symtop/small_file.h>
#include <symtop/text.h>

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* A faster timer is silently slowed by the kernel, which would falsify the weights. */
#define MAX_CLOCK_FREQUENCY 20000
/* Above this, copying the stacks of bystanders costs more than the cpu scope's truth is worth. */
#define MAX_CPUS_FOR_CPU_SCOPE 16
/* Left for objects, rings and files. */
#define SPARE_DESCRIPTORS 512
/* The least time that a ring holds. A reader wakes when a quarter is full, and has the rest to get
 * its turn, or to load a large library's unwinding tables. */
#define RING_HOLDS_MS 60
#define ALL_RINGS_BUDGET (256 * MIB)
/* The default copies fill the smallest ring in that time at this rate. */
#define MOST_FREQUENCY_FOR_WHOLE_COPIES 2100
#define SAMPLE_FIELDS_BYTES 512
#define WAIT_STACK_FREQUENCY 200
#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFCU /* the kernel's PROC_PID_INIT_INO */

#define IDENTITY (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

static const struct scope_rules {
    const char *name;
    enum counter_mode following_children, without_children;
} scopes[] = {
    [SCOPE_AUTO] = {.name = "auto"},
    [SCOPE_TASK] = {"task", COUNTERS_INHERITED, COUNTERS_PER_THREAD},
    [SCOPE_THREAD] = {"thread", COUNTERS_PER_THREAD, COUNTERS_PER_THREAD},
    [SCOPE_CPU] = {"cpu", COUNTERS_PER_CPU, COUNTERS_PER_CPU},
};

const char *scope_name(enum scope scope)
{
    return scopes[scope].name;
}

static enum counter_mode counter_mode_of(enum scope scope, const struct target *target)
{
    return target->follows_children ? scopes[scope].following_children
                                    : scopes[scope].without_children;
}

static int choose_cpus(struct plan *plan, const struct cpus *wanted, struct error *error)
{
    if (!cpus_online(&plan->online))
        return error_set(error, EIO, "cannot read /sys/devices/system/cpu/online; mount sysfs");
    plan->sampled = cpus_count(wanted) ? cpus_both(wanted, &plan->online) : plan->online;
    char list[128];
    if (!cpus_count(&plan->sampled))
        return error_set(error, EINVAL, "-C names no CPU that is online; choose among %s",
                         cpus_format(&plan->online, list, sizeof list));
    return 0;
}

static bool has_descriptors(const struct plan *plan, size_t for_each_cpu)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return for_each_cpu * cpus_count(&plan->online) + SPARE_DESCRIPTORS <= limit.rlim_max;
}

static bool descriptors_suffice(const struct plan *plan, const struct sampling_options *options,
                                const struct target *target)
{
    struct process_list found = {0};
    size_t threads = 0;
    if (target->kind != TARGET_COMMAND && !target_owns_every_sample(target))
        target_find(target, &target->roots, &found);
    vec_each (process, &found)
        threads += process->threads;
    vec_free(&found);

    size_t sets = MAX(options->events.count, 1) + 1 + (options->wall ? 2 : 0);
    return has_descriptors(plan, threads * sets);
}

static bool is_small(const struct plan *plan)
{
    return cpus_count(&plan->sampled) <= MAX_CPUS_FOR_CPU_SCOPE;
}

static int choose_scope(struct plan *plan, enum scope wanted, const struct target *target,
                        const struct permissions *permissions, bool descriptors_are_short,
                        struct error *error)
{
    bool whole_cpus = target_owns_every_sample(target);
    if (whole_cpus && wanted != SCOPE_AUTO && wanted != SCOPE_CPU)
        return error_set(error, EINVAL, "--scope %s needs -p, -t, -u or a command as its target",
                         scope_name(wanted));
    if ((whole_cpus || wanted == SCOPE_CPU) && !permissions->machine)
        return error_set(error, EACCES,
                         "%s needs counters on whole CPUs, which kernel.perf_event_paranoid=%d "
                         "keeps from you; run symtop as root, set that to 0, or %s",
                         whole_cpus ? "sampling the machine, a CPU or a cgroup" : "--scope cpu",
                         permissions_paranoia(),
                         whole_cpus ? "name your own processes with -p" : "use --scope task");

    if (wanted != SCOPE_AUTO)
        plan->scope = wanted;
    else if (target->kind == TARGET_THREADS)
        plan->scope = SCOPE_THREAD;
    else if (whole_cpus || (permissions->machine && (is_small(plan) || descriptors_are_short)))
        plan->scope = SCOPE_CPU;
    else
        plan->scope = SCOPE_TASK;
    return 0;
}

static uint64_t most_frequency(void)
{
    return (uint64_t)MAX(small_file_number("/proc/sys/kernel/perf_event_max_sample_rate", 100000),
                         1);
}

/* A clock that ticks at a whole number of hertz keeps step with the target's own timers, and then
 * sees one phase of its work only. A rate a little lower drifts through all phases within a second
 * or so; the golden ratio's fraction keeps it furthest from every whole rate and its harmonics.
 * Samples weigh the true period. */
static uint64_t drifting_period(uint64_t frequency)
{
    const double fraction = 0.381966;
    double wanted = (double)frequency, offset = wanted * fraction / 10;
    if (frequency >= 10)
        offset = MIN((int)offset, 2) + fraction;
    return (uint64_t)((double)NS_PER_S / (wanted - offset));
}

bool plan_has_round_period(const struct plan *plan)
{
    const struct event_info *event = &plan->events[0];
    return event->weight_is_time && !event->frequency && event->period % NS_PER_MS == 0;
}

const char *plan_slower_rate_remedy(const struct plan *plan)
{
    return plan->events[0].frequency ? "lower -F" : "raise -c";
}

uint32_t plan_stack_bytes(const struct plan *plan)
{
    return plan->call_graph == CALL_GRAPH_DWARF ? plan->sets[0].attr.sample_stack_user : 0;
}

static int check_rate(const struct sampling_options *options, const struct event *event,
                      struct error *error)
{
    if (event_is_clock(event) &&
        (options->frequency > MAX_CLOCK_FREQUENCY ||
         (options->period && options->period < NS_PER_S / MAX_CLOCK_FREQUENCY)))
        return error_set(error, EINVAL,
                         "%s cannot keep time above %d Hz; give -F %d or less, or -c %d "
                         "(nanoseconds) or more",
                         event->name, MAX_CLOCK_FREQUENCY, MAX_CLOCK_FREQUENCY,
                         (int)(NS_PER_S / MAX_CLOCK_FREQUENCY));
    if (options->frequency > most_frequency() && !options->may_lower_frequency)
        return error_set(error, EINVAL,
                         "kernel.perf_event_max_sample_rate allows %" PRIu64
                         " Hz at most; lower -F",
                         most_frequency());
    return 0;
}

static uint32_t copy_size(const struct sampling_options *options)
{
    return options->call_graph == CALL_GRAPH_DWARF ? options->stack_bytes : FRAME_POINTER_COPY_SIZE;
}

static void ask_for_stacks(struct perf_event_attr *attr, const struct sampling_options *options)
{
    if (options->call_graph == CALL_GRAPH_NONE)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    /* Newer kernels refuse an ordinary user who leaves this open. */
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = unwind_register_mask();
    attr->sample_stack_user = copy_size(options);
}

static size_t sample_size(const struct sampling_options *options)
{
    return SAMPLE_FIELDS_BYTES + (options->call_graph == CALL_GRAPH_NONE ? 0 : copy_size(options));
}

static size_t power_of_two_from(size_t least)
{
    size_t size = (size_t)getpagesize();
    while (size < least)
        size *= 2;
    return size;
}

static uint64_t expected_rate(const struct event_info *event)
{
    if (event->weight_is_time)
        return NS_PER_S / event->period;
    /* A fixed period on anything but a clock says nothing of the rate. */
    return event->frequency ? event->frequency : MAX_CLOCK_FREQUENCY;
}

uint64_t plan_cpu_rate(const struct plan *plan)
{
    uint64_t rate = 0;
    for (size_t i = 0; i < plan->event_count; i++)
        rate += expected_rate(&plan->events[i]);
    return rate;
}

static bool rings_have_room(const struct plan *plan, uint32_t stack_bytes)
{
    for (size_t i = 0; i < plan->event_count; i++)
        if (plan->sets[i].ring.size <
            stack_bytes * MAX(expected_rate(&plan->events[i]) * RING_HOLDS_MS / 2000, 4))
            return false;
    return true;
}

uint32_t plan_largest_copy(const struct plan *plan, size_t threads)
{
    uint32_t bytes = rings_have_room(plan, MAX_STACK_BYTES) ? MAX_STACK_BYTES : USUAL_STACK_BYTES;
    /* The old counters close only when the new ones are open. */
    bool may_grow = plan_stack_bytes(plan) < bytes && rings_have_room(plan, bytes) &&
                    has_descriptors(plan, (plan->sets[0].mode == COUNTERS_PER_CPU ? 1 : threads) *
                                              (plan->set_count + plan->event_count));
    return may_grow ? bytes : 0;
}

uint64_t plan_unwatched_interval(const struct plan *plan, uint32_t stack_bytes)
{
    uint64_t holds_ms = UINT32_MAX, spare_ms = RING_HOLDS_MS * 3 / 4;
    for (size_t i = 0; i < plan->event_count; i++) {
        uint64_t bytes_a_second =
            (stack_bytes + SAMPLE_FIELDS_BYTES) * expected_rate(&plan->events[i]);
        holds_ms = MIN(holds_ms, plan->sets[i].ring.size * 1000 / bytes_a_second);
    }
    return holds_ms > 2 * spare_ms ? (holds_ms - spare_ms) * NS_PER_MS : 0;
}

static size_t sample_ring_size(const struct plan *plan, const struct sampling_options *options,
                               const struct event_info *event)
{
    if (options->ring_size)
        return power_of_two_from(options->ring_size);
    bool is_large = options->call_graph == CALL_GRAPH_DWARF || options->overwrite;
    size_t wanted = sample_size(options) * expected_rate(event) * RING_HOLDS_MS / 1000;
    size_t size = power_of_two_from(MAX(wanted, is_large ? 4 * MIB : 512 * KIB));
    while (size > 2 * MIB && size * cpus_count(&plan->sampled) > ALL_RINGS_BUDGET)
        size /= 2;
    return size;
}

static struct ring_set *add_ring_set(struct plan *plan, struct perf_event_attr attr,
                                     enum counter_mode mode, size_t ring_size, size_t smallest_ring)
{
    struct ring_set *set = &plan->sets[plan->set_count++];
    attr.sample_id_all = 1;
    attr.sample_type |= IDENTITY;
    *set = (struct ring_set){.attr = attr,
                             .mode = mode,
                             .cpus = plan->online,
                             .ring = {.size = ring_size, .watermark = ring_size / 4},
                             .smallest_ring = MIN(power_of_two_from(smallest_ring), ring_size)};
    return set;
}

static int add_event(struct plan *plan, const struct sampling_options *options,
                     const struct event *event, const struct target *target, struct error *error)
{
    int result = check_rate(options, event, error);
    if (result < 0)
        return result;
    struct event_info *info = &plan->events[plan->event_count++];
    *info = (struct event_info){.type = event->type,
                                .config = event->config,
                                .frequency = MIN(options->frequency, most_frequency()),
                                .period = options->period,
                                .weight_is_time = event_is_clock(event),
                                .user_only = event->user_only,
                                .kernel_only = event->kernel_only,
                                .wall = options->wall};
    text_copy(info->name, sizeof info->name, event->name);
    if (info->weight_is_time && !info->period)
        info->period = drifting_period(info->frequency);
    /* In another pid namespace, the idle task shares its id 0 with every task outside. */
    plan->drops_idle[plan->event_count - 1] =
        event_type_is_hardware(event->type) && !plan->pid_namespace.st_ino;

    /* With PERF_SAMPLE_PERIOD, a software event would ignore a fixed period. */
    struct perf_event_attr attr = event_attr(event);
    attr.freq = !info->period;
    attr.sample_period = info->period ? info->period : info->frequency;
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ID | (attr.freq ? PERF_SAMPLE_PERIOD : 0);
    attr.exclude_idle = info->weight_is_time;
    ask_for_stacks(&attr, options);

    size_t ring_size = sample_ring_size(plan, options, info);
    if (ring_size < 2 * sample_size(options))
        return error_set(error, EINVAL,
                         "-m is too small for samples of %zu bytes; give at least %zuK, or a "
                         "smaller --call-graph",
                         sample_size(options), power_of_two_from(2 * sample_size(options)) / KIB);
    struct ring_set *set = add_ring_set(plan, attr, counter_mode_of(plan->scope, target), ring_size,
                                        4 * sample_size(options));
    set->cpus = plan->sampled;
    set->ring.backward = options->overwrite;
    set->in_cgroup = target->kind == TARGET_CGROUP;
    return 0;
}

static int add_events(struct plan *plan, const struct sampling_options *options,
                      const struct target *target, const struct permissions *permissions,
                      struct error *error)
{
    for (size_t i = 0; i < MAX(options->events.count, 1); i++) {
        struct event event;
        /* Only a clock gives true CPU time: the period of `cycles` shrinks after an idle moment. */
        if (options->events.count)
            event = options->events.items[i];
        else
            event_parse("cpu-clock", &event, error);
        int result = event_probe(&event, permissions, error);
        if (result < 0 || (result = add_event(plan, options, &event, target, error)) < 0)
            return result;
    }
    return 0;
}

static void add_side_band(struct plan *plan, const struct target *target,
                          const struct permissions *permissions, bool whole_cpus)
{
    struct perf_event_attr attr = event_dummy_attr();
    attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = 1;
    if (permissions->build_ids)
        event_ask_build_ids(&attr);
    plan->side_band = add_ring_set(plan, attr, whole_cpus ? COUNTERS_PER_CPU : COUNTERS_INHERITED,
                                   256 * KIB, 32 * KIB);
    /* A new thread goes unsampled until its FORK is read. */
    if (plan->scope == SCOPE_THREAD && target->follows_children)
        plan->side_band->ring.watermark = 1;
}

static void add_wall_sets(struct plan *plan, const struct sampling_options *options,
                          const struct target *target, const struct permissions *permissions)
{
    enum counter_mode mode =
        counter_mode_of(target_owns_every_sample(target) ? SCOPE_CPU : SCOPE_TASK, target);
    struct perf_event_attr attr = event_dummy_attr();
    attr.context_switch = 1;
    plan->switches = add_ring_set(plan, attr, mode, 2 * MIB, 64 * KIB);
    plan->switches->in_cgroup = target->kind == TARGET_CGROUP;
    if (!permissions->kernel)
        return;

    attr = event_attr(
        &(struct event){.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES});
    attr.freq = 1;
    attr.sample_freq = MIN(WAIT_STACK_FREQUENCY, most_frequency());
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD;
    struct sampling_options stacks = *options;
    if (stacks.call_graph == CALL_GRAPH_NONE)
        stacks.call_graph = CALL_GRAPH_FP; /* for the place in user code */
    ask_for_stacks(&attr, &stacks);
    /* This ring is read only on the timer, so its size caps the rate of stack copies. */
    plan->wait_stacks = add_ring_set(plan, attr, mode, power_of_two_from(24 * sample_size(options)),
                                     4 * sample_size(options));
    plan->wait_stacks->in_cgroup = plan->switches->in_cgroup;
}

static bool is_fast(const struct sampling_options *options)
{
    return !options->period && options->frequency > MOST_FREQUENCY_FOR_WHOLE_COPIES;
}

/* The kernel reserves the whole copy in the ring, however shallow the stack. At high rates that
 * takes large rings, so there the BPF copier gets to extend a smaller copy where it is needed. */
static struct sampling_options with_first_copy_size(const struct plan *plan,
                                                    struct sampling_options options)
{
    if (plan->may_copy_more && plan->permissions.bpf && !options.no_bpf && is_fast(&options))
        options.stack_bytes /= 2;
    return options;
}

int plan_make(struct plan *plan, const struct live_options *options, const struct target *target,
              const struct permissions *permissions, struct error *error)
{
    const struct sampling_options *sampling = &options->sampling;
    plan->permissions = *permissions;
    plan->may_copy_more = sampling->call_graph == CALL_GRAPH_DWARF && !sampling->has_stack_bytes &&
                          !sampling->overwrite;
    if (stat("/proc/self/ns/pid", &plan->pid_namespace) < 0 ||
        plan->pid_namespace.st_ino == FIRST_PID_NAMESPACE_INODE)
        plan->pid_namespace = (struct stat){0};
    plan->call_graph = sampling->call_graph;
    int result = choose_cpus(plan, &options->target.cpus, error);
    if (result < 0)
        return result;
    /* Counting the threads takes a scan of procfs, so only where it can change the plan. */
    bool takes_cpu_scope =
        sampling->scope == SCOPE_CPU ||
        (sampling->scope == SCOPE_AUTO && is_small(plan) && target->kind != TARGET_THREADS);
    bool descriptors_are_short =
        permissions->machine && !takes_cpu_scope && !descriptors_suffice(plan, sampling, target);
    result = choose_scope(plan, sampling->scope, target, permissions, descriptors_are_short, error);
    struct sampling_options first = with_first_copy_size(plan, *sampling);
    if (result < 0 || (result = add_events(plan, &first, target, permissions, error)) < 0)
        return result;
    add_side_band(plan, target, permissions, plan->scope == SCOPE_CPU || descriptors_are_short);
    if (sampling->wall)
        add_wall_sets(plan, sampling, target, permissions);
    plan->samples_bystanders = plan->scope == SCOPE_CPU && !target_owns_every_sample(target);
    /* In the other scopes, each change of size is a new attach. */
    plan->may_copy_less = plan->may_copy_more && plan->scope == SCOPE_CPU && is_fast(sampling);
    plan->wanted_stack_bytes = plan_stack_bytes(plan);
    plan->wanted_ring_size = plan->sets[0].ring.size;
    for (size_t i = 0; i < plan->set_count; i++)
        plan->sets[i].disabled = options->control.delay_ns && &plan->sets[i] != plan->side_band;
    return 0;
}
