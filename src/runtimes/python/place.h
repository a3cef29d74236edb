/* Which call of _PyEval_EvalFrameDefault runs each frame, and what a sample shows of it. */
#ifndef RUNTIMES_PYTHON_PLACE_H
#define RUNTIMES_PYTHON_PLACE_H

#include "../runtime.h"

void python_place(struct splice *splice);
size_t python_witnesses(const struct splice *splice, unsigned round, uint64_t *addresses,
                        size_t capacity);

#endif
