#include "machine.h"

enum {
    X86_64_RBP = 6,
    X86_64_RSP = 7,
    X86_64_RIP = 16,
    I386_ESP = 4,
    I386_EIP = 8
};

static bool skip(struct cursor *code, const char *opcode, size_t operand_size)
{
    size_t length = strlen(opcode);
    return code->left >= length + operand_size && memcmp(code->at, opcode, length) == 0 &&
           cursor_take(code, length + operand_size);
}

static uint64_t take_displacement(struct cursor *code)
{
    return (uint64_t)(int64_t)(int32_t)cursor_u32(code);
}

static bool skip_retpoline_load(struct cursor *code)
{
    return code->left > 7 && (code->at[7] & 0xfe) == 0xe8 && skip(code, "\x4c\x8b\x1d", 0);
}

static uint64_t stub_slot_64(struct cursor *code, uint64_t address, uint64_t got)
{
    (void)got;
    const uint8_t *start = code->at;
    skip(code, "\xf3\x0f\x1e\xfa", 0); /* endbr64 */
    skip(code, "\x41\xbb", 4);         /* mov $index, %r11d */
    skip(code, "\xf2", 0);             /* bnd */
    /* jmp *slot(%rip), or mov slot(%rip), %r11 before a retpoline */
    if (!skip(code, "\xff\x25", 0) && !skip_retpoline_load(code))
        return 0;
    uint64_t displacement = take_displacement(code);
    return address + (uint64_t)(code->at - start) + displacement;
}

static uint64_t stub_slot_32(struct cursor *code, uint64_t address, uint64_t got)
{
    (void)address;
    skip(code, "\xf3\x0f\x1e\xfb", 0); /* endbr32 */
    skip(code, "\xb9", 4);             /* mov $index, %ecx */
    if (skip(code, "\xff\x25", 0))     /* jmp *slot */
        return cursor_u32(code);
    return skip(code, "\xff\xa3", 0) ? got + take_displacement(code) : 0; /* jmp *slot(%ebx) */
}

static uint64_t jump_target(struct cursor code, uint64_t address)
{
    const uint8_t *start = code.at;
    skip(&code, "\xf3\x0f\x1e", 1);
    if (!skip(&code, "\xe9", 0))
        return 0;
    uint64_t displacement = take_displacement(&code);
    return address + (uint64_t)(code.at - start) + displacement;
}

static void describe_go_frame_64(int32_t size, struct cfi_row *row)
{
    cfi_row_begin(row, X86_64_RSP, size + 8, X86_64_RIP);
    cfi_row_save(row, X86_64_RIP, -8);
    if (size)
        cfi_row_save(row, X86_64_RBP, -16);
}

static void describe_go_frame_32(int32_t size, struct cfi_row *row)
{
    cfi_row_begin(row, I386_ESP, size + 4, I386_EIP);
    cfi_row_save(row, I386_EIP, -4);
}

const struct machine machine_x86_64 = {8, stub_slot_64, jump_target, describe_go_frame_64};
const struct machine machine_i386 = {8, stub_slot_32, jump_target, describe_go_frame_32};
