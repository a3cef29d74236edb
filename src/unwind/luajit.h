#ifndef UNWIND_LUAJIT_H
#define UNWIND_LUAJIT_H

#include "unwinder.h"

/* The rule for generated code in a process that has LuaJIT. Returns whether it is one. */
bool luajit_find_rule(struct unwinder *unwinder, const struct stack_walk *walk,
                      struct jit_rule *rule);

#endif
