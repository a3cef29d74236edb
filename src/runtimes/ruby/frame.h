/* What the walker is told of a Ruby, and what it leaves in a script frame. */
#ifndef SYMTOP_RUBY_FRAME_H
#define SYMTOP_RUBY_FRAME_H

#include "../walk.h"
#include "layout.h"

/* One program image, as the walk's `layout`. */
struct ruby_image {
    struct ruby_layout layout;
    /* Of the thread-local pointer to the running fiber's context: the offset of its block's slot in
     * the thread's vector of blocks, and its offset in the block; or 0, and its offset from the
     * thread pointer. */
    uint64_t tls_slot, tls_offset;
    uint64_t symbols; /* the address of the struct cruby_symbols */
    uint64_t bias;    /* of Ruby's own file, whose constants lie between this and `symbols` */
    /* Before 3.3: the symbols of a class's hidden variables, and in 3.2 the array of shapes. */
    uint64_t class_path_serial, attached_serial, shapes;
};

_Static_assert(sizeof(struct ruby_image) <= LAYOUT_WORDS * sizeof(uint64_t), "it must fit");

/* A frame's `function` is its struct cruby_body, or 0 for a C method. These index `extra`. */
enum {
    RUBY_EXTRA_METHOD,     /* its method entry, or 0 */
    RUBY_EXTRA_C_FUNCTION, /* of a C method */
    RUBY_EXTRA_FRAME,      /* the address of the control frame */
};

enum {
    RUBY_FRAME_IS_METHOD = FRAME_OWN_FLAGS, /* and not a block or the like within the method */
    RUBY_FRAME_IS_NATIVE = FRAME_OWN_FLAGS << 1,
};

WALKER_INLINE const struct ruby_image *ruby_image_of(const struct walk *walk)
{
    return (const struct ruby_image *)walk->layout;
}

#endif
