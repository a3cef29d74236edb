#include "arch.h"

#include <string.h>

enum {

    FP = 29,
    LR = 30,
    SP = 31,
    PC = 32
};

/* x0 in a signal frame: past the siginfo, the head of the ucontext and the fault address. */
#define SIGNAL_REGISTERS_OFFSET 312

static uint32_t instruction_at(const uint8_t *bytes, size_t index)
{
    uint32_t instruction;
    memcpy(&instruction, bytes + 4 * index, sizeof instruction);
    return instruction;
}

/* A signature fills the bits above the address. The stack lies at the top of a process's
 * addresses, so ours shows how many bits this kernel gives them. */
static uint64_t strip_address(uint64_t address)
{
#ifdef __aarch64__
    return address &
           UINT64_MAX >> __builtin_clzl((uintptr_t)__builtin_frame_address(0) | UINT64_C(1) << 38);
#else
    return address & UINT64_MAX >> 16;
#endif
}

/* bti, and the instructions that sign or authenticate the link register. */
static bool is_hint(uint32_t instruction)
{
    return (instruction & 0xffffff3f) == 0xd503241f || (instruction & 0xffffff3f) == 0xd503233f;
}

static enum function_opening opening(const struct code *code)
{
    uint32_t first = instruction_at(code->at, is_hint(instruction_at(code->at, 0)));
    if ((first & 0xffc07fff) == 0xa9807bfd) /* stp x29, x30, [sp, #-size]! */
        return OPENS_WITH_FRAME;
    return (first & 0x9f00001f) == 0x90000010 ? OPENS_WITH_JUMP : OPENS_PLAINLY; /* adrp x16 */
}

static bool is_inside_stub_or_return(uint32_t instruction)
{
    return (instruction & 0xffc003ff) == 0xf9400211 || /* ldr x17, [x16, #offset] */
           (instruction & 0xffc003ff) == 0x91000210 || /* add x16, x16, #offset */
           instruction == 0xd61f0220 ||                /* br x17 */
           instruction == 0xd65f03c0 ||                /* ret */
           (instruction & 0xfffffbff) == 0xd65f0bff;   /* retaa, retab */
}

/* glibc's _dl_runtime_resolve leaves out the 16 bytes that the PLT pushed, and so appears to keep
 * its return address in the caller's frame. */
static void correct(struct cfi_row *row)
{
    if (row->is_signal_frame || row->cfa.kind != CFI_SUM || row->cfa.base != SP ||
        row->cfa.offset > INT32_MAX - 16 || row->registers[LR].kind != CFI_SAVED ||
        row->registers[LR].offset != 8)
        return;
    row->cfa.offset += 16;
    for (size_t number = 0; number < SP; number++)
        if (row->registers[number].kind == CFI_SAVED &&
            row->registers[number].offset > INT32_MIN + 16)
            row->registers[number].offset -= 16;
    row->is_from_eh_frame = false; /* libunwind would read the original */
}

static bool is_sigreturn(const uint8_t *bytes)
{
    return instruction_at(bytes, 0) == 0xd2801168 && /* mov x8, #139 */
           instruction_at(bytes, 1) == 0xd4000001;   /* svc #0 */
}

static bool describe(const struct code *code, bool is_exact, struct cfi_row *row)
{
    uint32_t first = instruction_at(code->at, 0);
    if (is_sigreturn(code->at) || (is_exact && is_sigreturn(code->before))) {
        cfi_row_begin(row, SP, 0, PC);
        row->is_signal_frame = true;
        for (int number = 0; number <= PC; number++)
            cfi_row_save(row, (uint8_t)number, SIGNAL_REGISTERS_OFFSET + 8 * number);
        return true;
    }
    cfi_row_begin(row, SP, 0, LR);
    return is_exact && (opening(code) != OPENS_PLAINLY || is_inside_stub_or_return(first));
}

static enum call_form call_before(const struct code *code, int64_t *distance)
{
    uint32_t call = instruction_at(code->before, 1);
    if (call >> 26 == 0x25) { /* bl */
        *distance = ((int64_t)((call & 0x3ffffff) ^ 0x2000000) - 0x2000000) * 4 - 4;
        return DIRECT_CALL;
    }
    return (call & 0xfefff000) == 0xd63f0000 ? INDIRECT_CALL : NO_CALL; /* blr, blraa and so on */
}

const struct arch arch_arm64 = {
    .machine = EM_AARCH64,
    .word_size = 8,
    .sp = SP,
    .fp = FP,
    .pc = PC,
    .link = LR,
    .sample_bits =
        (const uint8_t[]){0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                          17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
    .strip_address = strip_address,
    .correct = correct,
    .describe = describe,
    .call_before = call_before,
    .opening = opening,
};
