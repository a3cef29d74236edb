/* Steps out of generated code by the rule that its runtime gives. */
#ifndef UNWIND_JIT_RULE_H
#define UNWIND_JIT_RULE_H

#include "unwinder.h"

/* Fails without ending the walk, which it then leaves as it was. */
bool step_by_jit_rule(struct unwinder *unwinder, struct stack_walk *walk, struct jit_rule rule);

#endif
