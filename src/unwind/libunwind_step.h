/* Applies the host's .eh_frame. */
#ifndef UNWIND_LIBUNWIND_STEP_H
#define UNWIND_LIBUNWIND_STEP_H

#include "step.h"

struct libunwind;

struct libunwind *libunwind_new(void);
void libunwind_free(struct libunwind *libunwind);
/* Unlike other steps, this fails without ending the walk, which it then leaves as it was. */
bool step_by_libunwind(struct libunwind *libunwind, struct stack_walk *walk, struct frame frame,
                       bool is_signal_frame);

#endif
