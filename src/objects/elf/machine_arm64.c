#include "machine.h"

enum {
    ARM64_FP = 29,
    ARM64_LR = 30,
    ARM64_SP = 31
};

#define BTI_C 0xd503245fU

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (value ^ sign) - sign;
}

/* Takes the first instruction after any landing pad, and moves `address` to it. */
static uint32_t take_first_instruction(struct cursor *code, uint64_t *address)
{
    uint32_t instruction = cursor_u32(code);
    if (instruction != BTI_C)
        return instruction;
    *address += 4;
    return cursor_u32(code);
}

/* adrp x16, page; ldr x17, [x16, #offset] */
static uint64_t stub_slot(struct cursor *code, uint64_t address, uint64_t got)
{
    (void)got;
    uint32_t adrp = take_first_instruction(code, &address), load = cursor_u32(code);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
    return (address & ~UINT64_C(0xfff)) + (pages << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
}

static uint64_t jump_target(struct cursor code, uint64_t address)
{
    uint32_t branch = take_first_instruction(&code, &address);
    return branch >> 26 == 5 ? address + sign_extend(branch & 0x3ffffff, 26) * 4 : 0;
}

/* Go keeps the link register at the bottom of a frame, and the frame pointer just below it. */
static void describe_go_frame(int32_t size, struct cfi_row *row)
{
    cfi_row_begin(row, ARM64_SP, size, ARM64_LR);
    if (size) {
        cfi_row_save(row, ARM64_LR, -size);
        cfi_row_save(row, ARM64_FP, -size - 8);
    }
}

const struct machine machine_arm64 = {4, stub_slot, jump_target, describe_go_frame};
