/* Where script frames go in a native stack. */
#ifndef RUNTIMES_SPLICE_H
#define RUNTIMES_SPLICE_H

#include "runtime.h"

#define SAVED_REGISTER_COUNT 32

/* Whether a native frame is in one of the interpreter's loops. */
bool splice_is_loop(const struct splice *splice, size_t index);

/* The first such frame from `index` outwards, or the stack's depth. */
size_t splice_next_loop(const struct splice *splice, size_t index);

/* Gives each run to the native frame that holds its anchor, which any of its frames may carry. If
 * no frame has one, runs and loop frames are paired by count. */
void splice_place_runs(struct splice *splice);

/* The registers that calls preserve, by DWARF number, as they were in a native frame; 0 for the
 * others, and for those that the sample's stack and the CFI do not give. */
void splice_saved_registers(const struct splice *splice, size_t index,
                            uint64_t registers[SAVED_REGISTER_COUNT]);

/* The native frames with the script frames in their places. `names` has a frame for each of those;
 * `gap` stands for any that have no object or no place, and for the rest of a broken chain. Returns
 * the depth; `merged` needs room for both stacks and one more frame. */
size_t splice_merge(const struct splice *splice, const struct frame *names, struct frame gap,
                    struct frame *merged);

#endif
