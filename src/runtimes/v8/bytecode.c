#include "bytecode.h"

#include "../lifetime.h"

#include "positions.h"

#include <symtop/clock.h>
#include <symtop/map.h>
#include <symtop/memory.h>

/* A dead function keeps pointing to where its bytecode was, so what no closure has borne out for
 * this long is not used. */
#define TRUST_NS NS_PER_S

struct v8_bytecode {
    const struct v8_function *function;
    uint64_t shared, closure;
    struct lifetime lifetime;
    uint64_t confirmed_at;
    struct v8_positions positions;
};

struct v8_bytecodes {
    struct map by_address;
    size_t bytes;
    uint64_t wary_until;
};

struct v8_bytecodes *v8_bytecodes_new(void)
{
    return mem_zalloc(1, sizeof(struct v8_bytecodes));
}

void v8_bytecodes_free(struct v8_bytecodes *bytecodes)
{
    if (!bytecodes)
        return;
    map_each (slot, &bytecodes->by_address) {
        struct v8_bytecode *known = (struct v8_bytecode *)(uintptr_t)slot->value;
        vec_free(&known->positions.entries);
        free(known);
    }
    map_free(&bytecodes->by_address);
    free(bytecodes);
}

size_t v8_bytecodes_memory(const struct v8_bytecodes *bytecodes)
{
    return bytecodes->bytes;
}

static bool has_bytecode(const struct v8_heap *heap, uint64_t shared, uint64_t bytecode)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t data = v8_field(heap, shared, layout->shared_data);
    return data == bytecode || (v8_field(heap, data, layout->code_data) == bytecode &&
                                v8_type(heap, data) == layout->code_type);
}

static bool confirm(struct v8_bytecodes *bytecodes, const struct v8_heap *heap,
                    struct v8_scripts *scripts, const struct stack_step *step,
                    const struct v8_bytecode_frame *frame)
{
    uint64_t shared = v8_field(heap, frame->closure, heap->layout->function_shared);
    const struct v8_function *function = has_bytecode(heap, shared, frame->bytecode)
                                             ? v8_scripts_function(scripts, heap, shared)
                                             : NULL;
    if (!function)
        return false;
    struct v8_bytecode *known = map_get_pointer(&bytecodes->by_address, frame->bytecode);
    if (!known) {
        known = mem_zalloc(1, sizeof *known);
        map_put_pointer(&bytecodes->by_address, frame->bytecode, known);
    }
    if (known->function != function) {
        if (known->function)
            lifetime_end(known->lifetime, step, &bytecodes->wary_until);
        known->lifetime.first_read = step->read_at;
        vec_free(&known->positions.entries);
        v8_positions_read(heap, v8_field(heap, frame->bytecode, heap->layout->bytecode_positions),
                          &known->positions);
        bytecodes->bytes +=
            sizeof *known + known->positions.entries.count * sizeof(struct v8_position);
    }
    known->function = function;
    known->shared = shared;
    known->closure = frame->closure;
    known->lifetime.last_read = known->confirmed_at = step->read_at;
    return true;
}

static bool still_holds(const struct v8_bytecodes *bytecodes, struct v8_bytecode *known,
                        const struct v8_heap *heap, struct v8_scripts *scripts,
                        const struct stack_step *step, uint64_t bytecode)
{
    if (known->confirmed_at + TRUST_NS < step->time)
        return false;
    /* The process has ended, or the page was released after the sample. */
    if (!v8_field(heap, known->shared, 0) && !v8_field(heap, bytecode, 0))
        return lifetime_reaches(known->lifetime, step, bytecodes->wary_until);
    if (!has_bytecode(heap, known->shared, bytecode) ||
        v8_scripts_function(scripts, heap, known->shared) != known->function)
        return false;
    known->lifetime.last_read = step->read_at;
    return true;
}

bool v8_bytecodes_name(struct v8_bytecodes *bytecodes, const struct v8_heap *heap,
                       struct v8_scripts *scripts, struct stack_step *step,
                       const struct v8_bytecode_frame *frame)
{
    if (!v8_is_object(frame->bytecode))
        return false;
    struct v8_bytecode *known = map_get_pointer(&bytecodes->by_address, frame->bytecode);
    bool may_serve = known && (frame->is_certain || known->closure == frame->closure);
    if (!may_serve || known->lifetime.last_read < step->time) {
        if (confirm(bytecodes, heap, scripts, step, frame))
            known = map_get_pointer(&bytecodes->by_address, frame->bytecode);
        else if (!may_serve || !still_holds(bytecodes, known, heap, scripts, step, frame->bytecode))
            return false;
    }
    const struct v8_position *position =
        frame->offset ? v8_position_at(&known->positions,
                                       (int64_t)frame->offset + 1 - heap->layout->bytecode_data)
                      : NULL;
    vec_push(&step->functions,
             v8_function_frame(known->function, position ? position->character : -1));
    return true;
}
