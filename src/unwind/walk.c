#include "walk.h"

#include "jit_rule.h"

#include <symtop/memory.h>

#define PREFETCH_DISTANCE 768
#define CLONE_GAP_SIZE 8

/* A rule follows only the stack pointer, the frame pointer and the return address. */
static bool step_by_rule(struct stack_walk *walk, const struct rule *rule)
{
    const struct arch *arch = walk->arch;
    struct registers *registers = &walk->registers;
    uint64_t sp = registers->values[arch->sp], fp = registers->values[arch->fp], pc, cfa;
    bool has_fp = registers_have(registers, arch->fp);
    if (rule->kind == RULE_FROM_SP && registers_have(registers, arch->sp))
        cfa = sp + (uint64_t)rule->cfa_offset;
    else if (rule->kind == RULE_FROM_FP && has_fp)
        cfa = fp + (uint64_t)rule->cfa_offset;
    else if (rule->kind == RULE_FROM_SP && has_fp && rule->fp_offset)
        cfa = fp - (uint64_t)rule->fp_offset; /* the frame pointer points at its own slot */
    else
        return walk_end(walk, CUT_NO_REGISTER);
    if (cfa < sp + !walk->is_exact)
        return walk_end(walk, rule->kind == RULE_FROM_FP ? CUT_OTHER_STACK : CUT_NO_RULE);

    /* An epilogue leaves the slots of what it has restored below the stack pointer. */
    uint64_t return_slot = cfa + (uint64_t)rule->return_offset,
             fp_slot = cfa + (uint64_t)rule->fp_offset;
    if (rule->return_offset && return_slot >= walk->stack_start) {
        if (!walk_read(walk, return_slot, &pc))
            return walk_end_unreadable(walk, return_slot);
    } else if (arch_has_link_register(arch) && registers_have(registers, arch->link)) {
        pc = registers->values[arch->link];
    } else {
        return walk_end(walk, CUT_NO_REGISTER);
    }
    if (rule->fp_offset && fp_slot >= walk->stack_start)
        has_fp = walk_read(walk, fp_slot, &fp);

    registers->values[arch->pc] = walk_strip(walk, pc);
    registers->values[arch->sp] = cfa;
    registers->values[arch->fp] = fp;
    registers->known =
        register_bit(arch->pc) | register_bit(arch->sp) | (uint64_t)has_fp << arch->fp;
    walk->is_exact = false;
    return true;
}

/* step_by_rule() for the common case, with everything in the processor's registers: callers in one
 * mapping that saved their return address within the copy. It stops before any other frame. */
static struct frame *step_in_mapping(struct unwinder *unwinder, struct stack_walk *walk,
                                     struct mapping mapping, struct frame *next)
{
    const struct arch *arch = walk->arch;
    uint64_t *values = walk->registers.values, pc = values[arch->pc], sp = values[arch->sp],
             fp = values[arch->fp];
    const uint8_t *stack = walk->stack;
    const uint64_t start = walk->stack_start, last_word = walk->stack_size - sizeof pc;
    const uint64_t address_mask = walk_strip(walk, UINT64_MAX);
    const struct frame *end = unwinder->frames + MAX_STACK_DEPTH;
    const uint64_t owner = rule_owner(mapping.object, false);
    size_t index = (size_t)(next - unwinder->frames);
    struct rule rule = {.kind = RULE_GENERAL};
    for (uint64_t ruled = 0; next < end && pc - 1 - mapping.start < mapping.end - mapping.start;
         next++) {
        struct frame frame = {mapping.object, pc - 1 - mapping.bias};
        if (pc != ruled)
            rule = *rule_cache_find(&unwinder->rules, arch, frame, owner);
        ruled = pc;
        uint64_t cfa = (rule.kind == RULE_FROM_SP ? sp : fp) + (uint64_t)rule.cfa_offset;
        uint64_t return_at = cfa + (uint64_t)rule.return_offset - start,
                 fp_at = cfa + (uint64_t)rule.fp_offset - start;
        if (rule.kind > RULE_FROM_FP || !rule.return_offset || cfa <= sp || return_at > last_word ||
            fp_at > last_word)
            break;
        /* Another processor wrote these bytes, so they are in no near cache. */
        __builtin_prefetch(stack + MIN(return_at + PREFETCH_DISTANCE, last_word));
        *next = frame;
        unwinder->stack_pointers[index] = sp;
        unwinder->addresses[index++] = pc - 1;
        memcpy(&pc, stack + return_at, sizeof pc);
        if (rule.fp_offset)
            memcpy(&fp, stack + fp_at, sizeof fp);
        pc &= address_mask;
        sp = cfa;
    }
    values[arch->pc] = pc;
    values[arch->sp] = sp;
    values[arch->fp] = fp;
    return next;
}

static bool step_generally(struct unwinder *unwinder, struct stack_walk *walk, struct frame frame,
                           struct rule rule)
{
    uint64_t sp = walk->registers.values[walk->arch->sp];
    bool was_exact = walk->is_exact;
    if (!unwinder->libunwind)
        unwinder->libunwind = libunwind_new();
    if (!rule.is_from_eh_frame ||
        !step_by_libunwind(unwinder->libunwind, walk, frame, rule.is_signal_frame)) {
        /* Where libunwind failed for a reason, this finds which. */
        const struct cfi_row *row = rule_cache_row(&unwinder->rules, walk->arch, frame, was_exact);
        if (!row)
            return walk_end(walk, CUT_NO_RULE);
        if (!step_by_row(walk, row))
            return false;
    }
    if (walk->registers.values[walk->arch->sp] < sp + !was_exact && !rule.is_signal_frame)
        return walk_end(walk, CUT_OTHER_STACK);
    return true;
}

/* A new thread starts in the few instructions of clone() that the C library leaves without CFI,
 * just before its root. */
static bool is_about_to_root(struct unwinder *unwinder, const struct stack_walk *walk,
                             struct frame frame)
{
    frame.address += CLONE_GAP_SIZE;
    return walk->is_exact && object_kind(frame.object) == OBJECT_ELF &&
           rule_cache_get(&unwinder->rules, walk->arch, frame, true)->kind == RULE_ROOT;
}

struct pass {
    bool is_general;    /* every frame takes the general path */
    bool wants_general; /* a frame needs a register that the rules before it did not follow */
};

static bool step_rarely(struct unwinder *unwinder, struct stack_walk *walk, struct frame frame,
                        const struct rule *rule, struct pass *pass)
{
    switch (rule->kind) {
    case RULE_ROOT:
        return walk_end(walk, STACK_WHOLE);
    case RULE_OTHER_STACK:
        return walk_end(walk, CUT_OTHER_STACK);
    case RULE_NO_CFI:
        if (unwinder->find_jit_rule && !object_machine(frame.object) &&
            step_by_jit_rule(unwinder, walk))
            return true;
        if (step_without_cfi(walk, frame, &unwinder->call_sites))
            return true;
        return walk_end(walk, is_about_to_root(unwinder, walk, frame) ? STACK_WHOLE : walk->cut);
    default:
        if (rule->kind != RULE_GENERAL && !registers_have(&walk->registers, walk->arch->sp))
            return step_by_rule(walk, rule);
        bool goes_on = step_generally(unwinder, walk, frame, *rule);
        pass->wants_general = !goes_on && walk->cut == CUT_NO_REGISTER && !pass->is_general;
        return goes_on;
    }
}

static struct frame *put_frame(struct unwinder *unwinder, const struct stack_walk *walk,
                               struct frame *next, struct frame frame)
{
    unsigned sp = walk->arch->sp;
    unwinder->stack_pointers[next - unwinder->frames] =
        registers_have(&walk->registers, sp) ? walk->registers.values[sp] : 0;
    unwinder->addresses[next - unwinder->frames] =
        walk->registers.values[walk->arch->pc] - !walk->is_exact;
    *next = frame;
    return next + 1;
}

static void walk_once(struct unwinder *unwinder, struct stack_walk *walk, struct pass *pass)
{
    static const struct rule anonymous = {.kind = RULE_NO_CFI};
    const struct arch *arch = walk->arch;
    bool is_wide = arch->word_size == sizeof(uint64_t) && walk->stack_size >= sizeof(uint64_t);
    struct mapping mapping = {0};
    struct frame *next = unwinder->frames + unwinder->depth, *first = next;
    for (bool goes_on = true; goes_on;) {
        uint64_t pc = walk->registers.values[arch->pc], address = pc - !walk->is_exact;
        if (address - mapping.start >= mapping.end - mapping.start) {
            const struct mapping *found = address_space_find(walk->space, address, walk->time);
            if (!found) {
                /* Coroutine libraries end a stack with a return address of 0. */
                walk->cut = pc || next == first ? CUT_NO_MAPPING : STACK_WHOLE;
                if (next == first)
                    next = put_frame(unwinder, walk, next, (struct frame){unwinder->unknown, pc});
                break;
            }
            mapping = *found;
        }
        if (next == unwinder->frames + MAX_STACK_DEPTH) {
            walk->cut = CUT_TOO_DEEP;
            break;
        }
        struct frame frame = {mapping.object ? mapping.object : address_space_jit(walk->space),
                              address - mapping.bias};
        next = put_frame(unwinder, walk, next, frame);
        const struct rule *rule =
            mapping.object ? rule_cache_get(&unwinder->rules, arch, frame, walk->is_exact)
                           : &anonymous;
        if (rule->kind <= RULE_FROM_FP && !pass->is_general) {
            goes_on = step_by_rule(walk, rule);
            if (goes_on && is_wide && registers_have(&walk->registers, arch->fp))
                next = step_in_mapping(unwinder, walk, mapping, next);
        } else {
            /* No call precedes a signal trampoline: one byte back lies another function. */
            next[-1].address += rule->is_signal_frame && !walk->is_exact;
            goes_on = step_rarely(unwinder, walk, frame, rule, pass);
        }
    }
    unwinder->depth = (size_t)(next - unwinder->frames);
}

enum stack_cut walk_stack(struct unwinder *unwinder, struct stack_walk *walk)
{
    for (uint64_t offset = 0; offset < MIN(walk->stack_size, PREFETCH_DISTANCE); offset += 64)
        __builtin_prefetch(walk->stack + offset);
    struct stack_walk again = *walk;
    size_t depth = unwinder->depth;
    struct pass pass = {.is_general = unwinder->method == UNWIND_LIBUNWIND};
    walk_once(unwinder, walk, &pass);
    if (!pass.wants_general)
        return walk->cut;
    unwinder->depth = depth;
    walk_once(unwinder, &again, &(struct pass){.is_general = true});
    return again.cut;
}
