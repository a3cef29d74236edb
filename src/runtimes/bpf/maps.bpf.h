/* The maps that every program shares. symtop creates them, and so decides their sizes. */
#ifndef RUNTIMES_BPF_MAPS_BPF_H
#define RUNTIMES_BPF_MAPS_BPF_H

#include "protocol.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* The kernel lets only such programs read user memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Anything else would drop the sample. */
#define KEEP_SAMPLE 1

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct cpu_scratch);
} scratches SEC(".maps");

static __always_inline struct cpu_scratch *own_scratch(void)
{
    uint32_t cpu = bpf_get_smp_processor_id();
    return bpf_map_lookup_elem(&scratches, &cpu);
}

#endif
