/* The scripts of one process, and the names of their functions. */
#ifndef RUNTIMES_V8_SCRIPTS_H
#define RUNTIMES_V8_SCRIPTS_H

#include "heap.h"

#include <symtop/objects.h>

struct v8_scripts;
struct v8_function; /* lasts as long as the scripts */

struct v8_scripts *v8_scripts_new(struct object_store *store, int32_t pid);
void v8_scripts_free(struct v8_scripts *scripts);
size_t v8_scripts_memory(const struct v8_scripts *scripts);

/* The function of a SharedFunctionInfo, or NULL. */
const struct v8_function *v8_scripts_function(struct v8_scripts *scripts,
                                              const struct v8_heap *heap, uint64_t shared);
/* A function of no script, such as a gap. `name` must be a literal. */
struct frame v8_scripts_label(struct v8_scripts *scripts, const char *name);

/* With the line of a character of its script, or for -1 its first line. */
struct frame v8_function_frame(const struct v8_function *function, int32_t character);

#endif
