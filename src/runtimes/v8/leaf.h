/* Where a thread stopped, the frame pointer may still be the caller's: in a prologue, an epilogue
 * or a builtin that makes no frame. The instructions tell. */
#ifndef RUNTIMES_V8_LEAF_H
#define RUNTIMES_V8_LEAF_H

#include "../stack_runtime.h"
#include "code.h"

enum v8_leaf_state {
    V8_LEAF_UNKNOWN,
    V8_LEAF_FRAMED,
    V8_LEAF_FRAMELESS,
};

struct v8_leaves;

struct v8_leaves *v8_leaves_new(void);
void v8_leaves_free(struct v8_leaves *leaves);
size_t v8_leaves_memory(const struct v8_leaves *leaves);

/* `code` is NULL for a builtin. Without a frame, it gives the return address. */
enum v8_leaf_state v8_leaf_state(struct v8_leaves *leaves, struct stack_step *step,
                                 const struct v8_code *code, uint64_t *return_address);

/* Whether anything is mapped to run there. */
bool v8_is_code_address(const struct owned_frame *frame, uint64_t address);

#endif
