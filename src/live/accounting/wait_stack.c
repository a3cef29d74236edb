#include "wait_stack.h"

void wait_stack_free(struct wait_stack *stack)
{
    batch_free(&stack->held);
    vec_free(&stack->kernel_frames);
}

void wait_stack_set(struct wait_stack *stack, struct unwound_stack unwound, bool leaf_only)
{
    size_t kernel_depth = 0;
    while (kernel_depth < unwound.depth &&
           object_kind(unwound.frames[kernel_depth].object) == OBJECT_KERNEL)
        kernel_depth++;
    /* Snapshots lack the scheduler's own frame, so a switch's sample drops it too. */
    size_t first = leaf_only ? MIN(kernel_depth, unwound.depth - 1) : kernel_depth > 1;
    size_t end = leaf_only ? first + 1 : unwound.depth;
    struct batch *held = &stack->held;
    batch_clear(held);
    for (size_t i = 0; !leaf_only && !kernel_depth && i < stack->kernel_frames.count; i++)
        vec_push(&held->frames, stack->kernel_frames.items[i]);
    stack->kernel_depth = held->frames.count + kernel_depth - first;
    for (size_t i = first; i < end; i++)
        vec_push(&held->frames, unwound.frames[i]);
    batch_use_frames(held, 0);
    stack->cut = leaf_only ? STACK_WHOLE : unwound.cut;
}

struct unwound_stack wait_stack_get(const struct wait_stack *stack, bool with_kernel)
{
    size_t depth = stack->held.frames.count;
    size_t skipped = with_kernel ? 0 : MIN(stack->kernel_depth, depth - 1);
    return (struct unwound_stack){.frames = stack->held.frames.items + skipped,
                                  .depth = depth - skipped};
}

uint64_t wait_stack_user_hash(const struct wait_stack *stack)
{
    uint64_t hash = 0;
    for (size_t i = stack->kernel_depth; i < stack->held.frames.count; i++) {
        struct frame frame = stack->held.frames.items[i];
        hash = hash_mix(hash_mix(hash + object_id(frame.object)) + frame.address);
    }
    return hash;
}
