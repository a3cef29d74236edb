/* Runs at each sample, and drops a bystander's before the kernel copies its stack. A counter takes
 * one program, so it then hands over to any other. */
#include "filter.bpf.h"

#define DROP_SAMPLE 0
#define KEEP_SAMPLE 1

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __type(key, uint32_t);
    __type(value, uint32_t);
} next_programs SEC(".maps");

SEC("perf_event")
int symtop_filter(void *context)
{
    if (!is_target())
        return DROP_SAMPLE;
    bpf_tail_call(context, &next_programs, (uint32_t)settings.ring_set);
    return KEEP_SAMPLE;
}
