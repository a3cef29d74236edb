#ifndef UNWIND_UNWINDER_H
#define UNWIND_UNWINDER_H

#include "rules.h"
#include "walk.h"

#include <symtop/unwind.h>

struct unwinder {
    struct object *kernel, *unknown;
    enum unwind_method method;
    struct rule_cache rules;
    struct libunwind *libunwind; /* made on first use */
    struct map call_sites;
    struct map chain_ends; /* whether a frame-pointer chain that ends at an address is whole */
    size_t depth;
    struct frame frames[MAX_STACK_DEPTH];
};

/* Appends the user frames, of which there is at least one. There must be room for that one. */
enum stack_cut walk_stack(struct unwinder *unwinder, struct walk *walk);

#endif
