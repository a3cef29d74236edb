/* What the readers of script frames need from the rest of a live run. */
#ifndef SYMTOP_RUNTIMES_OPTIONS_H
#define SYMTOP_RUNTIMES_OPTIONS_H

#include <symtop/objects.h>

struct runtimes_options {
    struct object_store *store;
    bool no_bpf;
    /* Both are called on any thread. `raise` may be called within a round. */
    void *context;
    void (*raise)(void *context, const struct notice *notice);
    /* Sets the program (PERF_EVENT_IOC_SET_BPF) on every counter that writes to this ring set, and
     * on those opened later. The descriptor stays the module's. Returns 0 or a negative errno. */
    int (*attach)(void *context, size_t ring_set, int program_fd);
};

#endif
