/* V8's frames on the native stack. All keep a frame pointer. */
#ifndef RUNTIMES_V8_FRAMES_H
#define RUNTIMES_V8_FRAMES_H

#include "../stack_runtime.h"
#include "layout.h"

/* A struct stack_runtime's operations. The layout, and the object that has the builtins, must
 * outlast the process. */
void *v8_process_new(const struct v8_layout *layout, const struct object *object);
void v8_process_free(void *process);
enum owned_result v8_process_step(void *state, struct stack_step *step);

#endif
