#include "made_up_python.h"

#include "../../src/runtimes/python/python.h"

#include <errno.h>
#include <string.h>

#define OBJECT_BYTES 256

static int read_made(struct remote *remote, void *into, uint64_t address, size_t size)
{
    const struct made_python *made = (const struct made_python *)remote;
    if (address < OBJECT_BYTES || address + size > made->used)
        return -EFAULT;
    memcpy(into, made->bytes + address, size);
    return 0;
}

static uint64_t allocate(struct made_python *made, size_t size)
{
    uint64_t address = made->used;
    made->used += (size + 15) / 16 * 16;
    if (made->used > sizeof made->bytes)
        abort();
    return address;
}

void made_python_set(struct made_python *made, uint64_t address, uint64_t value)
{
    memcpy(made->bytes + address, &value, sizeof value);
}

static void set_32(struct made_python *made, uint64_t address, uint32_t value)
{
    memcpy(made->bytes + address, &value, sizeof value);
}

struct made_python *made_python_new(size_t version)
{
    static const unsigned minors[MADE_PYTHON_VERSIONS] = {9, 10, 11, 12, 13, 14, 13, 14};
    struct made_python *made = mem_zalloc(1, sizeof *made);
    const struct python_layout *layout = &python_version_of(minors[version], version >= 6)->layout;
    made->remote.read = read_made;
    made->layout = layout;
    made->used = OBJECT_BYTES;
    /* Of these two large structs, only the part with the members in use is made. */
    made->used += MAX(layout->runtime_interpreters, layout->interpreter_next);
    struct python_image image = {.layout = *layout};
    image.runtime = allocate(made, 8) - layout->runtime_interpreters;
    made->state = allocate(made, OBJECT_BYTES) - layout->interpreter_next;
    image.code_type = allocate(made, OBJECT_BYTES);
    made_python_set(made, image.code_type + layout->type_name, allocate(made, 8));
    made_python_set(made, image.runtime + layout->runtime_interpreters, made->state);
    memcpy(made->interpreter.layout, &image, sizeof image);
    return made;
}

uint64_t made_python_string(struct made_python *made, const uint32_t *text)
{
    const struct python_layout *layout = made->layout;
    uint32_t largest = 0;
    size_t length = 0;
    for (; text[length]; length++)
        largest = MAX(largest, text[length]);
    uint32_t width = largest < 0x100 ? 1 : largest < 0x10000 ? 2 : 4, is_ascii = largest < 0x80;
    uint64_t data = is_ascii ? layout->string_ascii_data : layout->string_other_data;
    uint64_t string = allocate(made, data + length * width);
    made_python_set(made, string + layout->string_length, length);
    set_32(made, string + layout->string_state,
           width << layout->string_kind_bit | 1U << layout->string_compact_bit |
               is_ascii << layout->string_ascii_bit);
    for (size_t i = 0; i < length; i++)
        memcpy(made->bytes + string + data + i * width, &text[i], width);
    return string;
}

static uint64_t make_bytes(struct made_python *made, const void *bytes, size_t size)
{
    uint64_t object = allocate(made, made->layout->bytes_data + size);
    made_python_set(made, object + made->layout->object_size, size);
    memcpy(made->bytes + object + made->layout->bytes_data, bytes, size);
    return object;
}

static uint64_t make_lines(struct made_python *made)
{
    if (made->layout->minor == 9)
        return make_bytes(made, "\x08\x02", 2);
    if (made->layout->minor == 10)
        return make_bytes(made, "\x08\x00\x08\x02", 4);
    return make_bytes(made, "\x83\x11\xeb\x04", 4);
}

uint64_t made_python_code(struct made_python *made, const uint32_t *name, const uint32_t *file)
{
    const struct python_layout *layout = made->layout;
    uint64_t code = allocate(made, layout->code_size + MADE_CODE_BYTES);
    made_python_set(made, code, 1);
    made_python_set(made, code + layout->object_type,
                    python_image_of(made->interpreter.layout)->code_type);
    made_python_set(made, code + layout->code_name, made_python_string(made, name));
    made_python_set(made, code + layout->code_file, made_python_string(made, file));
    made_python_set(made, code + layout->code_lines, make_lines(made));
    set_32(made, code + layout->code_first_line, MADE_FIRST_LINE);
    if (layout->minor >= PYTHON_PLAIN_FRAMES)
        made_python_set(made, code + layout->object_size,
                        MADE_CODE_BYTES / PYTHON_INSTRUCTION_SIZE);
    else
        made_python_set(made, code + layout->code_instructions,
                        make_bytes(made, (uint8_t[MADE_CODE_BYTES]){0}, MADE_CODE_BYTES));
    return code;
}

uint64_t made_python_globals(struct made_python *made, const uint32_t *module)
{
    const struct python_layout *layout = made->layout;
    const size_t index_bytes = 8;
    uint64_t dictionary = allocate(made, layout->dict_keys + 8), keys = allocate(made, 80);
    made_python_set(made, dictionary + layout->dict_keys, keys);
    made->bytes[keys + layout->keys_size] = layout->minor < PYTHON_PLAIN_FRAMES ? 8 : 3;
    uint64_t key = keys + layout->keys_indices + index_bytes + 8; /* after its hash */
    made_python_set(made, key, made_python_string(made, U"__name__"));
    made_python_set(made, key + 8, made_python_string(made, module));
    return dictionary;
}

static void enter_cframe(struct made_python *made)
{
    uint64_t cframe = allocate(made, 32);
    made_python_set(made, cframe + made->layout->cframe_previous, made->cframe);
    made_python_set(made, made->thread + made->layout->thread_frame, cframe);
    made->cframe = cframe;
}

void made_python_add_thread(struct made_python *made, uint64_t id)
{
    const struct python_layout *layout = made->layout;
    uint64_t thread = allocate(made, OBJECT_BYTES);
    made_python_set(made, thread + layout->thread_id, id);
    made_python_set(made, thread + layout->thread_interpreter, made->state);
    made_python_set(made, thread + layout->thread_next, made->thread);
    if (made->thread)
        made_python_set(made, made->thread + layout->thread_previous, thread);
    made_python_set(made, made->state + layout->interpreter_threads, thread);
    made->thread = thread;
    made->top = made->cframe = 0;
    if (layout->cframe_previous)
        enter_cframe(made);
}

static uint64_t push_frame(struct made_python *made)
{
    const struct python_layout *layout = made->layout;
    uint64_t frame = allocate(made, layout->frame_size);
    made_python_set(made, frame + layout->frame_previous, made->top);
    made_python_set(made,
                    layout->cframe_previous ? made->cframe + layout->cframe_frame
                                            : made->thread + layout->thread_frame,
                    frame);
    return made->top = frame;
}

uint64_t made_python_call(struct made_python *made, uint64_t code, uint64_t globals,
                          uint32_t offset, bool from_c)
{
    const struct python_layout *layout = made->layout;
    if (from_c && layout->cframe_previous)
        enter_cframe(made);
    if (from_c && layout->owner_shim)
        made->bytes[push_frame(made) + layout->frame_owner] = (uint8_t)layout->owner_shim;
    uint64_t frame = push_frame(made);
    made_python_set(made, frame + layout->frame_code, code | (layout->minor >= 14));
    made_python_set(made, frame + layout->frame_globals, globals);
    if (layout->minor >= PYTHON_PLAIN_FRAMES) {
        made_python_set(made, frame + layout->frame_instruction,
                        code + layout->code_instructions + offset);
    } else {
        set_32(made, frame + layout->frame_instruction, layout->minor == 9 ? offset : offset / 2);
        made->bytes[frame + layout->frame_state] = (uint8_t)layout->state_running;
    }
    return frame;
}

void made_python_read(struct made_python *made, uint64_t thread_pointer, struct chain *chain)
{
    chain_read(chain, &python_runtime, &made->interpreter,
               &(struct runtime_thread){&made->remote, 1, 1, thread_pointer});
}
