/* The lines of a perf-PID.map file: "START SIZE NAME", with the numbers in hexadecimal. */
#ifndef OBJECTS_JIT_JIT_MAP_H
#define OBJECTS_JIT_JIT_MAP_H

#include <stddef.h>
#include <stdint.h>

typedef void jit_map_visitor(void *context, uint64_t start, uint64_t size, const char *name);

/* Visits each well-formed line that has its newline; `text` is modified. Returns the number of
 * bytes up to the last newline, since what follows is still being written. */
size_t jit_map_parse(char *text, size_t size, jit_map_visitor *visit, void *context);

#endif
