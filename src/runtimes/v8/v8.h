/* V8, as Node has it. */
#ifndef RUNTIMES_V8_V8_H
#define RUNTIMES_V8_V8_H

#include "../runtime.h"

extern const struct runtime v8_runtime;

#endif
