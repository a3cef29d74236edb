/* What unwinding needs to know of a processor. Every architecture is compiled on every host, so
 * that each can be tested anywhere. */
#ifndef UNWIND_ARCH_H
#define UNWIND_ARCH_H

#include <symtop/cfi.h>

/* The instructions around an address; zeros where the object has none. */
struct code {
    uint8_t before[16], at[16];
};

enum call_form {
    NO_CALL,
    DIRECT_CALL,
    INDIRECT_CALL,
};

enum function_opening {
    OPENS_PLAINLY,
    OPENS_WITH_FRAME, /* it sets up the frame pointer */
    OPENS_WITH_JUMP,  /* a PLT stub */
};

struct arch {
    uint16_t machine;
    uint8_t word_size;
    /* DWARF numbers. `link` is the register that a call leaves its return address in, or else the
     * same as `pc`. */
    uint8_t sp, fp, pc, link;
    /* For each DWARF number up to `pc`, the register's bit in perf_event's mask. */
    const uint8_t *sample_bits;
    /* Removes any signature from a return address. May be NULL. */
    uint64_t (*strip_address)(uint64_t address);

    /* Mends CFI that is known to be wrong. May be NULL. */
    void (*correct)(struct frame frame, bool is_exact, struct cfi_row *row);
    /* For code without CFI: recognises a signal trampoline or, where the thread stopped at that
     * very instruction, a place at which the frame pointer is not the function's own. */
    bool (*describe)(const struct code *code, bool is_exact, struct cfi_row *row);
    /* The instruction before a return address. `distance` leads from there to a direct target. */
    enum call_form (*call_before)(const struct code *code, int64_t *distance);
    enum function_opening (*opening)(const struct code *code);
    /* Whether this return address is where a C library without frame pointers calls main() or a
     * thread's function, so that a chain of them can go no further. May be NULL. */
    bool (*is_start_up_call)(const struct code *code);
};

extern const struct arch arch_x86_64, arch_i386, arch_arm64;

#if defined(__x86_64__)
#define HOST_ARCH (&arch_x86_64)
#elif defined(__aarch64__)
#define HOST_ARCH (&arch_arm64)
#else
#error "symtop runs on x86-64 and arm64"
#endif

static inline bool arch_has_link_register(const struct arch *arch)
{
    return arch->link != arch->pc;
}

uint64_t arch_sample_mask(const struct arch *arch);
/* The architecture that a sample's registers belong to, or NULL. */
const struct arch *arch_of_sample(uint64_t abi, uint64_t mask);
const struct arch *arch_of_machine(uint16_t machine);

/* Returns false where the object has no code at the address. */
bool code_read(struct code *code, struct object *object, uint64_t address);

#endif
