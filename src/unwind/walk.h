#ifndef UNWIND_WALK_H
#define UNWIND_WALK_H

#include "unwinder.h"

#include <symtop/cursor.h>

/* Appends the user frames, of which there is at least one. There must be room for that one.
 * `chain` is the user part of the call chain, and may be empty. */
enum stack_cut walk_stack(struct unwinder *unwinder, struct stack_walk *walk,
                          const struct cursor *chain);

#endif
