/* Follows the control frames of the fiber that a thread is running. They form an array. */
#include "walk.h"

#include "function.h"

#define MAX_STACK_WORDS (1U << 28)
#define MAX_BLOCK_NESTING 24

struct ruby_cursor {
    uint64_t top, next, end;
};

WALKER_INLINE uint64_t context_of_thread(struct walk *walk)
{
    const struct ruby_image *image = ruby_image_of(walk);
    uint64_t block = walk->thread_pointer;
    if (image->tls_slot)
        block = walk_word(walk, walk_word(walk, block + 8) + image->tls_slot);
    return walk_word(walk, block + image->tls_offset);
}

WALKER bool ruby_walk_start(struct walk *walk)
{
    struct ruby_cursor *cursor = (struct ruby_cursor *)walk->cursor;
    uint64_t address = walk->thread_pointer ? context_of_thread(walk) : 0;
    struct cruby_context context;
    /* A thread that Ruby did not start has no context, and one that is ending has no stack. */
    if (!address || !walk_read(walk, &context, address, sizeof context) || !context.top_frame)
        return false;
    cursor->top = cursor->next = context.top_frame;
    cursor->end = context.stack + context.stack_words * 8;
    if (context.stack_words > MAX_STACK_WORDS || cursor->top < context.stack ||
        cursor->top > cursor->end)
        return walk_break(walk);
    return true;
}

/* A block finds its method in an enclosing environment. Leaves the entry in `function->method`,
 * and its address in the frame, unless the code is outside any method. */
WALKER_INLINE bool find_method(struct walk *walk, struct cruby_environment *environment,
                               struct ruby_function *function)
{
    struct cruby_method *method = &function->method;
    for (unsigned depth = 0; depth < MAX_BLOCK_NESTING; depth++) {
        uint64_t address = environment->method;
        if (address && !walk_read(walk, method, address, sizeof *method))
            return false;
        uint64_t type = address ? method->flags & CRUBY_INTERNAL_TYPE_MASK : CRUBY_LEXICAL_SCOPE;
        if (type == CRUBY_SPECIAL_VARIABLES) {
            environment->method = ((struct cruby_special_variables *)method)->method;
            continue;
        }
        if (type != CRUBY_LEXICAL_SCOPE) {
            walk->frame.extra[RUBY_EXTRA_METHOD] = address;
            return ruby_read_definition(walk, function, false);
        }
        if (environment->flags & CRUBY_ENVIRONMENT_OUTERMOST) {
            *method = (struct cruby_method){0};
            function->definition = (struct cruby_definition){0};
            return true;
        }
        uint64_t outer = (environment->outer & ~3ULL) - offsetof(struct cruby_environment, flags);
        if (!walk_read(walk, environment, outer, sizeof *environment))
            return false;
    }
    return false;
}

WALKER_INLINE bool find_bytecode(struct walk *walk, const struct cruby_frame *control,
                                 struct cruby_body *body)
{
    struct cruby_iseq iseq;
    if (!walk_read(walk, &iseq, control->iseq, sizeof iseq) ||
        (iseq.flags & CRUBY_INTERNAL_TYPE_MASK) != CRUBY_ISEQ ||
        !walk_read(walk, body, iseq.body, sizeof *body) ||
        body->bytecode_words > MAX_BYTECODE_WORDS)
        return false;
    struct script_frame *frame = &walk->frame;
    frame->function = iseq.body;
    frame->code = body->bytecode;
    frame->code_size = body->bytecode_words * 8;
    /* pc is past the running instruction. YJIT leaves it unset until it is needed. */
    uint64_t offset = control->pc - body->bytecode;
    if (offset <= frame->code_size)
        frame->offset = offset ? (uint32_t)offset - 8 : 0;
    return true;
}

WALKER_INLINE void capture_bytes(struct walk *walk, uint64_t address, uint64_t size)
{
    if (size && size <= MAX_CAPTURED_BYTES)
        walk_capture(walk, address, (uint32_t)size);
}

WALKER_INLINE void capture_function(struct walk *walk, struct ruby_function *function)
{
    ruby_find_names(walk, &walk->frame, function);
    capture_bytes(walk, function->label.address, function->label.size);
    capture_bytes(walk, function->path.address, function->path.size);
    capture_bytes(walk, function->method_name.address, function->method_name.size);
    capture_bytes(walk, function->owner.name.address, function->owner.name.size);
    if (function->real_path.address != function->path.address)
        capture_bytes(walk, function->real_path.address, function->real_path.size);
    uint64_t entry_size = ruby_image_of(walk)->layout.line_entry_size;
    capture_bytes(walk, function->lines.entries, function->lines.count * entry_size);
    if (function->lines.count > 1)
        capture_bytes(walk, function->lines.ranks, ruby_ranks_size(function->body.bytecode_words));
}

WALKER_INLINE bool identify(struct walk *walk, const struct cruby_frame *control,
                            struct cruby_environment *environment)
{
    struct ruby_function *function = (struct ruby_function *)walk->buffer;
    struct script_frame *frame = &walk->frame;
    uint64_t kind = environment->flags & CRUBY_FRAME_KIND_MASK;
    if (kind == CRUBY_FRAME_METHOD || kind == CRUBY_FRAME_C_METHOD ||
        (environment->flags & CRUBY_FRAME_BLOCK_AS_METHOD))
        frame->flags |= RUBY_FRAME_IS_METHOD;
    if (!find_method(walk, environment, function) ||
        ((frame->flags & RUBY_FRAME_IS_METHOD) && !frame->extra[RUBY_EXTRA_METHOD]))
        return false;
    /* A frame that is half pushed, or read from outside, can pair one call's code with another's
     * environment. */
    uint64_t type = function->definition.type & CRUBY_DEFINITION_TYPE_MASK;
    if (kind == CRUBY_FRAME_METHOD && type == CRUBY_DEFINED_BY_DEF &&
        function->definition.code != control->iseq)
        return false;
    if (kind != CRUBY_FRAME_C_METHOD) {
        if (!find_bytecode(walk, control, &function->body))
            return false;
    } else if (type == CRUBY_DEFINED_IN_C) {
        frame->extra[RUBY_EXTRA_C_FUNCTION] = function->definition.code;
    }
    frame->identity = ruby_identity(walk, frame, function, false);
    if (frame->identity && walk_is_new(walk, frame->identity))
        capture_function(walk, function);
    return frame->identity != 0;
}

WALKER bool ruby_walk_step(struct walk *walk)
{
    struct ruby_cursor *cursor = (struct ruby_cursor *)walk->cursor;
    uint64_t address = cursor->next;
    cursor->next += ruby_image_of(walk)->layout.frame_size;
    if (cursor->next > cursor->end)
        return address == cursor->end ? false : walk_break(walk);
    struct cruby_frame control;
    struct cruby_environment environment = {0};
    if (!walk_read(walk, &control, address, sizeof control))
        return walk_break(walk);
    uint64_t start = control.environment - offsetof(struct cruby_environment, flags);
    if (!walk_read(walk, &environment, start, sizeof environment))
        environment.flags = 0;
    switch (environment.flags & CRUBY_FRAME_KIND_MASK) {
    case CRUBY_FRAME_DUMMY:
    case CRUBY_FRAME_C_BLOCK:
        return true;
    case CRUBY_FRAME_C_METHOD:
        walk->frame.flags = RUBY_FRAME_IS_NATIVE;
        break;
    case CRUBY_FRAME_TOP:
        /* Loading an extension pushes a frame that no interpreter runs. */
        if (!control.pc)
            return true;
        __attribute__((fallthrough));
    case CRUBY_FRAME_METHOD:
    case CRUBY_FRAME_BLOCK:
    case CRUBY_FRAME_CLASS:
    case CRUBY_FRAME_EVAL:
    case CRUBY_FRAME_RESCUE:
        walk->frame.flags = environment.flags & CRUBY_FRAME_FINISH ? FRAME_ENDS_RUN : 0;
        break;
    default:
        /* The top frame may be half pushed, and its caller is then still running. */
        return address == cursor->top ? true : walk_break(walk);
    }
    walk->frame.offset = NO_OFFSET;
    walk->frame.extra[RUBY_EXTRA_FRAME] = address;
    if (!identify(walk, &control, &environment))
        walk->frame.flags |= FRAME_UNKNOWN;
    return walk_add(walk);
}
