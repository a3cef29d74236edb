#include "frames.h"

#include "code_cache.h"

#define WORD UINT64_C(8)
/* An interpreted frame's slots below the last that the VM's tables give. */
#define METHOD_SLOT (-1)
#define BYTECODE_SLOT (-6)
#define LOWEST_SLOT (-7)
#define MAX_ARGUMENT_BYTES 4096
#define MAX_STUB_BYTES 2048
#define PUSH_RBP 0x55

struct hotspot_process {
    const struct hotspot_layout *layout;
    struct java_methods *methods;
    struct code_cache *code;
};

struct caller {
    uint64_t pc, sp, fp;
    bool has_fp;
};

struct hotspot_process *hotspot_process_new(const struct hotspot_layout *layout)
{
    struct hotspot_process *process = mem_zalloc(1, sizeof *process);
    process->layout = layout;
    process->methods = java_methods_new(layout);
    process->code = code_cache_new(layout, process->methods);
    return process;
}

void hotspot_process_free(struct hotspot_process *process)
{
    code_cache_free(process->code);
    java_methods_free(process->methods);
    free(process);
}

static uint64_t register_value(const struct owned_frame *frame, enum vm_register number)
{
    uint64_t value = 0;
    return frame->is_exact && owned_frame_register(frame, number, &value) ? value : 0;
}

/* For a guess, whose failure says nothing of why the stack ends. */
static uint64_t peek(const struct owned_frame *frame, uint64_t address)
{
    struct owned_frame copy = *frame;
    uint64_t word;
    return owned_frame_read(&copy, address, &word) ? word : 0;
}

static bool is_in_file(const struct owned_frame *frame, uint64_t pc)
{
    return object_kind(owned_frame_code(frame, pc).object) == OBJECT_ELF;
}

static bool find_return(struct hotspot_process *process, const struct stack_step *step, uint64_t pc,
                        struct code_site *site)
{
    return code_cache_find(process->code, step, pc, false, site) &&
           (site->can_be_returned_to || site->is_return_barrier);
}

static bool is_return(struct hotspot_process *process, const struct stack_step *step, uint64_t pc)
{
    struct code_site site;
    return find_return(process, step, pc, &site);
}

static enum owned_result go_to(struct owned_frame *frame, struct caller caller)
{
    frame->pc = caller.pc;
    frame->sp = caller.sp;
    frame->fp = caller.fp;
    frame->has_fp = caller.has_fp;
    return OWNED_CALLER;
}

/* Java is only ever called from generated code. */
static enum owned_result return_to(struct hotspot_process *process, struct stack_step *step,
                                   struct caller caller)
{
    struct code_site site;
    if (!find_return(process, step, caller.pc, &site))
        return OWNED_END;
    if (!site.is_return_barrier)
        return go_to(step->frame, caller);
    step->frame->cut = CUT_VIRTUAL_THREAD;
    return OWNED_END;
}

/* The caller whose return address is at `slot`. */
static bool read_caller(struct owned_frame *frame, uint64_t slot, bool has_saved_fp,
                        struct caller *caller)
{
    *caller = (struct caller){
        .sp = slot + WORD, .fp = frame->fp, .has_fp = frame->has_fp || has_saved_fp};
    return owned_frame_read(frame, slot, &caller->pc) &&
           (!has_saved_fp || owned_frame_read(frame, slot - WORD, &caller->fp));
}

static void add_functions(struct stack_step *step, const struct code_site *site)
{
    for (size_t i = 0; site->is_trusted && i < site->function_count; i++)
        vec_push(&step->functions, site->functions[i]);
}

static enum owned_result leave_compiled(struct hotspot_process *process, struct stack_step *step,
                                        struct code_site site)
{
    struct owned_frame *frame = step->frame;
    /* The stack is aligned, but for a moment while a value is moved through it. */
    uint64_t sp =
        site.shape.stage == STAGE_WHOLE ? (frame->sp + WORD) & ~(2 * WORD - 1) : frame->sp;
    if (site.is_deoptimized && !frame->is_exact) {
        uint64_t pc, start = site.blob_start;
        if (!owned_frame_read(frame, sp + site.original_pc_offset, &pc) ||
            !find_return(process, step, pc, &site) || site.blob_start != start)
            return OWNED_END;
    }
    add_functions(step, &site);
    struct caller caller;
    bool is_read =
        site.shape.stage == STAGE_WHOLE
            ? read_caller(frame, sp + site.frame_size - WORD, true, &caller)
            : read_caller(frame, sp + site.shape.pushed, site.shape.has_saved_fp, &caller);
    /* If it is not the code that ran, its frame's size leads to a wrong caller. */
    return is_read && site.is_trusted ? return_to(process, step, caller) : OWNED_END;
}

static void add_method(struct hotspot_process *process, struct stack_step *step,
                       const struct java_method *method, uint32_t bci)
{
    if (method && java_methods_trust(process->methods, step, method))
        vec_push(&step->functions, java_method_frame(method, bci));
}

/* Entries and adapters move the return address through RAX, to make room below the arguments. */
static struct caller moved_return(struct hotspot_process *process, struct stack_step *step,
                                  uint64_t slot)
{
    const struct owned_frame *frame = step->frame;
    struct caller caller = {peek(frame, slot), slot + WORD, frame->fp, frame->has_fp};
    if (!is_return(process, step, caller.pc)) {
        caller.pc = register_value(frame, VM_RAX);
        caller.sp = frame->sp;
    }
    return caller;
}

static enum owned_result leave_method_entry(struct hotspot_process *process,
                                            struct stack_step *step, const struct code_site *site)
{
    struct owned_frame *frame = step->frame;
    if (frame->is_exact) {
        add_method(process, step,
                   java_methods_find(process->methods, step, register_value(frame, VM_RBX)), 0);
        struct caller caller = moved_return(process, step, frame->sp + site->shape.pushed);
        caller.sp = register_value(frame, VM_R13);
        return return_to(process, step, caller);
    }
    /* An intrinsic such as Math.sin has no frame, and called a stub or C. Its own caller is
     * interpreted, and so is found by the frame pointer. */
    add_functions(step, site);
    for (uint64_t slot = frame->sp; slot <= frame->sp + 2 * WORD; slot += WORD) {
        struct code_site found;
        if (find_return(process, step, peek(frame, slot), &found) && found.kind == CODE_INTERPRETER)
            return go_to(frame,
                         (struct caller){peek(frame, slot), slot + WORD, frame->fp, frame->has_fp});
    }
    return OWNED_END;
}

static enum owned_result leave_interpreted(struct hotspot_process *process, struct stack_step *step,
                                           const struct code_site *site)
{
    const struct hotspot_layout *layout = process->layout;
    struct owned_frame *frame = step->frame;
    enum frame_stage stage = site->shape.stage;
    if (stage == STAGE_ENTERING)
        return leave_method_entry(process, step, site);
    if (frame->is_exact && (stage == STAGE_LEFT || stage == STAGE_RETURNING)) {
        add_functions(step, site);
        uint64_t pc =
            stage == STAGE_LEFT ? peek(frame, frame->sp) : register_value(frame, site->shape.pc_in);
        return return_to(process, step,
                         (struct caller){pc, register_value(frame, site->shape.sp_in), frame->fp,
                                         frame->has_fp});
    }
    if (!frame->has_fp) {
        frame->cut = CUT_NO_REGISTER;
        return OWNED_END;
    }
    uint64_t slots = frame->fp + (uint64_t)layout->last_sp_slot * WORD, address, bytecode;
    if (frame->sp > slots + (uint64_t)LOWEST_SLOT * WORD) {
        if (!frame->is_exact || stage == STAGE_WHOLE)
            return OWNED_END;
        add_method(process, step,
                   java_methods_find(process->methods, step, register_value(frame, VM_RBX)), 0);
    } else {
        if (!owned_frame_read(frame, slots + (uint64_t)METHOD_SLOT * WORD, &address) ||
            !owned_frame_read(frame, slots + (uint64_t)BYTECODE_SLOT * WORD, &bytecode))
            return OWNED_END;
        const struct java_method *method = java_methods_find(process->methods, step, address);
        uint32_t saved = method ? java_method_bci(method, bytecode) : NO_BCI;
        uint32_t running = method ? java_method_bci(method, register_value(frame, VM_R13)) : NO_BCI;
        if (saved != NO_BCI)
            add_method(process, step, method, running != NO_BCI ? running : saved);
    }
    struct caller caller;
    if (!read_caller(frame, frame->fp + WORD, true, &caller))
        return OWNED_END;
    /* The frame may have extended its caller's, to hold its locals. */
    caller.sp = stage == STAGE_LINKED
                    ? register_value(frame, VM_R13)
                    : peek(frame, frame->fp + (uint64_t)layout->sender_sp_slot * WORD);
    return caller.sp > frame->fp ? return_to(process, step, caller) : OWNED_END;
}

static enum owned_result leave_adapter(struct hotspot_process *process, struct stack_step *step)
{
    struct owned_frame *frame = step->frame;
    struct caller caller = moved_return(process, step, frame->sp);
    struct code_site site;
    if (!frame->is_exact || !find_return(process, step, caller.pc, &site))
        return OWNED_END;
    /* At some point, a compiled caller's stack pointer moves to R13. */
    uint64_t moved = register_value(frame, VM_R13);
    if (site.kind == CODE_COMPILED && moved != caller.sp &&
        moved - frame->sp < MAX_ARGUMENT_BYTES &&
        is_return(process, step, peek(frame, moved + site.frame_size - WORD))) {
        if (is_return(process, step, peek(frame, caller.sp + site.frame_size - WORD)))
            return OWNED_END;
        caller.sp = moved;
    }
    return return_to(process, step, caller);
}

/* The entry by which the return address at `slot` called into the stub's blob, or 0. */
static uint64_t entry_called(struct hotspot_process *process, const struct stack_step *step,
                             const struct code_site *stub, uint64_t slot)
{
    struct code_site site;
    return find_return(process, step, peek(step->frame, slot), &site) &&
                   site.call_target >= stub->blob_start && site.call_target < stub->blob_end
               ? site.call_target
               : 0;
}

static enum owned_result leave_by_entry(struct hotspot_process *process, struct stack_step *step,
                                        uint64_t entry, uint64_t slot, bool has_saved_fp)
{
    struct object *named = code_cache_stub(process->code, step, entry);
    struct caller caller;
    if (named)
        step->functions.items[0].object = named;
    return read_caller(step->frame, slot, has_saved_fp, &caller) ? go_to(step->frame, caller)
                                                                 : OWNED_END;
}

/* Stubs are written by hand. Most keep a frame pointer, but one that does not leaves an older
 * frame's in the register, so a caller must be seen to have called the stub, or else be C. */
static enum owned_result leave_stub(struct hotspot_process *process, struct stack_step *step,
                                    const struct code_site *site)
{
    struct owned_frame *frame = step->frame;
    struct caller caller;
    bool is_partial = site->shape.stage == STAGE_PARTIAL;
    uint64_t slot = is_partial ? frame->sp + site->shape.pushed : frame->fp + WORD, entry;
    bool has_saved_fp = !is_partial || site->shape.has_saved_fp;
    bool is_near = (is_partial || frame->has_fp) && slot - frame->sp < MAX_ARGUMENT_BYTES;
    if (is_near && (entry = entry_called(process, step, site, slot)))
        return leave_by_entry(process, step, entry, slot, has_saved_fp);
    if (site->frame_size && !frame->is_exact)
        return read_caller(frame, frame->sp + site->frame_size - WORD, true, &caller)
                   ? is_in_file(frame, caller.pc) ? go_to(frame, caller)
                                                  : return_to(process, step, caller)
                   : OWNED_END;
    if (is_near && (site->kind == CODE_CALL_STUB || is_partial || !frame->is_exact) &&
        is_in_file(frame, peek(frame, slot)))
        return read_caller(frame, slot, has_saved_fp, &caller) ? go_to(frame, caller) : OWNED_END;
    if (site->kind == CODE_CALL_STUB)
        return !frame->has_fp || is_partial || !read_caller(frame, slot, true, &caller) ||
                       !is_in_file(frame, caller.pc)
                   ? OWNED_END
                   : go_to(frame, caller);
    for (slot = frame->sp; slot < frame->sp + MAX_STUB_BYTES; slot += WORD) {
        uint8_t first = 0;
        if ((entry = entry_called(process, step, site, slot)))
            return leave_by_entry(process, step, entry, slot,
                                  slot > frame->sp && remote_read(step->memory, &first, entry, 1) &&
                                      first == PUSH_RBP);
        /* Beyond another call lie the frames of other callers. */
        if (is_return(process, step, peek(frame, slot)))
            break;
    }
    if (frame->is_exact && is_in_file(frame, peek(frame, frame->sp)))
        return read_caller(frame, frame->sp, false, &caller) ? go_to(frame, caller) : OWNED_END;
    return OWNED_END;
}

static enum owned_result leave(struct hotspot_process *process, struct stack_step *step)
{
    struct owned_frame *frame = step->frame;
    struct code_site site;
    struct caller caller;
    if (!code_cache_find(process->code, step, frame->pc, frame->is_exact, &site) ||
        (!frame->is_exact && !site.can_be_returned_to))
        return OWNED_END;
    if (site.kind == CODE_COMPILED)
        return leave_compiled(process, step, site);
    if (site.kind == CODE_INTERPRETER)
        return leave_interpreted(process, step, &site);
    add_functions(step, &site);
    if (site.kind == CODE_ADAPTER)
        return leave_adapter(process, step);
    if (site.kind == CODE_DISPATCH)
        return read_caller(frame, frame->sp, false, &caller) ? return_to(process, step, caller)
                                                             : OWNED_END;
    return leave_stub(process, step, &site);
}

enum owned_result hotspot_step(struct hotspot_process *process, struct stack_step *step)
{
    if (!code_cache_holds(process->code, step, step->frame->pc))
        return OWNED_NOT;
    step->frame->cut = CUT_VM_FRAME;
    enum owned_result result = leave(process, step);
    step->is_unnamed = !step->functions.count;
    return result;
}
