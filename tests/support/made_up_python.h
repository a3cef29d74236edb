/* A made-up CPython process, in the layout of any supported version. An address is an offset. */
#ifndef TESTS_MADE_UP_PYTHON_H
#define TESTS_MADE_UP_PYTHON_H

#include "../../src/runtimes/chain.h"
#include "../../src/runtimes/python/objects.h"

#define MADE_PYTHON_VERSIONS 8
#define MADE_CODE_BYTES 16
#define MADE_FIRST_LINE 10

struct made_python {
    struct remote remote;
    struct interpreter interpreter;
    const struct python_layout *layout;
    uint64_t used, state, thread; /* the interpreter's state, and the newest thread's */
    uint64_t top, cframe;         /* of that thread */
    uint8_t bytes[1 << 18];
};

/* `version` counts from 0. Release it with free(). */
struct made_python *made_python_new(size_t version);

void made_python_set(struct made_python *made, uint64_t address, uint64_t value);
/* Of Latin-1 or UCS-2 if the characters allow, as Python does. */
uint64_t made_python_string(struct made_python *made, const uint32_t *text);
/* Its first half is on its first line, and the other two lines below. */
uint64_t made_python_code(struct made_python *made, const uint32_t *name, const uint32_t *file);
uint64_t made_python_globals(struct made_python *made, const uint32_t *module);

void made_python_add_thread(struct made_python *made, uint64_t id);
/* Calls the code on the newest thread, and returns the frame. `from_c` begins a run. */
uint64_t made_python_call(struct made_python *made, uint64_t code, uint64_t globals,
                          uint32_t offset, bool from_c);

void made_python_read(struct made_python *made, uint64_t thread_pointer, struct chain *chain);

#endif
