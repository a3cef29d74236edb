/* What reading an object needs to know of its processor. */
#ifndef OBJECTS_ELF_MACHINE_H
#define OBJECTS_ELF_MACHINE_H

#include <symtop/cfi.h>
#include <symtop/cursor.h>

struct machine {
    /* PLT stubs start at multiples of this. */
    unsigned stub_alignment;
    /* The address of the GOT slot that a stub at `address` jumps through; 0 if none starts there.
     * The cursor is left after what was recognised. */
    uint64_t (*stub_slot)(struct cursor *code, uint64_t address, uint64_t got);
    /* Where a function goes that does nothing but jump; else 0. */
    uint64_t (*jump_target)(struct cursor code, uint64_t address);
    /* The row of a Go function that has moved the stack pointer down by `size`. */
    void (*describe_go_frame)(int32_t size, struct cfi_row *row);
};

extern const struct machine machine_x86_64, machine_i386, machine_arm64;

/* NULL for a processor that symtop does not know. */
static inline const struct machine *machine_of(uint16_t elf_machine)
{
    switch (elf_machine) {
    case EM_X86_64:
        return &machine_x86_64;
    case EM_386:
        return &machine_i386;
    case EM_AARCH64:
        return &machine_arm64;
    default:
        return NULL;
    }
}

#endif
