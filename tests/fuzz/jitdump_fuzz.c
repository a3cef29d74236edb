/* A jitdump file, read in small pieces. */
#include "../../src/objects/jit/jitdump.h"

#include <symtop/memory.h>

#include <string.h>

#define PIECE_SIZE 128

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_name(void *context, const struct jitdump_code *code)
{
    (void)context;
    if (code->name && strlen(code->name) >= PIECE_SIZE)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t offset = 0;
    for (int64_t step = 1; step > 0; offset += (size_t)MAX(step, 0)) {
        if (offset > size)
            abort();
        size_t left = size - offset;
        step = jitdump_parse(data + offset, MIN(left, PIECE_SIZE), offset, left, check_name, NULL);
    }
    return 0;
}
