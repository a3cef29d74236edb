/* Runs at each clone, so that the filter lets a child of the target pass from its first moment. */
#include "filter.bpf.h"

SEC("raw_tp")
int symtop_forks(const uint64_t *arguments)
{
    uint64_t child = arguments[0];
    uint32_t unused = 0;
    /* A task that has gone may have had the same address. */
    if (is_target())
        bpf_map_update_elem(&new_tasks, &child, &unused, BPF_ANY);
    else
        bpf_map_delete_elem(&new_tasks, &child);
    return 0;
}
