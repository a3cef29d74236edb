/* What PHP's walker notes of a frame, and shares with the code that names and places it. */
#ifndef RUNTIMES_PHP_FRAMES_H
#define RUNTIMES_PHP_FRAMES_H

#include "../walk.h"
#include "structures.h"

/* In walk->layout. */
struct php_engine {
    uint64_t current_frame; /* the address of the pointer to it */
    struct php_layout layout;
    bool has_vm_registers; /* execute_ex keeps its frame and instruction in fixed registers */
};

/* In walk->cursor. */
struct php_cursor {
    uint64_t call, callee;
    uint64_t live;   /* read late: the frames before this one have returned */
    bool is_at_root; /* the chain may end here */

    uint64_t generator; /* the next to look at in a chain of `yield from` */
    uint32_t delegator_count;

    /* Neighbouring frames mostly share these. */
    uint64_t class, class_hash, file, file_hash;
};

/* A function can be freed while its strings live on, so a frame points to the strings, and
 * `function` is the address of its name. These index `extra`. */
enum php_extra {
    PHP_EXTRA_CLASS,                    /* its class's name, or 0 */
    PHP_EXTRA_FILE,                     /* its file's name */
    PHP_EXTRA_HANDLER = PHP_EXTRA_FILE, /* or the C function of a built-in one */
};

enum php_frame_flag {
    PHP_FRAME_BUILT_IN = FRAME_OWN_FLAGS,
    PHP_FRAME_CLOSURE = FRAME_OWN_FLAGS << 1,
    PHP_FRAME_CALLBACK = FRAME_OWN_FLAGS << 2,   /* a built-in function that C code called */
    PHP_FRAME_DELEGATES = FRAME_OWN_FLAGS << 3,  /* a generator that waits in `yield from` */
    PHP_FRAME_FIBER_ROOT = FRAME_OWN_FLAGS << 4, /* its callers ran on another native stack */
    PHP_FRAME_READ_LATE = FRAME_OWN_FLAGS << 5,  /* from outside, after the sample */
};

/* The flags' top bits hold the function's first line, or 0 if it does not fit. */
#define PHP_FIRST_LINE_SHIFT 14
#define PHP_MAX_STRING_LENGTH (MAX_CAPTURED_BYTES - PHP_STRING_TEXT)

WALKER bool php_walk_start(struct walk *walk);
WALKER bool php_walk_step(struct walk *walk);

WALKER_INLINE const struct php_engine *php_engine_of(const uint64_t *layout)
{
    return (const struct php_engine *)layout;
}

WALKER_INLINE struct php_cursor *php_cursor_of(struct walk *walk)
{
    return (struct php_cursor *)walk->cursor;
}

/* Returns 0 where the zend_string cannot be read. Long names differ at their ends. */
WALKER_INLINE uint64_t php_hash_string(struct walk *walk, uint64_t string)
{
    if (!string)
        return 1;
    uint64_t length = walk_word(walk, string + PHP_STRING_LENGTH);
    if (!length || length > PHP_MAX_STRING_LENGTH)
        return 0;
    uint32_t size = length < MAX_HASHED_BYTES ? (uint32_t)length : MAX_HASHED_BYTES;
    return walk_hash(walk, length, string + PHP_STRING_TEXT + length - size, size);
}

/* A frame that is read late is matched to samples by the address of its instructions, so its
 * identity must end with them too. Returns 0 where they cannot be read. */
WALKER_INLINE uint64_t php_hash_code(struct walk *walk, const struct script_frame *frame,
                                     uint64_t file_hash)
{
    struct php_op last;
    if ((frame->flags & (PHP_FRAME_READ_LATE | PHP_FRAME_BUILT_IN)) != PHP_FRAME_READ_LATE)
        return file_hash;
    if (!file_hash ||
        !walk_read(walk, &last, frame->code + frame->code_size - sizeof last, sizeof last))
        return 0;
    return walk_mix(walk_mix(file_hash, last.line), last.opcode) | 1;
}

/* Made of contents alone: addresses are reused by the next closure, and by the next request. */
WALKER_INLINE uint64_t php_identity(const struct script_frame *frame, uint64_t name_hash,
                                    uint64_t class_hash, uint64_t file_hash)
{
    uint64_t shape = frame->flags & (PHP_FRAME_BUILT_IN | PHP_FRAME_CLOSURE | PHP_FRAME_READ_LATE);
    if (!(frame->flags & PHP_FRAME_BUILT_IN))
        shape |= (uint64_t)frame->code_size << 32 | (frame->flags & ~0U << PHP_FIRST_LINE_SHIFT);
    return walk_mix(walk_mix(walk_mix(walk_mix(0, shape), name_hash), class_hash), file_hash);
}

#endif
