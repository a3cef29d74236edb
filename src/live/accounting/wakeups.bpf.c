/* Runs at each wake-up on the machine. For a listed thread it writes the time into the ring of
 * switches, and now and then the waker's name and stack. */
#include "../../bpf/kernel_types.bpf.h"
#include "wait_protocol.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Bounds the cost for a thread that switches very fast. A wait that spans a tick is always seen. */
#define MOST_PER_TICK 16
/* A waker's chance is the time since the last wake-up, over this. That time holds the whole wait,
 * so no long wait is missed, and a thread costs at most 200 stacks a second. */
#define WAKER_INTERVAL_NS 5000000
#define MAX_NAMESPACE_LEVEL 32

const volatile struct wait_settings settings = {0};

/* symtop creates the maps, and so decides their sizes. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, int32_t);
    __type(value, struct traced_thread);
} traced_threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, uint32_t);
    __type(value, uint32_t);
} notes SEC(".maps"), stacks SEC(".maps");

static __always_inline int32_t tid_of(struct task_struct *task)
{
    if (!settings.pid_namespace_inode)
        return task->pid;
    struct pid *pid = task->thread_pid;
    const char *numbers = (const char *)&pid->numbers;
    for (unsigned level = 0; level <= MAX_NAMESPACE_LEVEL && level <= pid->level; level++) {
        struct upid id = {0};
        bpf_probe_read_kernel(&id, sizeof id, numbers + level * sizeof id);
        if (BPF_CORE_READ(id.ns, ns.inum) == settings.pid_namespace_inode)
            return id.nr;
    }
    return 0;
}

/* An interrupt has nothing to do with the thread that it lands on. It runs on a stack of its own,
 * or else it came in user mode, where the thread is in no system call. */
static __always_inline int in_interrupt(struct task_struct *current, const void *on_stack)
{
    int32_t call = 0;
    const char *registers = (const char *)bpf_task_pt_regs(current);
    bpf_probe_read_kernel(&call, sizeof call, registers + settings.call_number_offset);
    uint64_t here = (uint64_t)on_stack;
    return call < 0 || here < (uint64_t)current->stack || here > (uint64_t)registers;
}

static __always_inline void sample_waker(uint64_t *context, struct traced_thread *thread,
                                         uint64_t gap, struct wakeup_note *note)
{
    uint64_t weight =
        thread->missed_weight + (gap < WAKER_INTERVAL_NS
                                     ? (uint64_t)WAKER_WEIGHT_UNIT * WAKER_INTERVAL_NS / gap
                                     : WAKER_WEIGHT_UNIT);
    struct task_struct *current = bpf_get_current_task_btf();
    int32_t tid = tid_of(current);
    bpf_get_current_comm(note->name, sizeof note->name);
    note->in_interrupt = !current->pid || in_interrupt(current, context);
    if (!note->in_interrupt && bpf_map_lookup_elem(&traced_threads, &tid)) {
        if (bpf_perf_event_output(context, &stacks, BPF_F_CURRENT_CPU, &tid, 0) < 0) {
            thread->missed_weight = weight;
            return;
        }
        note->has_stack = 1;
    }
    thread->missed_weight = 0;
    note->weight = weight > UINT32_MAX ? UINT32_MAX : (uint32_t)weight;
}

SEC("tp_btf/sched_waking")
int symtop_wakeup(uint64_t *context)
{
    int32_t tid = tid_of((struct task_struct *)context[0]);
    struct traced_thread *thread = bpf_map_lookup_elem(&traced_threads, &tid);
    if (!thread)
        return 0;
    uint32_t tick = (uint32_t)bpf_jiffies64();
    thread->in_tick = thread->tick == tick ? thread->in_tick + 1 : 0;
    thread->tick = tick;
    if (thread->in_tick >= MOST_PER_TICK)
        return 0;
    uint64_t now = bpf_ktime_get_ns(), gap = now - thread->last_wakeup;
    thread->last_wakeup = now;
    struct {
        uint32_t magic;
        struct wakeup_note note;
    } record = {WAKEUP_MAGIC, {.tid = tid}};
    if (bpf_get_prandom_u32() % WAKER_INTERVAL_NS < gap)
        sample_waker(context, thread, gap, &record.note);
    bpf_perf_event_output(context, &notes, BPF_F_CURRENT_CPU, &record, sizeof record);
    return 0;
}
