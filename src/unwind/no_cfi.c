/* Steps out of code for which no rule is known: JIT output, a file that is gone, and arm64's
 * without CFI. Following the frame pointer of some outer function would skip callers in silence, so
 * where the code can be read, a return address is checked against the call that precedes it. */
#include "no_cfi.h"

#include "call_sites.h"

#include <symtop/memory.h>

#define MAX_WORDS_SEARCHED 64
#define MAX_FRAMELESS_SIZE 65536
/* Less, where the frame pointer is a good answer too. */
#define MAX_SMALL_FRAMELESS_SIZE 1024
#define MAX_FRAME_SIZE (UINT64_C(1) << 20)

/* How far the frame lies behind the call's target; no function starts inside another, so of two
 * calls the nearer one is to this function. */
static uint64_t distance_from(struct call_site call, struct frame frame)
{
    bool is_direct = call.kind == CALL_TO_FRAMED || call.kind == CALL_TO_FRAMELESS;
    if (!is_direct || call.target.object != frame.object || call.target.address > frame.address)
        return UINT64_MAX;
    return frame.address - call.target.address;
}

struct found_caller {
    uint64_t pc, sp;
};

/* The return address as it would be if the function had pushed `words`. With a link register, it
 * is taken to be there still. */
static bool frameless_caller(const struct stack_walk *walk, uint64_t words,
                             struct found_caller *caller)
{
    const struct arch *arch = walk->arch;
    const struct registers *registers = &walk->registers;
    caller->sp = registers->values[arch->sp];
    if (arch_has_link_register(arch)) {
        caller->pc = walk_strip(walk, registers->values[arch->link]);
        return words == 0 && registers_have(registers, arch->link);
    }
    caller->sp += (words + 1) * arch->word_size;
    return walk_read(walk, caller->sp - arch->word_size, &caller->pc);
}

static bool find_direct_caller(const struct stack_walk *walk, struct frame frame, uint64_t nearest,
                               uint64_t below, struct map *cache, struct found_caller *best)
{
    bool found = false;
    struct found_caller caller;
    for (uint64_t words = 0;
         words < MAX_WORDS_SEARCHED && frameless_caller(walk, words, &caller) && caller.sp <= below;
         words++) {
        struct call_site call = call_site_at(walk, caller.pc, cache);
        if (call.kind == CALL_TO_FRAMELESS && distance_from(call, frame) < nearest) {
            nearest = distance_from(call, frame);
            *best = caller;
            found = true;
        }
    }
    return found;
}

/* A link register that leads into another object is not left over from a call that this function
 * made. Unless the frame record holds it too, the record is the caller's, as in arm64's vDSO. */
static bool is_called_from_outside(const struct stack_walk *walk, struct frame frame,
                                   uint64_t recorded_pc, struct map *cache,
                                   struct found_caller *caller)
{
    if (!arch_has_link_register(walk->arch) || !frameless_caller(walk, 0, caller))
        return false;
    struct call_site call = call_site_at(walk, caller->pc, cache);
    return call.kind != CALL_NONE && call.target.object != frame.object &&
           caller->pc != recorded_pc;
}

static bool enter(struct stack_walk *walk, struct found_caller caller)
{
    const struct arch *arch = walk->arch;
    walk->registers.known &= register_bit(arch->fp);
    registers_set(&walk->registers, arch->sp, caller.sp);
    registers_set(&walk->registers, arch->pc, caller.pc);
    walk->is_exact = false;
    return true;
}

static bool enter_doubtful(struct stack_walk *walk, struct found_caller caller)
{
    walk->basis = BASIS_DOUBTFUL;
    return enter(walk, caller);
}

static bool end_without_caller(struct stack_walk *walk, uint64_t fp, bool is_plausible)
{
    if (!registers_have(&walk->registers, walk->arch->fp))
        return walk_end(walk, CUT_NO_REGISTER);
    bool is_beyond_copy =
        fp + 2 * (uint64_t)walk->arch->word_size - walk->stack_start > walk->stack_size;
    if (is_plausible && is_beyond_copy)
        return walk_end_unreadable(walk, fp);
    return walk_end(walk, walk->stack_size ? CUT_NO_RULE : CUT_COPY_SHORT);
}

bool step_without_cfi(struct stack_walk *walk, struct frame frame, struct map *call_sites)
{
    const struct arch *arch = walk->arch;
    struct registers *registers = &walk->registers;
    uint64_t fp = registers->values[arch->fp], word = arch->word_size, outer_fp = 0;
    struct found_caller by_fp = {.sp = fp + 2 * word}, other;
    bool is_plausible = registers_have(registers, arch->fp) && fp % word == 0 &&
                        fp - registers->values[arch->sp] < MAX_FRAME_SIZE;
    struct call_site call = {.kind = CALL_NONE};
    if (is_plausible && walk_read(walk, fp, &outer_fp) && walk_read(walk, fp + word, &by_fp.pc)) {
        by_fp.pc = walk_strip(walk, by_fp.pc);
        call = call_site_at(walk, by_fp.pc, call_sites);
    }
    bool is_credible = call.kind != CALL_NONE && call.kind != CALL_TO_DESCRIBED;
    bool is_file = object_kind(frame.object) == OBJECT_ELF;
    if (is_file && is_called_from_outside(walk, frame, by_fp.pc, call_sites, &other))
        return enter(walk, other);
    if (is_file && arch_has_link_register(arch) && (walk->is_exact || !is_credible)) {
        uint64_t nearest = is_credible ? MIN(distance_from(call, frame), MAX_SMALL_FRAMELESS_SIZE)
                                       : MAX_FRAMELESS_SIZE;
        if (find_direct_caller(walk, frame, nearest, is_credible ? fp : UINT64_MAX, call_sites,
                               &other))
            return enter_doubtful(walk, other);
    }
    if (!is_credible && walk->is_exact && frameless_caller(walk, 0, &other)) {
        enum call_kind kind = call_site_at(walk, other.pc, call_sites).kind;
        if (kind == CALL_UNREADABLE || kind == CALL_INDIRECT ||
            (is_file && kind == CALL_TO_DESCRIBED))
            return enter_doubtful(walk, other);
    }
    /* No call precedes the address that a signal handler, or some of V8's code, returns to. */
    if (call.kind == CALL_TO_DESCRIBED || !address_space_find(walk->space, by_fp.pc, walk->time))
        return end_without_caller(walk, fp, is_plausible);
    enter(walk, by_fp);
    registers->values[arch->fp] = outer_fp;
    /* Where a frame's record may lie anywhere in it, this is only a bound. */
    if (arch_has_link_register(arch))
        registers->known &= ~register_bit(arch->sp);
    return true;
}
