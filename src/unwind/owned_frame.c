#include "owned_frame.h"

bool owned_frame_read(struct owned_frame *frame, uint64_t address, uint64_t *word)
{
    if (walk_read(frame->walk, address, word))
        return true;
    struct stack_walk ended = *frame->walk;
    walk_end_unreadable(&ended, address);
    frame->cut = ended.cut;
    frame->unread = address;
    return false;
}

bool owned_frame_register(const struct owned_frame *frame, unsigned number, uint64_t *value)
{
    if (!registers_have(&frame->walk->registers, number))
        return false;
    *value = frame->walk->registers.values[number];
    return true;
}

struct frame owned_frame_code(const struct owned_frame *frame, uint64_t address)
{
    return address_space_frame(frame->walk->space, address, frame->walk->time);
}

enum owned_result step_by_owner(struct unwinder *unwinder, struct stack_walk *walk,
                                struct frame frame, size_t index)
{
    const struct arch *arch = walk->arch;
    struct registers *registers = &walk->registers;
    unwinder->lacks_cfi = true;
    if (!unwinder->owner_step || !registers_have(registers, arch->sp))
        return OWNED_NOT;
    struct owned_frame owned = {.frame = frame,
                                .index = index,
                                .pc = registers->values[arch->pc],
                                .sp = registers->values[arch->sp],
                                .fp = registers->values[arch->fp],
                                .has_fp = registers_have(registers, arch->fp),
                                .is_exact = walk->is_exact,
                                .walk = walk,
                                .cut = CUT_NO_RULE};
    enum owned_result result = unwinder->owner_step(unwinder->owner_context, &owned);
    if (result == OWNED_NOT)
        return result;
    if (result == OWNED_END || owned.sp < registers->values[arch->sp] + !walk->is_exact) {
        walk->unread = owned.unread;
        walk->cut = result == OWNED_END ? owned.cut : CUT_NO_RULE;
        return OWNED_END;
    }
    registers->values[arch->pc] = walk_strip(walk, owned.pc);
    registers->values[arch->sp] = owned.sp;
    registers->values[arch->fp] = owned.fp;
    registers->known =
        register_bit(arch->pc) | register_bit(arch->sp) | (uint64_t)owned.has_fp << arch->fp;
    walk->is_exact = false;
    return result;
}
