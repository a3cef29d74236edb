/* The step that a runtime takes for a frame of its own. */
#ifndef UNWIND_OWNED_FRAME_H
#define UNWIND_OWNED_FRAME_H

#include "unwinder.h"

/* `index` is the frame's in the stack. */
enum owned_result step_by_owner(struct unwinder *unwinder, struct stack_walk *walk,
                                struct frame frame, size_t index);

#endif
