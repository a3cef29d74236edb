/* What came of a queued sample that was unwound again, with a runtime's help. */
#ifndef SYMTOP_LATE_UNWINDING_H
#define SYMTOP_LATE_UNWINDING_H

#include <symtop/stack_cut.h>

#include <stdint.h>

struct late_unwinding {
    int32_t tid;
    uint32_t copy_end;
    uint64_t root; /* the stack pointer of its outermost frame, or 0 */
    enum stack_cut cut;
};

#endif
