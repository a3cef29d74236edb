/* Finds the frame pointer of a blocked thread, which procfs does not give, where no callee has
 * saved it. A frame's unused bytes often hold old frame records whose chain reaches the root, so a
 * walk alone proves nothing: the function's prologue, or a direct call to it, must agree. */
#ifndef UNWIND_FP_RECOVERY_H
#define UNWIND_FP_RECOVERY_H

#include "unwinder.h"

/* walk_stack() for a walk that has only the stack pointer and the program counter. */
enum stack_cut walk_stack_without_fp(struct unwinder *unwinder, const struct stack_walk *start);

#endif
