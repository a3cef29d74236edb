/* Follows the engine's list of zend_execute_data, which holds built-in functions too. */
#include "frames.h"

#define MAX_DELEGATORS 64 /* a power of two; they fill walk->buffer */
#define MAX_OPS (1U << 24)

_Static_assert(sizeof(struct php_engine) <= sizeof(((struct walk *)0)->layout), "too large");
_Static_assert(sizeof(struct php_cursor) <= sizeof(((struct walk *)0)->cursor), "too large");
_Static_assert(MAX_DELEGATORS * sizeof(uint64_t) <= sizeof(((struct walk *)0)->buffer), "too many");

WALKER_INLINE void capture_string(struct walk *walk, uint64_t string)
{
    uint64_t length = string ? walk_word(walk, string + PHP_STRING_LENGTH) : 0;
    if (length && length <= PHP_MAX_STRING_LENGTH)
        walk_capture(walk, string, PHP_STRING_TEXT + (uint32_t)length);
}

/* A frame whose strings cannot be read stays in the chain, as a gap. */
WALKER_INLINE void identify(struct walk *walk)
{
    struct php_cursor *cursor = php_cursor_of(walk);
    struct script_frame *frame = &walk->frame;
    uint64_t class = frame->extra[PHP_EXTRA_CLASS];
    uint64_t file = frame->flags & PHP_FRAME_BUILT_IN ? 0 : frame->extra[PHP_EXTRA_FILE];
    if (class != cursor->class || !cursor->class_hash) {
        cursor->class = class;
        cursor->class_hash = php_hash_string(walk, class);
    }
    if (file != cursor->file || !cursor->file_hash) {
        cursor->file = file;
        cursor->file_hash = php_hash_string(walk, file);
    }
    uint64_t name_hash = php_hash_string(walk, frame->function);
    uint64_t file_hash = php_hash_code(walk, frame, cursor->file_hash);
    if (!name_hash || !cursor->class_hash || !file_hash) {
        frame->flags |= FRAME_UNKNOWN;
        return;
    }
    frame->identity = php_identity(frame, name_hash, cursor->class_hash, file_hash);
    if (walk_is_new(walk, frame->identity)) {
        capture_string(walk, frame->function);
        capture_string(walk, class);
        capture_string(walk, file);
    }
}

WALKER_INLINE bool is_op_of(const struct script_frame *frame, uint64_t op)
{
    return op - frame->code < frame->code_size && (op - frame->code) % sizeof(struct php_op) == 0;
}

/* The engine saves its position only before what may call or fail. In between it is in R15, while
 * R14 holds the frame. During an exception the saved position lies outside the function. */
WALKER_INLINE void note_position(struct walk *walk, uint64_t op)
{
    struct script_frame *frame = &walk->frame;
    if (!php_cursor_of(walk)->callee && walk->registers[0] == frame->anchor &&
        is_op_of(frame, walk->registers[1]))
        op = walk->registers[1];
    if (!is_op_of(frame, op))
        return;
    frame->offset = (uint32_t)(op - frame->code);
    if (!walk_read(walk, &frame->line, op + offsetof(struct php_op, line), sizeof frame->line))
        frame->line = 0;
}

WALKER_INLINE bool note_user_function(struct walk *walk, const struct php_call *call,
                                      const struct php_function *function)
{
    const struct php_layout *layout = &php_engine_of(walk->layout)->layout;
    struct script_frame *frame = &walk->frame;
    struct php_source source;
    uint32_t count;
    if (!walk_read(walk, &source, call->function + layout->source, sizeof source) ||
        !walk_read(walk, &count, call->function + layout->opcode_count, sizeof count) ||
        !source.file || count > MAX_OPS)
        return false;
    frame->code = walk_word(walk, call->function + layout->opcodes);
    if (!frame->code) { /* a stand-in that lends its file to an attribute's constructor */
        frame->flags |= FRAME_HIDDEN;
        return true;
    }
    frame->code_size = count * (uint32_t)sizeof(struct php_op);
    frame->extra[PHP_EXTRA_FILE] = source.file;
    if (source.first_line <= UINT32_MAX >> PHP_FIRST_LINE_SHIFT)
        frame->flags |= source.first_line << PHP_FIRST_LINE_SHIFT;
    if ((function->flags & (PHP_FUNCTION_CLOSURE | PHP_FUNCTION_FROM_CALLABLE)) ==
        PHP_FUNCTION_CLOSURE) {
        frame->flags |= PHP_FRAME_CLOSURE;
        frame->function = 0;
    }
    if ((call->flags & PHP_CALL_TOP) && !(frame->flags & PHP_FRAME_DELEGATES))
        frame->flags |= FRAME_ENDS_RUN;
    note_position(walk, call->opline);
    return true;
}

WALKER_INLINE void note_built_in_function(struct walk *walk, const struct php_call *call)
{
    struct script_frame *frame = &walk->frame;
    uint64_t handler =
        walk_word(walk, call->function + php_engine_of(walk->layout)->layout.handler);
    frame->extra[PHP_EXTRA_HANDLER] = handler;
    frame->flags |= PHP_FRAME_BUILT_IN;
    frame->anchor = 0;
    if (!frame->function) /* the bottom of a fiber, or the constructor of a class that has none */
        frame->flags |= FRAME_HIDDEN | (handler ? 0 : PHP_FRAME_FIBER_ROOT);
    else if (call->flags & PHP_CALL_TOP)
        frame->flags |= PHP_FRAME_CALLBACK;
    else if (frame->flags & FRAME_RETURNED) /* its caller's instruction may be any function's */
        frame->flags |= FRAME_HIDDEN;
    else if (frame->flags & PHP_FRAME_READ_LATE) {
        /* While it runs, R14 and R15 point to the frame and the instruction that called it. */
        frame->anchor = call->caller;
        frame->code = walk_word(walk, call->caller + offsetof(struct php_call, opline));
        frame->code_size = frame->code ? sizeof(struct php_op) : 0;
    }
}

/* Frames that have returned are read only for their functions, and may be in any state. */
WALKER_INLINE bool give_up(struct walk *walk)
{
    struct php_cursor *cursor = php_cursor_of(walk);
    if (!cursor->live)
        return walk_break(walk);
    cursor->call = cursor->live;
    walk->frame = (struct script_frame){0};
    return true;
}

WALKER_INLINE bool add_call(struct walk *walk, uint64_t address, const struct php_call *call)
{
    struct script_frame *frame = &walk->frame;
    struct php_function function;
    if (!walk_read(walk, &function, call->function, sizeof function))
        return give_up(walk);
    frame->function = function.name;
    frame->offset = NO_OFFSET;
    frame->flags |= walk->is_late ? PHP_FRAME_READ_LATE : 0;
    frame->flags |= php_cursor_of(walk)->live ? FRAME_RETURNED : 0;
    frame->anchor = address;
    if (function.type == PHP_BUILT_IN_FUNCTION)
        note_built_in_function(walk, call);
    else if ((function.type != PHP_USER_FUNCTION && function.type != PHP_EVAL_CODE) ||
             !note_user_function(walk, call, &function))
        return give_up(walk);

    /* An included file takes on the class of the method that includes it. */
    if (function.name && function.class) {
        frame->extra[PHP_EXTRA_CLASS] = walk_word(walk, function.class + PHP_CLASS_NAME);
        frame->flags |= frame->extra[PHP_EXTRA_CLASS] ? 0 : FRAME_UNKNOWN;
    }
    if (!(frame->flags & (FRAME_HIDDEN | FRAME_UNKNOWN)))
        identify(walk);
    php_cursor_of(walk)->callee = address;
    php_cursor_of(walk)->is_at_root = call->flags & PHP_CALL_TOP;
    return walk_add(walk);
}

WALKER_INLINE uint64_t *delegator_at(struct walk *walk, uint32_t index)
{
    return (uint64_t *)walk->buffer + (index & (MAX_DELEGATORS - 1));
}

/* Generators that wait in `yield from` are not in the list. A placeholder stands for them, and
 * leads to the outermost, so they are collected first and then added in reverse. */
WALKER_INLINE bool collect_delegator(struct walk *walk)
{
    const struct php_layout *layout = &php_engine_of(walk->layout)->layout;
    struct php_cursor *cursor = php_cursor_of(walk);
    uint64_t call = walk_word(walk, cursor->generator + layout->generator_frame);
    uint64_t next = walk_word(walk, cursor->generator + layout->generator_delegates_to);
    cursor->generator = 0;
    if (call == cursor->callee)
        return true;
    if (call && next && cursor->delegator_count < MAX_DELEGATORS) {
        *delegator_at(walk, cursor->delegator_count++) = call;
        cursor->generator = next;
        return true;
    }
    walk->frame.flags = FRAME_UNKNOWN | PHP_FRAME_DELEGATES;
    return walk_add(walk);
}

WALKER bool php_walk_start(struct walk *walk)
{
    struct php_cursor *cursor = php_cursor_of(walk);
    /* There is one list for the whole process, and threads that libraries start run no PHP. */
    if (!walk->is_main_thread)
        return false;
    if (!walk_read(walk, &cursor->call, php_engine_of(walk->layout)->current_frame,
                   sizeof cursor->call))
        return walk_break(walk);
    return cursor->call != 0;
}

WALKER bool php_walk_step(struct walk *walk)
{
    struct php_cursor *cursor = php_cursor_of(walk);
    if (cursor->generator)
        return collect_delegator(walk);

    bool delegates = cursor->delegator_count != 0;
    uint64_t address = delegates ? *delegator_at(walk, --cursor->delegator_count) : cursor->call;
    if (address == cursor->live)
        cursor->live = 0;
    if (!address)
        return cursor->is_at_root && !cursor->live ? false : give_up(walk);
    struct php_call call;
    if (address % sizeof(uint64_t) || !walk_read(walk, &call, address, sizeof call) ||
        (!delegates && call.caller == address))
        return give_up(walk);
    if (delegates)
        walk->frame.flags = PHP_FRAME_DELEGATES;
    else
        cursor->call = call.caller;
    if (call.function)
        return add_call(walk, address, &call);

    if (delegates)
        return give_up(walk);
    if ((call.flags & PHP_CALL_TYPE) == PHP_TYPE_OBJECT && !cursor->live)
        cursor->generator = call.object;
    return true;
}
