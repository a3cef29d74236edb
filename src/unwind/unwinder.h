#ifndef UNWIND_UNWINDER_H
#define UNWIND_UNWINDER_H

#include "derived.h"
#include "rules.h"

#include <symtop/unwind.h>

/* Where each register lies among a sample's, for the last mask seen. */
struct register_order {
    const struct arch *arch;
    uint64_t mask, known;
    uint8_t places[CFI_REGISTER_COUNT];
};

struct unwinder {
    struct object *kernel, *unknown;
    enum unwind_method method;
    struct register_order register_order;
    struct rule_cache rules;
    struct libunwind *libunwind; /* made on first use */
    struct derived_cache derived;
    struct map call_sites, chain_facts, luajit_interpreters;
    size_t depth, kernel_depth;
    jit_rule_finder *find_jit_rule;
    void *jit_context;
    owned_frame_step *owner_step;
    void *owner_context;
    bool lacks_cfi;
    struct frame frames[MAX_STACK_DEPTH];
    uint64_t stack_pointers[MAX_STACK_DEPTH + 1], addresses[MAX_STACK_DEPTH];
};

/* For a frame whose stack pointer is not known. */
static inline void unwinder_add_frame(struct unwinder *unwinder, struct frame frame,
                                      uint64_t address)
{
    unwinder->addresses[unwinder->depth] = address;
    unwinder->stack_pointers[unwinder->depth] = 0;
    unwinder->frames[unwinder->depth++] = frame;
}

#endif
