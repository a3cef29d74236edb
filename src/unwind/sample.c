/* Reads a sample's registers and its copy of the stack. */
#include "arch.h"

#include <symtop/unwind.h>

#include <string.h>

bool sample_register(const struct sample_record *sample, unsigned number, uint64_t *value)
{
    const struct arch *arch = arch_of_sample(sample->register_abi, sample->register_mask);
    if (!sample->registers || !arch || number > arch->pc)
        return false;
    uint64_t bit = UINT64_C(1) << arch->sample_bits[number];
    if (!(sample->register_mask & bit))
        return false;
    size_t index = (size_t)__builtin_popcountll(sample->register_mask & (bit - 1));
    memcpy(value, (const uint8_t *)sample->registers + index * sizeof *value, sizeof *value);
    *value &= UINT64_MAX >> (64 - 8 * arch->word_size);
    return true;
}

const void *sample_stack_at(const struct sample_record *sample, uint64_t address, size_t size)
{
    const struct arch *arch = arch_of_sample(sample->register_abi, sample->register_mask);
    uint64_t start;
    if (!arch || !sample_register(sample, arch->sp, &start))
        return NULL;
    uint64_t offset = address - start;
    return offset < sample->stack_size && sample->stack_size - offset >= size
               ? sample->stack + offset
               : NULL;
}
