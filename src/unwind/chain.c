#include "chain.h"

#include "call_sites.h"

/* The default of kernel.perf_event_max_stack. */
#define KERNEL_CHAIN_LIMIT 127

/* What is cached of an address. */
enum {
    USE_MASK = 3,
    IS_KNOWN = 4,
    IS_END = 8,       /* a chain that comes here is whole */
    IS_DOUBTFUL = 16, /* the frame pointer is saved, but may then hold anything */
    IS_SIGNAL_FRAME = 32,
    HAS_FRAMED_CALLER = 64, /* Go's functions call only from frames */
};

static unsigned classify(struct unwinder *unwinder, struct frame frame, bool is_exact)
{
    const struct arch *arch = arch_of_machine(object_machine(frame.object));
    struct code code;
    bool has_own;
    if (!arch)
        return FP_OWN;
    struct rule rule = *rule_cache_get(&unwinder->rules, arch, frame, is_exact);
    if (rule.kind == RULE_ROOT ||
        (rule.kind == RULE_NO_CFI && derived_is_root(&unwinder->derived, frame, is_exact)))
        return FP_OTHER_USE | IS_END;
    unsigned end = !is_exact && arch->is_start_up_call &&
                           code_read(&code, frame.object, frame.address + 1) &&
                           arch->is_start_up_call(&code)
                       ? IS_END
                       : 0;
    switch (rule.kind) {
    case RULE_FROM_SP:
        if (!rule.fp_offset)
            return FP_UNTOUCHED | end;
        /* Go's tables and arm64's do not tell that a frame pointer is kept. */
        if (arch_has_link_register(arch) || rule.fp_offset == -2 * arch->word_size)
            return FP_OWN | end | (rule.is_from_eh_frame ? IS_DOUBTFUL : 0);
        return FP_OTHER_USE | end;
    case RULE_OTHER_STACK:
        if (rule.fp_offset)
            return FP_OWN;
        return rule.cfa_offset ? FP_UNTOUCHED | HAS_FRAMED_CALLER : FP_OTHER_USE;
    case RULE_NO_CFI:
        return (derived_frame_pointer(&unwinder->derived, frame, is_exact, &has_own) < X86_LIKELY ||
                        has_own
                    ? FP_OWN
                    : FP_UNTOUCHED) |
               end;
    default:
        return (rule.is_signal_frame ? FP_UNTOUCHED | IS_SIGNAL_FRAME : FP_OWN) | end;
    }
}

static unsigned facts_of(struct unwinder *unwinder, struct frame frame, bool is_exact)
{
    if (object_kind(frame.object) != OBJECT_ELF)
        return FP_OWN;
    uint64_t key = frame_key(frame, is_exact), facts = map_get(&unwinder->chain_facts, key);
    if (!facts) {
        facts = classify(unwinder, frame, is_exact) | IS_KNOWN;
        verdict_put(&unwinder->chain_facts, key, facts);
    }
    return (unsigned)facts;
}

enum frame_pointer_use frame_pointer_use(struct unwinder *unwinder, struct frame frame,
                                         bool is_exact)
{
    return facts_of(unwinder, frame, is_exact) & USE_MASK;
}

static struct call_site call_before(struct unwinder *unwinder, struct stack_walk *walk,
                                    struct frame caller, uint64_t address)
{
    walk->arch = arch_of_machine(object_machine(caller.object));
    return walk->arch ? call_site_at(walk, address, &unwinder->call_sites)
                      : (struct call_site){.kind = CALL_UNREADABLE};
}

/* The function that the chain passes over is the target of the next call in it. Unless that is
 * known to call `frame`, there may be more. Returns whether it is. */
static bool fill_gap(struct unwinder *unwinder, struct call_site call, uint64_t bias,
                     struct frame frame, unsigned facts)
{
    bool is_known = call_is_direct(call) && (facts & HAS_FRAMED_CALLER ||
                                             derived_calls(&unwinder->derived, call.target, frame));
    if (is_known)
        unwinder_add_frame(unwinder, call.target, call.target.address + bias);
    else
        unwinder_add_frame(unwinder, (struct frame){unwinder->unknown, 0}, 0);
    return is_known;
}

/* `chain` holds the return addresses above the last frame. `walk` is a copy, for its address space.
 */
static enum stack_cut add_callers(struct unwinder *unwinder, struct stack_walk walk,
                                  struct cursor chain)
{
    struct frame frame = unwinder->frames[unwinder->depth - 1];
    unsigned facts = facts_of(unwinder, frame, walk.is_exact);
    bool has_gap = false;
    while (chain.left && (facts & USE_MASK) != FP_OTHER_USE &&
           (!(facts & IS_END) || (facts & (USE_MASK | IS_DOUBTFUL)) == FP_OWN)) {
        uint64_t address = walk_strip(&walk, cursor_u64(&chain));
        if (unwinder->depth >= MAX_STACK_DEPTH - 1)
            return CUT_TOO_DEEP;
        struct frame caller = address_space_frame(walk.space, address - 1, walk.time);
        if (caller.object == unwinder->unknown)
            return facts & IS_END && !has_gap ? STACK_WHOLE : CUT_FRAME_POINTER;
        if ((facts & (USE_MASK | IS_DOUBTFUL)) != FP_OWN) {
            struct stack_walk at_call = walk;
            struct call_site call = call_before(unwinder, &at_call, caller, address);
            if (call.kind == CALL_NONE &&
                !(facts_of(unwinder, caller, false) & (IS_END | IS_SIGNAL_FRAME)))
                return CUT_FRAME_POINTER;
            if ((facts & USE_MASK) == FP_UNTOUCHED)
                has_gap |= !fill_gap(unwinder, call, address - 1 - caller.address, frame, facts);
        }
        frame = caller;
        facts = facts_of(unwinder, frame, false);
        /* No call precedes a signal trampoline: one byte back lies another function. */
        frame.address += (facts & IS_SIGNAL_FRAME) != 0;
        unwinder_add_frame(unwinder, frame, address - 1);
    }
    if (facts & IS_END)
        return has_gap ? CUT_SKIPPED_CALLER : STACK_WHOLE;
    if (frame.object == unwinder->unknown)
        return CUT_NO_MAPPING;
    return walk.chain_length >= KERNEL_CHAIN_LIMIT && !chain.left ? CUT_TOO_DEEP
                                                                  : CUT_FRAME_POINTER;
}

enum stack_cut chain_add(struct unwinder *unwinder, struct stack_walk *walk, struct cursor chain)
{
    uint64_t address = cursor_u64(&chain);
    unwinder_add_frame(unwinder, address_space_frame(walk->space, address, walk->time), address);
    return add_callers(unwinder, *walk, chain);
}

/* Moves `chain` to the return address beside the walk's frame pointer. */
static bool skip_to_walk(const struct stack_walk *walk, struct cursor *chain, uint64_t fp)
{
    const struct arch *arch = walk->arch;
    cursor_u64(chain);
    while (fp != walk->registers.values[arch->fp]) {
        uint64_t pc;
        if (!walk_read(walk, fp + arch->word_size, &pc) || !walk_read(walk, fp, &fp) ||
            !chain->left || walk_strip(walk, cursor_u64(chain)) != walk_strip(walk, pc))
            return false;
    }
    return true;
}

enum stack_cut chain_continue(struct unwinder *unwinder, struct stack_walk *walk,
                              struct cursor chain, uint64_t sampled_fp)
{
    if (registers_have(&walk->registers, walk->arch->fp) && skip_to_walk(walk, &chain, sampled_fp))
        return add_callers(unwinder, *walk, chain);
    return walk->chain_length >= KERNEL_CHAIN_LIMIT && !chain.left ? CUT_TOO_DEEP
                                                                   : CUT_FRAME_POINTER;
}
