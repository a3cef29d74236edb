#include "syscall.h"

#include <symtop/events.h>
#include <symtop/small_file.h>

#include <linux/bpf.h>
#include <sched.h>
#include <string.h>

int permissions_paranoia(void)
{
    return (int)small_file_number("/proc/sys/kernel/perf_event_paranoid", 2);
}

const char *permissions_remedy(void)
{
    return geteuid() ? "run symtop as root"
                     : "even root needs CAP_SYS_PTRACE for that, and a security module's consent";
}

static int try_open(struct perf_event_attr attr, int pid, int cpu)
{
    attr.disabled = 1;
    int fd = open_event(&attr, pid, cpu, -1, 0);
    if (fd < 0)
        return fd;
    close(fd);
    return 0;
}

static int explain_refusal(int code, struct error *error)
{
    if (code == ENOSYS)
        return error_set(error, code,
                         "this kernel has no perf_event_open; use one built with "
                         "CONFIG_PERF_EVENTS");
    if (code != EACCES && code != EPERM)
        return error_set(error, code, "perf_event_open failed: %s", strerror(code));
    int paranoia = permissions_paranoia();
    /* These levels are Debian's and Ubuntu's, whose patches accept CAP_SYS_ADMIN alone. */
    if (paranoia > 2)
        return error_set(error, code,
                         "kernel.perf_event_paranoid is %d, which lets no ordinary user profile, "
                         "even with CAP_PERFMON; run symtop as root (in a container, with "
                         "--cap-add SYS_ADMIN), or run `sudo sysctl kernel.perf_event_paranoid=2`",
                         paranoia);
    return error_set(error, code,
                     "perf_event_open is forbidden here, though kernel.perf_event_paranoid is %d; "
                     "in a container, add the PERFMON capability (docker run --cap-add PERFMON; "
                     "SYS_ADMIN before Linux 5.8), "
                     "or run symtop on the host",
                     paranoia);
}

/* Only a user who may load programs can make a map of this type. */
static bool may_use_bpf(void)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_type = BPF_MAP_TYPE_QUEUE;
    attr.value_size = attr.max_entries = 1;
    int fd = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &attr, sizeof attr);
    return fd >= 0 && close(fd) == 0;
}

int permissions_probe(struct permissions *permissions, struct error *error)
{
    const struct perf_event_attr plain = event_dummy_attr();
    int result = try_open(plain, 0, -1);
    if (result < 0)
        return explain_refusal(-result, error);

    struct perf_event_attr kernel = plain, build_ids = plain, lost_counts = plain;
    kernel.exclude_kernel = 0;
    event_ask_build_ids(&build_ids);
    lost_counts.read_format = FORMAT_LOST;
    *permissions = (struct permissions){.kernel = try_open(kernel, 0, -1) == 0,
                                        .machine = try_open(plain, -1, sched_getcpu()) == 0,
                                        .build_ids = try_open(build_ids, 0, -1) == 0,
                                        .lost_counts = try_open(lost_counts, 0, -1) == 0};
    permissions->bpf = permissions->kernel && may_use_bpf();
    return 0;
}

/* The kernel accepts these for user code, and then never counts one. */
static bool fires_only_in_kernel(const struct event *event)
{
    if (event->type == PERF_TYPE_TRACEPOINT)
        return strncmp(event->name, "syscalls:", strlen("syscalls:")) != 0 &&
               strncmp(event->name, "probe_", strlen("probe_")) != 0 &&
               strncmp(event->name, "uprobes:", strlen("uprobes:")) != 0;
    return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                 event->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                 event->config == SOFTWARE_CGROUP_SWITCHES);
}

static bool never_fires(const struct event *event)
{
#ifdef __x86_64__
    return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_ALIGNMENT_FAULTS ||
                                                 event->config == PERF_COUNT_SW_EMULATION_FAULTS);
#else
    (void)event;
    return false;
#endif
}

static int try_sampling(const struct event *event)
{
    struct perf_event_attr attr = event_attr(event);
    attr.sample_period = 1000000;
    return try_open(attr, 0, -1);
}

int event_probe(struct event *event, const struct permissions *permissions, struct error *error)
{
    if (!permissions->kernel && (event->kernel_only || fires_only_in_kernel(event)))
        return error_set(error, EACCES,
                         "%s happens only in the kernel, which kernel.perf_event_paranoid=%d keeps "
                         "from you; run symtop as root, or set that to 1",
                         event->name, permissions_paranoia());
    if (event->user_only && fires_only_in_kernel(event))
        return error_set(error, ENODATA,
                         "%s would never fire, since it happens only in the kernel; leave out :u",
                         event->name);
    if (never_fires(event))
        return error_set(error, ENODATA,
                         "%s would never fire on this kind of processor; see `symtop list`",
                         event->name);
    event->user_only |= !permissions->kernel;

    /* Some counters insist on leaving out guests, and others cannot. */
    event->host_only = event->type != PERF_TYPE_SOFTWARE && event->type != PERF_TYPE_TRACEPOINT;
    int result = try_sampling(event);
    if (result < 0 && event->host_only) {
        event->host_only = false;
        result = try_sampling(event);
    }
    if (result == -ENOENT || result == -ENODEV || result == -EOPNOTSUPP || result == -EINVAL)
        return error_set(error, ENOENT,
                         "this machine cannot sample %s (virtual machines often have no hardware "
                         "counters); %ssee `symtop list`, or use -e cpu-clock",
                         event->name, event->precision ? "try fewer p, " : "");
    if (result < 0)
        return error_set(error, -result, "cannot open %s: %s; see `symtop list`", event->name,
                         strerror(-result));
    return 0;
}
