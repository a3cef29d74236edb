/* The frames of a thread's current wait. A zeroed one is empty. */
#ifndef LIVE_ACCOUNTING_WAIT_STACK_H
#define LIVE_ACCOUNTING_WAIT_STACK_H

#include <symtop/batch.h>
#include <symtop/unwind.h>

struct wait_stack {
    struct batch held; /* only its frames */
    size_t kernel_depth;
    enum stack_cut cut;
    /* Of a snapshot, whose user frames are set only once their script frames have come. */
    VEC(struct frame) kernel_frames;
};

void wait_stack_free(struct wait_stack *stack);
/* With `leaf_only`, keeps just the innermost user frame. */
void wait_stack_set(struct wait_stack *stack, struct unwound_stack unwound, bool leaf_only);
struct unwound_stack wait_stack_get(const struct wait_stack *stack, bool with_kernel);
uint64_t wait_stack_user_hash(const struct wait_stack *stack);

#endif
