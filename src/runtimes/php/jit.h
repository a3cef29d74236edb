/* The code that opcache's JIT writes, which runs in the frame of execute_ex. */
#ifndef RUNTIMES_PHP_JIT_H
#define RUNTIMES_PHP_JIT_H

#include "../runtime.h"

/* Sets the interpreter's state. Returns 0 or -EAGAIN. */
int php_find_jit_memory(struct interpreter *interpreter, int32_t pid);
bool php_is_jit_code(const struct interpreter *interpreter, uint64_t address);
jit_rule_finder php_find_jit_rule;

#endif
