#include "walk.h"

#include "call_sites.h"
#include "chain.h"
#include "interpreter.h"
#include "jit_rule.h"
#include "libunwind_step.h"
#include "luajit.h"
#include "no_cfi.h"
#include "owned_frame.h"

#include <symtop/memory.h>

#define PREFETCH_DISTANCE 768
/* So many further steps, each of them checked, bear out a doubtful one. */
#define FRAMES_THAT_CONFIRM 4
/* No copy holds a larger frame. */
#define MAX_COPIED_FRAME_SIZE (UINT64_C(256) << 10)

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
    const uint64_t owner = rule_owner(mapping.object, false);
    size_t depth = (size_t)(next - unwinder->frames);
    for (bool goes_on = true; goes_on && pc - 1 - mapping.start < mapping.end - mapping.start;) {
        const uint64_t address = pc - 1;
        const struct frame frame = {mapping.object, address - mapping.bias};
        const struct rule rule = *rule_cache_find(&unwinder->rules, arch, frame, owner);
        if (rule.kind > RULE_FROM_FP || !rule.return_offset)
            break;
        const uint64_t to_return = (uint64_t)rule.return_offset - start,
                       to_fp = (uint64_t)rule.fp_offset - start;
        do { /* a recursion keeps its rule */
            uint64_t cfa = (rule.kind == RULE_FROM_SP ? sp : fp) + (uint64_t)rule.cfa_offset;
            goes_on = depth < MAX_STACK_DEPTH && cfa > sp && cfa + to_return <= last_word &&
                      cfa + to_fp <= last_word;
            if (!goes_on)
                break;
            const uint8_t *slot = stack + (cfa + to_return);
            /* Another processor wrote these bytes, so they are in no near cache. */
            __builtin_prefetch((const void *)((uintptr_t)slot + PREFETCH_DISTANCE));
            unwinder->frames[depth] = frame;
            unwinder->stack_pointers[depth] = sp;
            unwinder->addresses[depth++] = address;
            memcpy(&pc, slot, sizeof pc);
            if (rule.fp_offset)
                memcpy(&fp, stack + (cfa + to_fp), sizeof fp);
            pc &= address_mask;
            sp = cfa;
        } while (pc - 1 == address);
    }
    values[arch->pc] = pc;
    values[arch->sp] = sp;
    values[arch->fp] = fp;
    return unwinder->frames + depth;
}

static bool step_generally(struct unwinder *unwinder, struct stack_walk *walk, struct frame frame,
                           struct rule rule)
{
    struct stack_walk caller = *walk;
    if (!unwinder->libunwind)
        unwinder->libunwind = libunwind_new();
    if (!rule.is_from_eh_frame ||
        !step_by_libunwind(unwinder->libunwind, &caller, frame, rule.is_signal_frame)) {
        /* Where libunwind failed for a reason, this finds which. */
        const struct cfi_row *row =
            rule_cache_row(&unwinder->rules, walk->arch, frame, walk->is_exact);
        if (!row)
            return walk_end(walk, CUT_NO_RULE);
        if (!step_by_row(&caller, row)) {
            walk->unread = caller.unread;
            return walk_end(walk, caller.cut);
        }
    }
    unsigned sp = walk->arch->sp;
    if (caller.registers.values[sp] < walk->registers.values[sp] + !walk->is_exact &&
        !rule.is_signal_frame)
        return walk_end(walk, CUT_OTHER_STACK);
    *walk = caller;
    return true;
}

/* One attempt at a stack. Nearly always the first, with neither of the two options, is the last. */
struct walk_pass {
    bool is_general;        /* every frame takes the general path, which follows all registers */
    bool checks_tables;     /* a table's caller must follow a call, as a derived rule's must */
    bool has_left_mappings; /* the last return address, perhaps 0, is in none */
    /* The number of frames before the first step of each basis; 0 for none. */
    size_t depth_before[BASIS_DOUBTFUL + 1];
};

static bool step_in_generated_code(struct unwinder *unwinder, struct stack_walk *walk,
                                   struct frame frame)
{
    struct jit_rule rule = {0};
    uint64_t address = walk->registers.values[walk->arch->pc] - !walk->is_exact;
    if (unwinder->find_jit_rule && unwinder->find_jit_rule(unwinder->jit_context, address, &rule) &&
        step_by_jit_rule(unwinder, walk, rule))
        return true;
    /* The frame pointer is the cheaper test, but its other guesses are the weaker. */
    struct stack_walk guessed = *walk;
    bool goes_on = step_without_cfi(&guessed, frame, &unwinder->call_sites);
    if ((!goes_on || guessed.basis) && object_kind(frame.object) == OBJECT_JIT &&
        luajit_find_rule(unwinder, walk, &rule) && step_by_jit_rule(unwinder, walk, rule)) {
        walk->basis = BASIS_DOUBTFUL;
        return true;
    }
    *walk = guessed;
    return goes_on;
}

/* Whether the walk has come to an address that a coroutine library put on a new stack. */
static bool is_at_planted_root(struct unwinder *unwinder, const struct stack_walk *walk)
{
    uint64_t pc = walk->registers.values[walk->arch->pc];
    return !walk->is_exact && call_site_at(walk, pc, &unwinder->call_sites).kind == CALL_NONE &&
           derived_is_planted(&unwinder->derived, walk, pc);
}

static bool step_without_table(struct unwinder *unwinder, struct stack_walk *walk,
                               struct frame frame)
{
    if (!object_machine(frame.object))
        return step_in_generated_code(unwinder, walk, frame);
    if (!derived_rules_apply(walk, frame))
        return step_without_cfi(walk, frame, &unwinder->call_sites);
    if (is_at_planted_root(unwinder, walk))
        return walk_end(walk, STACK_WHOLE);
    return step_by_instructions(&unwinder->derived, &unwinder->call_sites, walk, frame);
}

static bool step_by_table(struct unwinder *unwinder, struct stack_walk *walk, struct frame frame,
                          struct rule rule, bool is_general)
{
    if (rule.kind != RULE_GENERAL &&
        (!is_general || !registers_have(&walk->registers, walk->arch->sp)))
        return step_by_rule(walk, &rule);
    return step_generally(unwinder, walk, frame, rule);
}

static bool is_at_return_address(struct unwinder *unwinder, const struct stack_walk *walk)
{
    uint64_t pc = walk->registers.values[walk->arch->pc];
    if (walk->is_exact || call_site_at(walk, pc, &unwinder->call_sites).kind != CALL_NONE)
        return true;
    struct frame frame = address_space_frame(walk->space, pc - 1, walk->time);
    struct rule rule = *rule_cache_get(&unwinder->rules, walk->arch, frame, false);
    return rule.is_signal_frame || rule.kind == RULE_ROOT || is_at_planted_root(unwinder, walk);
}

/* Hand-written CFI often leaves out a push, or covers a subroutine with its caller's frame. */
static bool step_by_checked_table(struct unwinder *unwinder, struct stack_walk *walk,
                                  struct frame frame, struct rule rule, bool is_general)
{
    if (!rule.is_signal_frame && is_at_planted_root(unwinder, walk))
        return walk_end(walk, STACK_WHOLE);
    struct stack_walk by_table = *walk;
    bool goes_on = step_by_table(unwinder, &by_table, frame, rule, is_general);
    bool is_doubtful = goes_on ? !is_at_return_address(unwinder, &by_table)
                               : by_table.cut == CUT_NO_RULE || by_table.cut == CUT_OTHER_STACK;
    if (is_doubtful && !rule.is_signal_frame && derived_rules_apply(walk, frame)) {
        if (step_by_instructions(&unwinder->derived, &unwinder->call_sites, walk, frame))
            return true;
        if (walk->cut == STACK_WHOLE)
            return false;
        uint64_t pc = by_table.registers.values[walk->arch->pc];
        if (goes_on && address_space_find(walk->space, pc, walk->time))
            return walk_end(walk, CUT_NO_RULE);
    }
    *walk = by_table;
    return goes_on;
}

static bool step_rarely(struct unwinder *unwinder, struct stack_walk *walk, struct frame frame,
                        struct rule rule, const struct walk_pass *pass)
{
    if (rule.kind == RULE_ROOT)
        return walk_end(walk, STACK_WHOLE);
    if (rule.kind == RULE_OTHER_STACK)
        return walk_end(walk, CUT_OTHER_STACK);
    if (walk->ends_at_frame_pointer && frame_pointer_use(unwinder, frame, walk->is_exact) == FP_OWN)
        return walk_end(walk, CUT_COPY_FULL);
    if (rule.kind == RULE_NO_CFI)
        return step_without_table(unwinder, walk, frame);
    return pass->checks_tables
               ? step_by_checked_table(unwinder, walk, frame, rule, pass->is_general)
               : step_by_table(unwinder, walk, frame, rule, pass->is_general);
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

static void walk_once(struct unwinder *unwinder, struct stack_walk *walk, struct walk_pass *pass)
{
    static const struct rule anonymous = {.kind = RULE_NO_CFI};
    const struct arch *arch = walk->arch;
    bool is_wide = arch->word_size == sizeof(uint64_t) && walk->stack_size >= sizeof(uint64_t);
    bool is_plain = !pass->is_general && !pass->checks_tables && !walk->ends_at_frame_pointer;
    struct mapping mapping = {0};
    struct frame *next = unwinder->frames + unwinder->depth, *first = next;
    for (bool goes_on = true; goes_on;) {
        uint64_t pc = walk->registers.values[arch->pc], address = pc - !walk->is_exact;
        if (address - mapping.start >= mapping.end - mapping.start) {
            const struct mapping *found = address_space_find(walk->space, address, walk->time);
            if (!found) {
                /* Coroutine libraries end a stack with a return address of 0. */
                walk->cut = pc || next == first ? CUT_NO_MAPPING : STACK_WHOLE;
                pass->has_left_mappings = next != first;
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
        if (rule->kind <= RULE_FROM_FP && is_plain) {
            goes_on = step_by_rule(walk, rule);
            if (goes_on && is_wide && registers_have(&walk->registers, arch->fp))
                next = step_in_mapping(unwinder, walk, mapping, next);
        } else {
            /* No call precedes a signal trampoline: one byte back lies another function. */
            next[-1].address += rule->is_signal_frame && !walk->is_exact;
            walk->basis = BASIS_SURE;
            struct rule own = *rule;
            enum owned_result owned =
                own.kind == RULE_NO_CFI && !walk->ends_at_frame_pointer
                    ? step_by_owner(unwinder, walk, frame, (size_t)(next - 1 - unwinder->frames))
                    : OWNED_NOT;
            goes_on = owned == OWNED_NOT ? step_rarely(unwinder, walk, frame, own, pass)
                                         : owned == OWNED_CALLER;
            if (goes_on && !pass->depth_before[walk->basis])
                pass->depth_before[walk->basis] = (size_t)(next - unwinder->frames);
        }
    }
    unwinder->depth = (size_t)(next - unwinder->frames);
}

/* Whether the walk ended as one does that a wrong table has led astray. */
static bool doubts_tables(struct unwinder *unwinder, const struct stack_walk *walk,
                          const struct walk_pass *pass)
{
    struct frame last = unwinder->frames[unwinder->depth - 1];
    if (pass->has_left_mappings)
        return derived_rules_apply(walk, last);
    return (walk->cut == CUT_NO_RULE || walk->cut == CUT_OTHER_STACK) &&
           derived_rules_apply(walk, last) &&
           rule_cache_get(&unwinder->rules, walk->arch, last, walk->is_exact)->kind !=
               RULE_OTHER_STACK;
}

static void walk_copy(struct unwinder *unwinder, struct stack_walk *walk, struct walk_pass *pass)
{
    const struct stack_walk sampled = *walk;
    const size_t depth = unwinder->depth;
    for (;;) {
        walk_once(unwinder, walk, pass);
        struct walk_pass next = {.is_general = pass->is_general || walk->cut == CUT_NO_REGISTER,
                                 .checks_tables =
                                     pass->checks_tables || doubts_tables(unwinder, walk, pass)};
        if (next.is_general == pass->is_general && next.checks_tables == pass->checks_tables)
            return;
        *pass = next;
        *walk = sampled;
        unwinder->depth = depth;
    }
}

/* A step that rests on no table stands only if the walk went on from it to a root, or to an end
 * that has a cause of its own. */
static enum stack_cut drop_unproved(struct unwinder *unwinder, const struct walk_pass *pass,
                                    enum stack_cut cut)
{
    size_t likely = pass->depth_before[BASIS_LIKELY], kept = pass->depth_before[BASIS_DOUBTFUL];
    bool is_in_file = object_machine(unwinder->frames[unwinder->depth - 1].object);
    if (pass->has_left_mappings || (cut == CUT_NO_RULE && is_in_file))
        kept = likely && (!kept || likely < kept) ? likely : kept;
    else if (unwinder->depth - kept >= FRAMES_THAT_CONFIRM)
        kept = 0;
    if (!kept || cut == STACK_WHOLE)
        return cut;
    unwinder->depth = kept;
    return cut == CUT_COPY_FULL || cut == CUT_COPY_SHORT ? cut : CUT_NO_RULE;
}

/* The cause in terms of the last frame, where that has no code to be read. */
static enum stack_cut specific_cause(const struct unwinder *unwinder, enum stack_cut cut)
{
    struct object *object = unwinder->frames[unwinder->depth - 1].object;
    if (cut != CUT_NO_RULE)
        return cut;
    if (object_kind(object) == OBJECT_JIT)
        return CUT_JIT_FRAME;
    return object_lacks_file(object) ? CUT_NO_FILE : cut;
}

enum stack_cut walk_stack(struct unwinder *unwinder, struct stack_walk *walk,
                          const struct cursor *chain)
{
    for (uint64_t offset = 0; offset < MIN(walk->stack_size, PREFETCH_DISTANCE); offset += 64)
        __builtin_prefetch(walk->stack + offset);
    uint64_t sampled_fp = walk->registers.values[walk->arch->fp];
    bool has_all_registers = registers_have(&walk->registers, walk->arch->fp);
    struct walk_pass pass = {.is_general = unwinder->method == UNWIND_LIBUNWIND};
    walk_copy(unwinder, walk, &pass);
    /* A register that the sample had is lost only in code without CFI. */
    enum stack_cut cut =
        walk->cut == CUT_NO_REGISTER && has_all_registers ? CUT_NO_RULE : walk->cut;
    if (cut == STACK_WHOLE)
        return cut;
    if (chain->left && !pass.has_left_mappings && cut != CUT_TOO_DEEP) {
        size_t depth = unwinder->depth;
        enum stack_cut by_chain = chain_continue(unwinder, walk, *chain, sampled_fp);
        /* Where the chain fails too, the copy's cause has the better remedy. */
        bool is_better = by_chain == STACK_WHOLE || by_chain == CUT_TOO_DEEP ||
                         (by_chain == CUT_SKIPPED_CALLER && cut == CUT_OTHER_STACK);
        if (walk->ends_at_frame_pointer)
            return by_chain;
        /* The chain is short, so a larger copy is what helps a deep stack. */
        if (is_better && cut != CUT_NO_RULE)
            return by_chain == CUT_TOO_DEEP && cut == CUT_COPY_FULL ? cut : by_chain;
        unwinder->depth = depth;
    }
    if (cut == CUT_COPY_FULL &&
        walk->unread - walk->registers.values[walk->arch->sp] > MAX_COPIED_FRAME_SIZE)
        cut = CUT_LARGE_FRAME;
    return specific_cause(unwinder, drop_unproved(unwinder, &pass, cut));
}
