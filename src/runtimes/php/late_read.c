#include "late_read.h"

#include "frames.h"

static bool can_enter(uint8_t opcode, bool is_built_in)
{
    switch (opcode) {
    case PHP_OP_CALL:
    case PHP_OP_CALL_BY_NAME:
        return true;
    case PHP_OP_CALL_BUILT_IN:
        return is_built_in;
    case PHP_OP_CALL_USER:
    case PHP_OP_INCLUDE:
    case PHP_OP_READ_PROPERTY:
        return !is_built_in;
    default:
        return false;
    }
}

/* A frame that has returned stays in memory, and points to whatever took its caller's place. The
 * true caller stands at a call, whose result is where the callee will put it. */
static bool is_called_by(struct walk *walk, const struct php_call *callee,
                         const struct php_call *caller)
{
    const struct php_layout *layout = &php_engine_of(walk->layout)->layout;
    if (!callee->function || (callee->flags & PHP_CALL_TOP))
        return true;
    struct php_function function;
    if (!walk_read(walk, &function, callee->function, sizeof function))
        return false;
    bool is_built_in = function.type == PHP_BUILT_IN_FUNCTION;
    if (is_built_in && !function.name)
        return true;

    struct php_op op;
    uint32_t count;
    uint64_t code = walk_word(walk, caller->function + layout->opcodes);
    if (!walk_read(walk, &count, caller->function + layout->opcode_count, sizeof count) ||
        caller->opline - code >= count * sizeof op ||
        !walk_read(walk, &op, caller->opline, sizeof op) || !can_enter(op.opcode, is_built_in))
        return false;
    return is_built_in || callee->result == (op.result_type ? callee->caller + op.result : 0);
}

bool php_start_late_walk(struct walk *walk)
{
    struct php_cursor *cursor = php_cursor_of(walk);
    if (!php_walk_start(walk))
        return false;
    struct php_call callee, caller;
    if (!walk_read(walk, &callee, cursor->call, sizeof callee))
        return walk_break(walk);
    for (size_t depth = 0; depth < MAX_SCRIPT_FRAMES && callee.caller; depth++, callee = caller) {
        if (!walk_read(walk, &caller, callee.caller, sizeof caller))
            break;
        if (!is_called_by(walk, &callee, &caller))
            cursor->live = callee.caller;
    }
    return true;
}
