/* The user part of the call chain, which the kernel gets by following frame pointers. It crosses to
 * other stacks and goes beyond the copy, but passes over the caller of a function that has no frame
 * pointer, and may end in rubbish. */
#ifndef UNWIND_CHAIN_H
#define UNWIND_CHAIN_H

#include "unwinder.h"

#include <symtop/cursor.h>

enum frame_pointer_use {
    FP_OWN,       /* it points at the function's frame record, as far as is known */
    FP_UNTOUCHED, /* it is a caller's */
    FP_OTHER_USE,
};

enum frame_pointer_use frame_pointer_use(struct unwinder *unwinder, struct frame frame,
                                         bool is_exact);

/* Appends the frames of `chain`, which starts with the sampled address. */
enum stack_cut chain_add(struct unwinder *unwinder, struct stack_walk *walk, struct cursor chain);

/* Goes on from the last frame of a walk that was cut, if the chain passes through it. `sampled_fp`
 * is the frame pointer at which the chain began. */
enum stack_cut chain_continue(struct unwinder *unwinder, struct stack_walk *walk,
                              struct cursor chain, uint64_t sampled_fp);

#endif
