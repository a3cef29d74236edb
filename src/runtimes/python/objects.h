/* Reads CPython's objects, for the walker and for the code that names its frames. Where `captures`
 * is set, whatever is read is also captured, so that the same call can be repeated on the copies.
 */
#ifndef RUNTIMES_PYTHON_OBJECTS_H
#define RUNTIMES_PYTHON_OBJECTS_H

#include "../walk.h"
#include "layout.h"

#define PYTHON_MAX_TEXT_BYTES 1024
#define PYTHON_MAX_CODE_BYTES (1U << 28)
#define PYTHON_INSTRUCTION_SIZE 2

/* In walk->layout. */
struct python_image {
    uint64_t runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
    struct python_layout layout;
};

/* A frame's `function` is its code object. These index `extra`. */
enum python_extra {
    PYTHON_EXTRA_FRAME,
    PYTHON_EXTRA_GLOBALS,
};

enum python_frame_flag {
    /* It is on the thread's stack of frames, so its address depends on its callers. */
    PYTHON_FRAME_STACKED = FRAME_OWN_FLAGS,
};

struct python_text {
    uint64_t address;
    uint32_t size;  /* in bytes; a longer text is cut */
    uint32_t width; /* of a character: 1, 2 or 4 */
};

struct python_code {
    uint64_t name, file, lines; /* objects */
    uint64_t instructions, copies;
    uint32_t size; /* of the instructions, in bytes */
    int32_t first_line;
};

WALKER bool python_walk_start(struct walk *walk);
WALKER bool python_walk_step(struct walk *walk);

WALKER_INLINE const struct python_image *python_image_of(const uint64_t *layout)
{
    return (const struct python_image *)layout;
}

WALKER_INLINE const struct python_layout *python_layout_of(const struct walk *walk)
{
    return &python_image_of(walk->layout)->layout;
}

/* Reads the start of a struct, whose members the next functions then give. */
WALKER_INLINE bool python_read_struct(struct walk *walk, uint64_t address, uint32_t size,
                                      bool captures)
{
    size &= 0xff;
    if (captures)
        walk_capture(walk, address, size);
    return walk_read(walk, walk->buffer, address, size);
}

/* The masks keep the members aligned and within the buffer, in a way that the verifier follows. */
WALKER_INLINE uint64_t python_member(const struct walk *walk, uint32_t offset)
{
    uint64_t value;
    __builtin_memcpy(&value, __builtin_assume_aligned(walk->buffer + (offset & 0xf8), 8),
                     sizeof value);
    return value;
}

WALKER_INLINE uint32_t python_member32(const struct walk *walk, uint32_t offset)
{
    uint32_t value;
    __builtin_memcpy(&value, __builtin_assume_aligned(walk->buffer + (offset & 0xfc), 4),
                     sizeof value);
    return value;
}

WALKER_INLINE uint8_t python_member8(const struct walk *walk, uint32_t offset)
{
    return walk->buffer[offset & 0xff];
}

WALKER_INLINE uint64_t python_word(struct walk *walk, uint64_t address, bool captures)
{
    if (captures)
        walk_capture(walk, address, sizeof(uint64_t));
    return walk_word(walk, address);
}

WALKER_INLINE bool python_find_text(struct walk *walk, uint64_t string, struct python_text *text,
                                    bool captures)
{
    const struct python_layout *layout = python_layout_of(walk);
    if (!python_read_struct(walk, string, layout->string_ascii_data, captures))
        return false;
    uint64_t length = python_member(walk, layout->string_length);
    uint32_t state = python_member32(walk, layout->string_state);
    text->width = state >> layout->string_kind_bit & 7;
    if (!text->width || text->width & (text->width - 1) || length >> 32)
        return false;
    length *= text->width;
    text->size = length < PYTHON_MAX_TEXT_BYTES ? (uint32_t)length : PYTHON_MAX_TEXT_BYTES;
    if (!(state >> layout->string_compact_bit & 1)) /* an instance of a subclass */
        text->address = python_word(walk, string + layout->string_other_data, captures);
    else if (state >> layout->string_ascii_bit & 1)
        text->address = string + layout->string_ascii_data;
    else
        text->address = string + layout->string_other_data;
    if (captures)
        walk_capture(walk, text->address, text->size);
    return true;
}

/* Returns 0 where the string cannot be read. A long one is known by its two ends. */
WALKER_INLINE uint64_t python_hash_string(struct walk *walk, uint64_t string)
{
    struct python_text text;
    if (!python_find_text(walk, string, &text, false))
        return 0;
    uint64_t hash = walk_hash(walk, text.size, text.address, text.size);
    if (hash && text.size > MAX_HASHED_BYTES)
        hash = walk_hash(walk, hash, text.address + text.size - MAX_HASHED_BYTES, MAX_HASHED_BYTES);
    return hash;
}

/* A program that embeds libpython may hold a copy of the type, which shares the original's name. */
WALKER_INLINE bool python_is_code_type(struct walk *walk, uint64_t type, bool captures)
{
    const struct python_image *image = python_image_of(walk->layout);
    return type == image->code_type ||
           python_word(walk, type + image->layout.type_name, captures) ==
               python_word(walk, image->code_type + image->layout.type_name, captures);
}

WALKER_INLINE bool python_read_code(struct walk *walk, uint64_t address, struct python_code *code,
                                    bool captures)
{
    const struct python_layout *layout = python_layout_of(walk);
    if (!python_read_struct(walk, address, layout->code_size, captures) ||
        !python_is_code_type(walk, python_member(walk, layout->object_type), captures))
        return false;
    code->name = python_member(walk, layout->code_name);
    code->file = python_member(walk, layout->code_file);
    code->lines = python_member(walk, layout->code_lines);
    code->copies = python_member(walk, layout->code_copies);
    code->first_line = (int32_t)python_member32(walk, layout->code_first_line);
    uint64_t size;
    if (layout->minor >= PYTHON_PLAIN_FRAMES) {
        code->instructions = address + layout->code_instructions;
        size = python_member(walk, layout->object_size) * PYTHON_INSTRUCTION_SIZE;
    } else {
        /* The instructions are another object, whose address may be reused first. Freeing this one
         * leaves 0 or a pointer in place of its count of references. */
        if ((python_member(walk, 0) - 1) >> 32)
            return false;
        uint64_t bytes = python_member(walk, layout->code_instructions);
        code->instructions = bytes + layout->bytes_data;
        size = python_word(walk, bytes + layout->object_size, captures);
    }
    code->size = (uint32_t)size;
    return size && size <= PYTHON_MAX_CODE_BYTES;
}

/* Made of contents alone: the next function that is compiled takes a freed one's addresses. */
WALKER_INLINE uint64_t python_identity(const struct python_code *code, uint64_t name_hash,
                                       uint64_t file_hash)
{
    uint64_t shape = (uint64_t)code->size << 32 | (uint32_t)code->first_line;
    return walk_mix(walk_mix(walk_mix(0, shape), name_hash), file_hash);
}

/* The first entry of a dictionary. In a module's, that is __name__. */
WALKER_INLINE bool python_first_entry(struct walk *walk, uint64_t dictionary, uint64_t *key,
                                      uint64_t *value, bool captures)
{
    const struct python_layout *layout = python_layout_of(walk);
    uint64_t keys = python_word(walk, dictionary + layout->dict_keys, captures);
    if (!python_read_struct(walk, keys, layout->keys_indices, captures))
        return false;
    uint64_t entry = keys + layout->keys_indices;
    if (layout->minor >= PYTHON_PLAIN_FRAMES) {
        entry += 1ULL << (python_member8(walk, layout->keys_size) & 63);
        entry += python_member8(walk, layout->keys_kind) == layout->keys_kind_with_hashes ? 8 : 0;
    } else {
        uint64_t slots = python_member(walk, layout->keys_size);
        entry += slots * (slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4) + 8;
    }
    if (!python_read_struct(walk, entry, 16, captures))
        return false;
    *key = python_member(walk, 0);
    *value = python_member(walk, 8);
    return true;
}

#endif
