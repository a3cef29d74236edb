/* Where script frames go in a native stack. */
#ifndef RUNTIMES_SPLICE_H
#define RUNTIMES_SPLICE_H

#include "runtime.h"

#define SAVED_REGISTER_COUNT 32

/* Whether a native frame is in one of the interpreter's loops. */
bool splice_is_loop(const struct splice *splice, size_t index);

/* Gives each run to the native frame that holds its anchor, which any of its frames may carry. If
 * no frame has one, runs and loop frames are paired by count. */
void splice_place_runs(struct splice *splice);

/* The registers that calls preserve, by DWARF number, as they were in a native frame; 0 for the
 * others, and for those that the sample's stack and the CFI do not give. */
void splice_saved_registers(const struct splice *splice, size_t index,
                            uint64_t registers[SAVED_REGISTER_COUNT]);

#endif
