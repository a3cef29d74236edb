/* What the walker and describe() both read of a frame's function, in the same way, so that they
 * agree on its identity and one captures just what the other needs. */
#ifndef SYMTOP_RUBY_FUNCTION_H
#define SYMTOP_RUBY_FUNCTION_H

#include "values.h"

#define MAX_BYTECODE_WORDS (1U << 22)

/* The table of ranks maps a word of bytecode to its entry in the table of lines. */
#define WORDS_WITH_OWN_RANK 54
#define WORDS_PER_RANK_BLOCK 512

struct ruby_function {
    struct cruby_body body;             /* zero for a C method */
    struct cruby_method method;         /* zero outside any method */
    struct cruby_definition definition; /* likewise */
    struct ruby_text label, path, real_path, method_name;
    struct ruby_owner owner;
    struct cruby_line_table lines;
};

_Static_assert(sizeof(struct ruby_function) <= sizeof((struct walk *)0)->buffer, "it must fit");

/* A body's path is a string, or an array of that and the real path, which may be nil. */
WALKER_INLINE bool ruby_find_path(struct walk *walk, struct ruby_function *function, bool captures)
{
    uint64_t first = ruby_element(walk, function->body.path, 0, captures);
    return ruby_string(walk, first ? first : function->body.path, &function->path, captures);
}

/* Generated paths and labels tend to differ at their ends. */
WALKER_INLINE struct ruby_text ruby_hashed_part(struct ruby_text text)
{
    uint64_t skipped = text.size > MAX_HASHED_BYTES ? text.size - MAX_HASHED_BYTES : 0;
    return (struct ruby_text){text.address + skipped, text.size - skipped};
}

/* Such a text never changes, and BPF cannot read it in a forked child that has not touched its
 * page. */
WALKER_INLINE bool ruby_is_constant(const struct walk *walk, struct ruby_text text)
{
    const struct ruby_image *image = ruby_image_of(walk);
    return text.address >= image->bias && text.address < image->symbols;
}

WALKER_INLINE uint64_t ruby_hash_text(struct walk *walk, uint64_t seed, struct ruby_text text)
{
    if (ruby_is_constant(walk, text))
        return walk_mix(walk_mix(seed, text.address), text.size) | 1;
    text = ruby_hashed_part(text);
    return walk_hash(walk, seed, text.address, (uint32_t)text.size);
}

/* Reads the frame's method entry and its definition. `function->method` is already there. */
WALKER_INLINE bool ruby_read_definition(struct walk *walk, struct ruby_function *function,
                                        bool captures)
{
    return (function->method.flags & CRUBY_INTERNAL_TYPE_MASK) == CRUBY_METHOD_ENTRY &&
           ruby_read(walk, &function->definition, function->method.definition,
                     sizeof function->definition, captures);
}

/* Addresses are reused as soon as a function is freed. A method's definition has a serial number
 * that never is, within one process. Other code has none, so its label and path are hashed.
 * Returns 0 where they cannot be read. */
WALKER_INLINE uint64_t ruby_identity(struct walk *walk, const struct script_frame *frame,
                                     struct ruby_function *function, bool captures)
{
    const struct cruby_body *body = &function->body;
    uint64_t hash = walk_mix(walk->process, frame->flags & RUBY_FRAME_IS_METHOD);
    hash = walk_mix(hash, function->definition.serial);
    hash = walk_mix(hash, function->definition.name_id);
    hash = walk_mix(hash, function->method.defined_class);
    if (!frame->function)
        return hash | 1;
    hash = walk_mix(hash, body->bytecode);
    hash = walk_mix(hash, (uint64_t)body->first_line << 32 | body->bytecode_words);
    if (frame->flags & RUBY_FRAME_IS_METHOD)
        return walk_mix(hash, body->path) | 1;
    if (!ruby_string(walk, body->label, &function->label, captures) ||
        !ruby_find_path(walk, function, captures))
        return 0;
    hash = ruby_hash_text(walk, hash, function->label);
    return hash ? ruby_hash_text(walk, hash, function->path) : 0;
}

WALKER_INLINE uint64_t ruby_ranks_size(uint64_t bytecode_words)
{
    uint64_t rest = bytecode_words > WORDS_WITH_OWN_RANK ? bytecode_words - WORDS_WITH_OWN_RANK : 0;
    uint64_t blocks = (rest + WORDS_PER_RANK_BLOCK - 1) / WORDS_PER_RANK_BLOCK;
    /* Nine ranks share a word. */
    return (bytecode_words - rest + 8) / 9 * 8 + blocks * sizeof(struct cruby_rank_block);
}

/* Reads the function again, capturing it, and finds the strings of its name. Returns false unless
 * it is still the frame's. */
WALKER_INLINE bool ruby_find_names(struct walk *walk, const struct script_frame *frame,
                                   struct ruby_function *function)
{
    __builtin_memset(function, 0, sizeof *function);
    uint64_t method = frame->extra[RUBY_EXTRA_METHOD], body = frame->function;
    if (method && (!ruby_read(walk, &function->method, method, sizeof function->method, true) ||
                   !ruby_read_definition(walk, function, true)))
        return false;
    if (body && !ruby_read(walk, &function->body, body, sizeof function->body, true))
        return false;
    if (ruby_identity(walk, frame, function, true) != frame->identity)
        return false;
    if (body) {
        if ((frame->flags & RUBY_FRAME_IS_METHOD) && !ruby_find_path(walk, function, true))
            return false;
        uint64_t real_path = ruby_element(walk, function->body.path, 1, true);
        if (!ruby_string(walk, real_path, &function->real_path, true))
            function->real_path = function->path;
        ruby_read(walk, &function->lines, body + ruby_image_of(walk)->layout.line_table,
                  sizeof function->lines, true);
    }
    uint64_t serial = ruby_serial_of(walk, function->definition.name_id);
    return !method || (ruby_symbol_name(walk, serial, &function->method_name, true) &&
                       ruby_owner_of(walk, function->method.defined_class, &function->owner));
}

#endif
