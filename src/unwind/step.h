/* The state of one walk up a sampled stack. */
#ifndef UNWIND_STEP_H
#define UNWIND_STEP_H

#include "arch.h"

#include <symtop/address_space.h>
#include <symtop/map.h>

#include <string.h>

/* Below the stack pointer, and so never in the copy. */
#define RED_ZONE_SIZE 128

struct registers {
    uint64_t values[CFI_REGISTER_COUNT];
    uint64_t known; /* a bit for each */
};

/* How far a step can be trusted before the walk has gone on from it. */
enum step_basis {
    BASIS_SURE,
    BASIS_LIKELY,
    BASIS_DOUBTFUL,
};

struct stack_walk {
    const struct arch *arch;
    const struct address_space *space;
    uint64_t time;
    const uint8_t *stack;
    uint64_t stack_start, stack_size;
    bool stack_is_full;         /* the copy took all the room that there was */
    size_t chain_length;        /* of the sample's call chain, the kernel's part included */
    bool ends_at_frame_pointer; /* the call chain takes over at the first frame that has one */

    struct registers registers;
    bool is_exact;      /* the program counter is where the thread stopped, not a return address */
    enum stack_cut cut; /* set by the step that ends the walk */
    uint64_t unread;    /* the address, if that step could not read one */
    enum step_basis basis; /* set by a step that rests on no table */
};

static inline uint64_t register_bit(unsigned number)
{
    return UINT64_C(1) << number;
}

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
    return number < CFI_REGISTER_COUNT && registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= register_bit(number);
}

static inline bool walk_read(const struct stack_walk *walk, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - walk->stack_start;
    if (offset >= walk->stack_size || walk->stack_size - offset < walk->arch->word_size)
        return false;
    if (walk->arch->word_size == sizeof *value) {
        memcpy(value, walk->stack + offset, sizeof *value);
    } else {
        uint32_t narrow;
        memcpy(&narrow, walk->stack + offset, sizeof narrow);
        *value = narrow;
    }
    return true;
}

static inline uint64_t walk_strip(const struct stack_walk *walk, uint64_t address)
{
    return walk->arch->strip_address ? walk->arch->strip_address(address) : address;
}

/* CFI often goes on naming a register's slot after an epilogue has restored the register. The slot
 * then lies below the stack pointer or, where the frame pointer locates itself, outside the frame.
 */
static inline bool walk_is_restored(const struct stack_walk *walk, unsigned number, uint64_t slot,
                                    uint64_t cfa)
{
    bool is_own_slot =
        walk->is_exact && number == walk->arch->fp && slot == walk->registers.values[number];
    return number != walk->arch->pc && registers_have(&walk->registers, number) &&
           (slot < walk->stack_start || (is_own_slot && slot >= cfa));
}

/* Every step returns whether the walk goes on. These two end it. */
static inline bool walk_end(struct stack_walk *walk, enum stack_cut cut)
{
    walk->cut = cut;
    return false;
}

static inline bool walk_end_unreadable(struct stack_walk *walk, uint64_t address)
{
    walk->unread = address;
    if (walk->stack_start - address - 1 < RED_ZONE_SIZE)
        return walk_end(walk, CUT_NO_RULE);
    /* Beyond any plausible frame, or below the copy. */
    if (address - walk->stack_start > walk->stack_size + (UINT64_C(8) << 20))
        return walk_end(walk, CUT_OTHER_STACK);
    return walk_end(walk, walk->stack_is_full ? CUT_COPY_FULL : CUT_COPY_SHORT);
}

#endif
