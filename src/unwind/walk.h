#ifndef UNWIND_WALK_H
#define UNWIND_WALK_H

#include "unwinder.h"

/* Appends the user frames, of which there is at least one. There must be room for that one. */
enum stack_cut walk_stack(struct unwinder *unwinder, struct stack_walk *walk);

#endif
