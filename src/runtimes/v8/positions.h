/* The tables that lead from an offset in bytecode or machine code to a place in the source. */
#ifndef RUNTIMES_V8_POSITIONS_H
#define RUNTIMES_V8_POSITIONS_H

#include "scripts.h"

#include <symtop/vec.h>

struct v8_position {
    int32_t offset;    /* in the code; the position holds up to the next one's */
    int32_t character; /* in the script, or -1 */
    int32_t inlining;  /* an index among the code's inlined calls, or -1 */
};

#define V8_MAX_INLINED_CALLS 4096

struct v8_inlined_call {
    const struct v8_function *callee;
    struct v8_position position;
};

struct v8_positions {
    VEC(struct v8_position) entries;
    VEC(struct v8_inlined_call) calls;
};

/* Of V8's packed form. */
struct v8_position v8_position_unpack(uint64_t packed);

/* `table` is a byte array. Returns false, and gives no entry, if it is none or is damaged. */
bool v8_positions_read(const struct v8_heap *heap, uint64_t table, struct v8_positions *positions);
/* NULL before the first. */
const struct v8_position *v8_position_at(const struct v8_positions *positions, int64_t offset);

#endif
