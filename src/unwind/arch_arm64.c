#include "arm64_code.h"
#include "arm64_lookahead.h"

/* x0 in a signal frame: past the siginfo, the head of the ucontext and the fault address. */
#define SIGNAL_REGISTERS_OFFSET 312
/* stp x16, x30, [sp, #-16]! */
#define PUSH_OF_PLT 0xa9bf7bf0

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
    uint32_t first = instruction_at(code, is_hint(instruction_at(code, 0)));
    if ((first & 0xffc07fff) == 0xa9807bfd) /* stp x29, x30, [sp, #-size]! */
        return OPENS_WITH_FRAME;
    return (first & 0x9f00001f) == 0x90000010 ? OPENS_WITH_JUMP : OPENS_PLAINLY; /* adrp x16 */
}

static bool is_inside_stub(uint32_t instruction)
{
    return (instruction & 0xffc003ff) == 0xf9400211 || /* ldr x17, [x16, #offset] */
           (instruction & 0xffc003ff) == 0x91000210 || /* add x16, x16, #offset */
           instruction == 0xd61f0220;                  /* br x17 */
}

/* glibc's _dl_runtime_resolve leaves out the 16 bytes that the PLT pushed, and so appears to keep
 * its return address in the caller's frame. */
static void add_words_of_plt(struct cfi_row *row)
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

static bool row_at_call(struct frame frame, struct cfi_row *row)
{
    if (!object_cfi_row(frame.object, frame.address, row))
        return false;
    add_words_of_plt(row);
    return true;
}

static void correct(struct frame frame, bool is_exact, struct cfi_row *row)
{
    /* A root or a signal frame leads nowhere by returning. */
    bool is_doubtful = is_exact && row->is_from_eh_frame && !row->is_signal_frame &&
                       row->return_register == LR && row->registers[LR].kind != CFI_UNDEFINED;
    add_words_of_plt(row);
    if (is_doubtful)
        arm64_look_ahead(frame, row_at_call, row);
}

static bool is_sigreturn(const struct code *code, int index)
{
    return instruction_at(code, index) == 0xd2801168 &&   /* mov x8, #139 */
           instruction_at(code, index + 1) == 0xd4000001; /* svc #0 */
}

/* The PLT's first stub, which leads to lazy binding, is the only one that pushes. */
static bool has_plt_pushed(const struct code *code)
{
    for (int index = -1; index >= -INSTRUCTIONS_BEFORE; index--)
        if (instruction_at(code, index) == PUSH_OF_PLT)
            return true;
    return false;
}

static bool describe(const struct code *code, bool is_exact, struct cfi_row *row)
{
    if (is_sigreturn(code, 0) || (is_exact && (is_sigreturn(code, -1) || is_sigreturn(code, -2)))) {
        cfi_row_begin(row, SP, 0, PC);
        row->is_signal_frame = true;
        for (int number = 0; number <= PC; number++)
            cfi_row_save(row, (uint8_t)number, SIGNAL_REGISTERS_OFFSET + 8 * number);
        return true;
    }
    uint32_t first = instruction_at(code, is_hint(instruction_at(code, 0)));
    cfi_row_begin(row, SP, has_plt_pushed(code) ? 16 : 0, LR);
    return is_exact && (opening(code) != OPENS_PLAINLY || first == PUSH_OF_PLT ||
                        is_inside_stub(first) || is_return(first));
}

static enum call_form call_before(const struct code *code, int64_t *distance)
{
    uint32_t call = instruction_at(code, -1);
    if (is_direct_call(call)) {
        *distance = branch_distance(call) - 4;
        return DIRECT_CALL;
    }
    return is_indirect_call(call) ? INDIRECT_CALL : NO_CALL;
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
