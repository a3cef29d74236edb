#include "frames.h"

#include "bytecode.h"
#include "code.h"
#include "leaf.h"

#include <symtop/map.h>
#include <symtop/memory.h>

#define MAX_CACHE_BYTES (16U << 20)
#define MAX_FRAME_SIZE (UINT64_C(1) << 20)
#define MAX_WORDS_SEARCHED 64
/* Baseline code has a builtin make its frame, by a call among its first instructions. */
#define MAX_BASELINE_PROLOGUE_SIZE 48

/* By DWARF number. */
#define REGISTER_COUNT 16
#define CLOSURE_REGISTER 5

/* What a return address in a builtin was found to belong to. */
enum v8_site {
    V8_SITE_UNKNOWN,
    V8_SITE_INTERPRETER,
    V8_SITE_BUILTIN,
};

struct v8_process {
    const struct object *object;
    struct v8_heap heap;
    struct v8_scripts *scripts;
    struct v8_codes *codes;
    struct v8_bytecodes *bytecodes;
    struct v8_leaves *leaves;
    struct map sites, types;
};

void *v8_process_new(const struct v8_layout *layout, const struct object *object)
{
    struct v8_process *process = mem_zalloc(1, sizeof *process);
    process->heap.layout = layout;
    process->heap.types = &process->types;
    process->object = object;
    return process;
}

static void free_caches(struct v8_process *process)
{
    v8_codes_free(process->codes);
    v8_bytecodes_free(process->bytecodes);
    v8_leaves_free(process->leaves);
    v8_scripts_free(process->scripts);
    map_free(&process->sites);
    map_free(&process->types);
}

void v8_process_free(void *process)
{
    free_caches(process);
    free(process);
}

/* They point into each other, so they go together. */
static void bound_caches(struct v8_process *process, const struct stack_step *step)
{
    if (process->scripts && v8_scripts_memory(process->scripts) + v8_codes_memory(process->codes) +
                                    v8_bytecodes_memory(process->bytecodes) +
                                    v8_leaves_memory(process->leaves) <
                                MAX_CACHE_BYTES)
        return;
    free_caches(process);
    process->scripts = v8_scripts_new(step->store, step->pid);
    process->codes = v8_codes_new();
    process->bytecodes = v8_bytecodes_new();
    process->leaves = v8_leaves_new();
}

/* 0 where the frame has not grown that far. */
static uint64_t slot(struct owned_frame *frame, int32_t offset)
{
    uint64_t address = frame->fp + (uint64_t)offset, word;
    return address >= frame->sp && owned_frame_read(frame, address, &word) ? word : 0;
}

static uint64_t closure_in_register(const struct owned_frame *frame)
{
    uint64_t closure;
    return owned_frame_register(frame, CLOSURE_REGISTER, &closure) ? closure : 0;
}

static void add_gap(struct v8_process *process, struct stack_step *step)
{
    vec_push(&step->functions, v8_scripts_label(process->scripts, "[unknown]"));
    step->is_unnamed = true;
}

static enum owned_result leave_frame(struct owned_frame *frame)
{
    uint64_t fp = frame->fp;
    if (!owned_frame_read(frame, fp + 8, &frame->pc) || !owned_frame_read(frame, fp, &frame->fp))
        return OWNED_END;
    frame->sp = fp + 16;
    return OWNED_CALLER;
}

/* V8's callers need only the frame pointer, so the stack pointer may stay too low. */
static enum owned_result leave_frameless(struct owned_frame *frame, uint64_t return_address)
{
    uint64_t top;
    if (owned_frame_read(frame, frame->sp, &top) && top == return_address)
        frame->sp += 8;
    frame->pc = return_address;
    return OWNED_CALLER;
}

static struct v8_bytecode_frame bytecode_frame(const struct v8_layout *layout,
                                               struct owned_frame *frame)
{
    uint64_t offset = slot(frame, layout->fp_bytecode_offset);
    return (struct v8_bytecode_frame){.closure = slot(frame, layout->fp_function),
                                      .bytecode = slot(frame, layout->fp_bytecode),
                                      .offset = (uint32_t)offset ? 0 : v8_integer(offset)};
}

static enum owned_result step_baseline(struct v8_process *process, struct stack_step *step,
                                       const struct v8_code *code)
{
    struct owned_frame *frame = step->frame;
    struct v8_bytecode_frame own = bytecode_frame(process->heap.layout, frame);
    uint64_t caller;
    bool is_frameless =
        frame->pc - code->start < MAX_BASELINE_PROLOGUE_SIZE && own.bytecode != code->owner &&
        owned_frame_read(frame, frame->sp, &caller) && v8_is_code_address(frame, caller);
    if (is_frameless)
        own = (struct v8_bytecode_frame){closure_in_register(frame), code->owner, 0, true};
    own.offset = 0;
    own.is_certain = true;
    if (!v8_bytecodes_name(process->bytecodes, &process->heap, process->scripts, step, &own))
        add_gap(process, step);
    return is_frameless ? leave_frameless(frame, caller) : leave_frame(frame);
}

static enum owned_result step_generated(struct v8_process *process, struct stack_step *step,
                                        struct v8_code *code)
{
    struct owned_frame *frame = step->frame;
    uint64_t caller = 0;
    bool is_frameless =
        frame->is_exact && v8_leaf_state(process->leaves, step, code, &caller) == V8_LEAF_FRAMELESS;
    uint64_t closure = is_frameless ? 0 : slot(frame, process->heap.layout->fp_function);
    if (code->kind == V8_CODE_REGEXP)
        vec_push(&step->functions, v8_scripts_label(process->scripts, "<regexp>"));
    else if (code->kind == V8_CODE_OPTIMIZED &&
             !v8_codes_name(process->codes, code, &process->heap, process->scripts, step,
                            frame->pc - !frame->is_exact,
                            closure ? closure : closure_in_register(frame)))
        add_gap(process, step);
    return is_frameless ? leave_frameless(frame, caller) : leave_frame(frame);
}

/* Whether the address lies in optimized code of the function whose frame is the innermost. */
static bool returns_to_frame(struct v8_process *process, struct stack_step *step, uint64_t address,
                             uint64_t closure)
{
    if (object_kind(owned_frame_code(step->frame, address).object) != OBJECT_JIT)
        return false;
    struct v8_code *code = v8_codes_find(process->codes, &process->heap, step, address - 1);
    return code && code->kind == V8_CODE_OPTIMIZED && address != code->start &&
           v8_codes_name(process->codes, code, &process->heap, process->scripts, step, address - 1,
                         closure);
}

/* A builtin that moves arguments, or saves registers, has its return address anywhere. */
static bool name_optimized_caller(struct v8_process *process, struct stack_step *step,
                                  uint64_t closure)
{
    struct owned_frame *frame = step->frame;
    uint64_t word;
    for (uint64_t at = frame->sp; at < MIN(frame->fp, frame->sp + MAX_WORDS_SEARCHED * 8UL);
         at += 8)
        if (owned_frame_read(frame, at, &word) && returns_to_frame(process, step, word, closure))
            return true;
    for (unsigned number = 0; frame->is_exact && number < REGISTER_COUNT; number++)
        if (owned_frame_register(frame, number, &word) &&
            returns_to_frame(process, step, word, closure))
            return true;
    return false;
}

static bool is_builtin(const struct v8_heap *heap, uint64_t closure)
{
    uint64_t shared = v8_field(heap, closure, heap->layout->function_shared);
    return v8_type(heap, shared) == heap->layout->shared_type &&
           !(v8_field(heap, shared, heap->layout->shared_data) & 1);
}

/* The frame is a function's: a builtin such as Array.prototype.map, one that the interpreter runs,
 * or the caller of a builtin that has no frame. */
static void name_function_frame(struct v8_process *process, struct stack_step *step, bool is_own)
{
    struct owned_frame *frame = step->frame;
    enum v8_site site =
        frame->is_exact ? V8_SITE_UNKNOWN : (enum v8_site)map_get(&process->sites, frame->pc);
    struct v8_bytecode_frame own = bytecode_frame(process->heap.layout, frame);
    if (site == V8_SITE_BUILTIN)
        return;
    own.is_certain = site == V8_SITE_INTERPRETER;
    if (v8_bytecodes_name(process->bytecodes, &process->heap, process->scripts, step, &own)) {
        /* Only the interpreter's own call is made with an offset in the frame. */
        site = own.offset ? V8_SITE_INTERPRETER : site;
        step->keeps_native = frame->is_exact || site != V8_SITE_INTERPRETER;
    } else if (!own.is_certain && is_builtin(&process->heap, own.closure)) {
        site = V8_SITE_BUILTIN;
    } else if (own.bytecode || !is_own) {
        step->keeps_native = !own.is_certain;
        if (own.is_certain || !name_optimized_caller(process, step, own.closure))
            add_gap(process, step);
    }
    if (site != V8_SITE_UNKNOWN && !frame->is_exact)
        map_put(&process->sites, frame->pc, site);
}

static enum owned_result step_builtin(struct v8_process *process, struct stack_step *step)
{
    struct owned_frame *frame = step->frame;
    uint64_t caller = 0;
    enum v8_leaf_state state =
        frame->is_exact ? v8_leaf_state(process->leaves, step, NULL, &caller) : V8_LEAF_FRAMED;
    if (state == V8_LEAF_FRAMELESS)
        return leave_frameless(frame, caller);
    /* Other frames have a number for their type in place of a context. */
    if (v8_is_object(slot(frame, process->heap.layout->fp_context)))
        name_function_frame(process, step, state == V8_LEAF_FRAMED);
    return leave_frame(frame);
}

enum owned_result v8_process_step(void *state, struct stack_step *step)
{
    struct v8_process *process = state;
    struct owned_frame *frame = step->frame;
    if (!frame->has_fp || frame->fp % 8 || frame->fp - frame->sp > MAX_FRAME_SIZE)
        return OWNED_NOT;
    process->heap.memory = step->memory;
    bound_caches(process, step);
    if (object_kind(frame->frame.object) != OBJECT_JIT)
        return frame->frame.object == process->object ? step_builtin(process, step) : OWNED_NOT;
    struct v8_code *code =
        v8_codes_find(process->codes, &process->heap, step, frame->pc - !frame->is_exact);
    if (code)
        return code->kind == V8_CODE_BASELINE ? step_baseline(process, step, code)
                                              : step_generated(process, step, code);
    /* WebAssembly, or code that is gone. */
    step->is_unnamed = true;
    if (!v8_is_object(slot(frame, process->heap.layout->fp_context)))
        return OWNED_NOT;
    add_gap(process, step);
    return leave_frame(frame);
}
