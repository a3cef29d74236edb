/* CPython 3.9 to 3.14, as a program or embedded, with or without the GIL. */
#ifndef RUNTIMES_PYTHON_H
#define RUNTIMES_PYTHON_H

#include "../runtime.h"

extern const struct runtime python_runtime;

#endif
