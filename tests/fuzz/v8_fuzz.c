/* The input answers each read of V8's heap in turn, so memory also changes between reads. */
#include "../../src/runtimes/v8/bytecode.h"
#include "../../src/runtimes/v8/maglev.h"

#include <symtop/cursor.h>

#include <errno.h>

#define HEAP 0x10000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct fuzzed_heap {
    struct remote remote;
    struct cursor in;
};

/* A word that is likely to mean something. */
static uint64_t next_word(struct cursor *in)
{
    uint64_t choice = cursor_u8(in), value = choice / 4;
    const uint64_t words[] = {HEAP + value * 64 + 1, value << 32, value, -value << 32};
    return choice == UINT8_MAX ? cursor_u64(in) : words[choice % 4];
}

static int read_heap(struct remote *remote, void *into, uint64_t address, size_t size)
{
    (void)address;
    struct cursor *in = &((struct fuzzed_heap *)remote)->in;
    memset(into, 0, size);
    if (size == sizeof(uint64_t))
        memcpy(into, &(uint64_t){next_word(in)}, size);
    else if (size == sizeof(uint16_t))
        cursor_copy(in, into, 1);
    else
        cursor_copy(in, into, MIN(size, 256));
    return in->overrun ? -EFAULT : 0;
}

static const struct v8_layout made_up_layout = {.map_type = 12,
                                                .array_length = 8,
                                                .array_data = 16,
                                                .first_nonstring_type = 128,
                                                .shared_type = 129,
                                                .scope_type = 130,
                                                .script_type = 131,
                                                .bytecode_type = 132,
                                                .code_type = 133,
                                                .stream_type = 134,
                                                .string_length = 12,
                                                .string_chars = 16,
                                                .scope_local_count = 2,
                                                .scope_first_local = 3,
                                                .bytecode_data = 54,
                                                .deopt_literals = 2};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct object_store *store;
    store = store ? store : object_store_new(&(struct object_store_options){.recorded = true});
    struct fuzzed_heap memory = {{read_heap}, cursor_over(data, size)};
    struct cursor *in = &memory.in;
    struct v8_layout layout = made_up_layout;
    layout.version = cursor_u8(in) % 2 ? 1306 : 1002;
    struct v8_heap heap = {&layout, &memory.remote, NULL};
    struct v8_scripts *scripts = v8_scripts_new(store, 0);
    struct v8_bytecodes *bytecodes = v8_bytecodes_new();
    while (in->left && !in->overrun) {
        uint8_t choice = cursor_u8(in);
        uint64_t object = HEAP + choice / 8 * 64UL + 1;
        struct v8_positions positions = {0};
        struct stack_step step = {
            .store = store, .memory = &memory.remote, .time = size - in->left};
        step.read_at = step.time + 1;
        char text[40];
        if (choice % 8 == 0 && v8_string_text(&heap, object, text, sizeof text) &&
            !memchr(text, '\0', sizeof text))
            abort();
        if (choice % 8 == 1)
            v8_positions_read(&heap, object, &positions);
        if (choice % 8 == 2)
            v8_maglev_positions(&heap, scripts, &(struct v8_maglev_code){HEAP, 64, object},
                                &positions);
        const struct v8_function *function =
            choice % 8 == 3 ? v8_scripts_function(scripts, &heap, object) : NULL;
        if (function && !v8_function_frame(function, cursor_u8(in) - 1).object)
            abort();
        if (choice % 8 > 3)
            v8_bytecodes_name(
                bytecodes, &heap, scripts, &step,
                &(struct v8_bytecode_frame){object, object + 64, cursor_u8(in), choice % 2});
        v8_position_at(&positions, choice);
        vec_free(&step.functions);
        vec_free(&positions.entries);
        vec_free(&positions.calls);
    }
    v8_bytecodes_free(bytecodes);
    v8_scripts_free(scripts);
    return 0;
}
