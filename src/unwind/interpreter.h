#ifndef UNWIND_INTERPRETER_H
#define UNWIND_INTERPRETER_H

#include "step.h"

/* Applies any row of any architecture. */
bool step_by_row(struct stack_walk *walk, const struct cfi_row *row);

#endif
