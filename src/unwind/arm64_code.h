/* arm64's registers, and the instructions that more than one file has to recognise. */
#ifndef UNWIND_ARM64_CODE_H
#define UNWIND_ARM64_CODE_H

#include "arch.h"

#include <string.h>

enum {
    FP = 29,
    LR,
    SP,
    PC
};

#define INSTRUCTIONS_BEFORE ((int)offsetof(struct code, at) / 4)

/* `index` counts instructions from the code's address, and may be negative. */
static inline uint32_t instruction_at(const struct code *code, int index)
{
    uint32_t instruction;
    memcpy(&instruction, (const uint8_t *)code + 4 * (size_t)(INSTRUCTIONS_BEFORE + index),
           sizeof instruction);
    return instruction;
}

static inline unsigned field(uint32_t instruction, unsigned low, unsigned width)
{
    return instruction >> low & ((1U << width) - 1);
}

static inline int64_t signed_field(uint32_t instruction, unsigned low, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return (field(instruction, low, width) ^ sign) - sign;
}

/* Of b and bl. */
static inline int64_t branch_distance(uint32_t instruction)
{
    return 4 * signed_field(instruction, 0, 26);
}

static inline bool is_direct_call(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x94000000; /* bl */
}

static inline bool is_indirect_call(uint32_t instruction)
{
    return (instruction & 0xfefff000) == 0xd63f0000; /* blr, blraa and so on */
}

static inline bool is_return(uint32_t instruction)
{
    return instruction == 0xd65f03c0 || (instruction & 0xfffffbff) == 0xd65f0bff; /* retaa, retab */
}

#endif
