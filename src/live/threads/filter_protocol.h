/* What filter.bpf.c, forks.bpf.c and symtop agree on. */
#ifndef LIVE_THREADS_FILTER_PROTOCOL_H
#define LIVE_THREADS_FILTER_PROTOCOL_H

#include <stdint.h>

#define PIDS_PER_WORD 64

struct filter_settings {
    uint64_t pid_namespace_device, pid_namespace_inode; /* 0 for the first namespace */
    uint64_t ring_set;
};

#endif
