#ifndef UNWIND_NO_CFI_H
#define UNWIND_NO_CFI_H

#include "step.h"

/* Follows the frame pointer, or finds the call. `call_sites` is the cache of call_site_at(). */
bool step_without_cfi(struct stack_walk *walk, struct frame frame, struct map *call_sites);

#endif
