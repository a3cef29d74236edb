/* Whether the current task is the target's. It uses no kernel structure's layout, as reading BTF
 * would cost more than the filter saves. */
#ifndef LIVE_THREADS_FILTER_BPF_H
#define LIVE_THREADS_FILTER_BPF_H

#include "filter_protocol.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* The kernel tells only such programs the current task. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct filter_settings settings = {0};

/* A bit for each pid, which symtop sets once it knows of the process. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, uint64_t);
} target_pids SEC(".maps");

/* The target's latest tasks by their addresses, for the moments until then. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, uint64_t);
    __type(value, uint32_t);
} new_tasks SEC(".maps");

/* In doubt it is, since symtop drops a bystander's sample anyway. */
static __always_inline int is_target(void)
{
    struct bpf_pidns_info ids = {.tgid = bpf_get_current_pid_tgid() >> 32};
    if (settings.pid_namespace_inode &&
        bpf_get_ns_current_pid_tgid(settings.pid_namespace_device, settings.pid_namespace_inode,
                                    &ids, sizeof ids) < 0)
        return 1;
    uint32_t index = ids.tgid / PIDS_PER_WORD;
    const uint64_t *word = bpf_map_lookup_elem(&target_pids, &index);
    uint64_t task = bpf_get_current_task();
    return !word || (*word >> ids.tgid % PIDS_PER_WORD & 1) ||
           bpf_map_lookup_elem(&new_tasks, &task);
}

#endif
