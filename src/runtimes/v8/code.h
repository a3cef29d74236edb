/* The machine code that V8 has generated in one process. It is found from an address within it,
 * since a closure may have moved by the time it is read, and may have other code by then. */
#ifndef RUNTIMES_V8_CODE_H
#define RUNTIMES_V8_CODE_H

#include "../lifetime.h"
#include "positions.h"
#include "scripts.h"

enum v8_code_kind {
    V8_CODE_STUB,
    V8_CODE_REGEXP,
    V8_CODE_BASELINE,
    V8_CODE_OPTIMIZED,
};

struct v8_code {
    uint64_t header, start, size;
    enum v8_code_kind kind;
    uint64_t id;    /* of the optimization; never reused in an isolate */
    uint64_t owner; /* the SharedFunctionInfo, or for baseline code the bytecode array */
    struct lifetime lifetime;

    /* Of optimized code, once a frame has borne it out. */
    const struct v8_function *function;
    struct v8_positions positions;
};

struct v8_codes;

struct v8_codes *v8_codes_new(void);
void v8_codes_free(struct v8_codes *codes);
size_t v8_codes_memory(const struct v8_codes *codes);

/* The code that holds an address, or NULL. It lasts until the next call. */
struct v8_code *v8_codes_find(struct v8_codes *codes, const struct v8_heap *heap,
                              const struct stack_step *step, uint64_t address);

/* Adds the functions that run at an address of optimized code. Unless reads before and after the
 * sample saw it, other code may have been there, and the frame's closure must be the code's. */
bool v8_codes_name(struct v8_codes *codes, struct v8_code *code, const struct v8_heap *heap,
                   struct v8_scripts *scripts, struct stack_step *step, uint64_t address,
                   uint64_t closure);

#endif
