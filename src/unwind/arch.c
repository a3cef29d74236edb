#include "arch.h"

#include <symtop/memory.h>
#include <symtop/unwind.h>

uint64_t arch_sample_mask(const struct arch *arch)
{
    uint64_t mask = 0;
    for (size_t number = 0; number <= arch->pc; number++)
        mask |= UINT64_C(1) << arch->sample_bits[number];
    return mask;
}

uint64_t unwind_register_mask(void)
{
    return arch_sample_mask(HOST_ARCH);
}

const struct arch *arch_of_sample(uint64_t abi, uint64_t mask)
{
    /* x86-64's general registers stop short of the bit of arm64's program counter. */
    bool is_arm = mask >> arch_arm64.sample_bits[arch_arm64.pc] & 1;
    if (abi == PERF_SAMPLE_REGS_ABI_64)
        return is_arm ? &arch_arm64 : &arch_x86_64;
    return abi == PERF_SAMPLE_REGS_ABI_32 && !is_arm ? &arch_i386 : NULL;
}

const struct arch *arch_of_machine(uint16_t machine)
{
    static const struct arch *const all[] = {&arch_x86_64, &arch_i386, &arch_arm64};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i]->machine == machine)
            return all[i];
    return NULL;
}

bool code_read(struct code *code, struct object *object, uint64_t address)
{
    *code = (struct code){0};
    /* A segment may begin just before the address, or end in a call that returns to it. */
    for (size_t skipped = 0; skipped <= sizeof code->before; skipped++) {
        size_t before = sizeof code->before - skipped;
        size_t size = object_read_code(object, address - before, (uint8_t *)code + skipped,
                                       sizeof *code - skipped);
        if (size && size >= before)
            return true;
    }
    return false;
}
