/* The part of a function that the compiler has moved away as unlikely. */
#ifndef RUNTIMES_COLD_PART_H
#define RUNTIMES_COLD_PART_H

#include "runtime.h"

/* `function` is an ELF address in the interpreter's object. The range is empty if there is none. */
struct code_range find_cold_part(const struct interpreter *interpreter, uint64_t function);

#endif
