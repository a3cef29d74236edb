/* From a sample's call chain, registers and stack bytes to frames. Each reader has an unwinder of
 * its own, which holds its caches; it reads nothing but the sample and the objects. */
#ifndef SYMTOP_UNWIND_H
#define SYMTOP_UNWIND_H

#include <symtop/address_space.h>
#include <symtop/records.h>

#define MAX_STACK_DEPTH 4096

enum unwind_method {
    UNWIND_AUTO,
    UNWIND_LIBUNWIND, /* every frame takes the general path */
};

struct unwinder;

struct unwound_stack {
    const struct frame *frames; /* leaf first, at least one; valid until the next call */
    size_t depth;
    enum stack_cut cut;
};

struct unwinder *unwinder_new(struct object_store *store, enum unwind_method method);
void unwinder_free(struct unwinder *unwinder);

/* Gives the kernel frames of the call chain, then the user frames: from the stack bytes where the
 * sample has room for any, else from the call chain, else the sampled address alone. */
struct unwound_stack unwind_sample(struct unwinder *unwinder, const struct record *sample,
                                   const struct address_space *space);

/* The same for a blocked thread, of whose registers procfs tells only these two. */
struct unwound_stack unwind_snapshot(struct unwinder *unwinder, uint64_t pc, uint64_t sp,
                                     const void *stack, size_t stack_size, size_t stack_capacity,
                                     const struct address_space *space, uint64_t time);

/* The sample_regs_user to ask the kernel for. */
uint64_t unwind_register_mask(void);

#endif
