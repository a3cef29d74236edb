/* Maglev's code has no table of positions. But for each call and each check it records the frames
 * that deoptimization would have to make, and those are the inlined functions. */
#ifndef RUNTIMES_V8_MAGLEV_H
#define RUNTIMES_V8_MAGLEV_H

#include "positions.h"
#include "scripts.h"

struct v8_maglev_code {
    uint64_t start, size;
    uint64_t data; /* for deoptimization */
};

/* Gives what a table would, less the characters. A call's position is exact. Other code counts as
 * inlined only if the calls or checks on both sides of it are. Gives nothing where the data is
 * damaged, or of an unknown form. */
void v8_maglev_positions(const struct v8_heap *heap, struct v8_scripts *scripts,
                         const struct v8_maglev_code *code, struct v8_positions *positions);

#endif
