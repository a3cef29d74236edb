#ifndef UNWIND_UNWINDER_H
#define UNWIND_UNWINDER_H

#include "rules.h"
#include "step.h"

#include <symtop/unwind.h>

struct unwinder {
    struct object *kernel, *unknown;
    enum unwind_method method;
    struct rule_cache rules;
    struct libunwind *libunwind; /* made on first use */
    struct map call_sites;
    struct map chain_ends; /* whether a frame-pointer chain that ends at an address is whole */
    size_t depth, kernel_depth;
    jit_rule_finder *find_jit_rule;
    void *jit_context;
    struct frame frames[MAX_STACK_DEPTH];
    uint64_t stack_pointers[MAX_STACK_DEPTH + 1], addresses[MAX_STACK_DEPTH];
};

#endif
