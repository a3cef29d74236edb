/* Interpreted and baseline frames hold their bytecode array, which does not lead back to its
 * function. The frame's closure does, but the collector may since have put another in its place. */
#ifndef RUNTIMES_V8_BYTECODE_H
#define RUNTIMES_V8_BYTECODE_H

#include "../stack_runtime.h"
#include "scripts.h"

struct v8_bytecode_frame {
    uint64_t closure, bytecode;
    int32_t offset; /* from the array's tagged pointer; 0 where unknown */
    /* Otherwise `bytecode` may be left over from an earlier frame, and only the closure counts. */
    bool is_certain;
};

struct v8_bytecodes;

struct v8_bytecodes *v8_bytecodes_new(void);
void v8_bytecodes_free(struct v8_bytecodes *bytecodes);
size_t v8_bytecodes_memory(const struct v8_bytecodes *bytecodes);

/* Adds the frame's function, if one is known to have that bytecode. */
bool v8_bytecodes_name(struct v8_bytecodes *bytecodes, const struct v8_heap *heap,
                       struct v8_scripts *scripts, struct stack_step *step,
                       const struct v8_bytecode_frame *frame);

#endif
