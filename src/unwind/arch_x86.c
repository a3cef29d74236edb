/* x86-64, and the 32-bit programs that it runs. */
#include "arch.h"

#include <string.h>

enum {
    RBX = 3,
    RBP = 6,
    RSP = 7,

    RIP = 16
};
enum {
    ESP = 4,
    EBP = 5,
    EIP = 8
};

#define BEGINS(bytes, pattern) (memcmp(bytes, pattern, sizeof(pattern) - 1) == 0)

static const uint8_t *back(const struct code *code, size_t distance)
{
    return code->before + sizeof code->before - distance;
}

static const uint8_t *after_landing_pad(const uint8_t *at)
{
    return BEGINS(at, "\xf3\x0f\x1e") ? at + 4 : at; /* endbr64, endbr32 */
}

static bool sets_frame_pointer(const uint8_t *at)
{
    at += *at == 0x48;
    return BEGINS(at, "\x89\xe5") || BEGINS(at, "\x8b\xec"); /* mov %rsp, %rbp */
}

/* jmp *slot and push slot, relative to %rip or %ebx, or absolute */
static bool jumps_through_slot(const uint8_t *at)
{
    return BEGINS(at, "\xff\x25") || BEGINS(at, "\xff\xa3");
}

static bool pushes_slot(const uint8_t *at)
{
    return BEGINS(at, "\xff\x35") || BEGINS(at, "\xff\xb3");
}

/* mov slot(%rip), %r11, and a call or a jump to a retpoline */
static bool is_retpoline_stub(const uint8_t *at)
{
    return BEGINS(at, "\x4c\x8b\x1d") && (at[7] & 0xfe) == 0xe8;
}

/* mov %reg, (%rsp); ret: the end of a retpoline, which so jumps */
static bool returns_to_register(const uint8_t *at)
{
    return at[0] == 0x89 && (at[1] & 0xc7) == 0x04 && BEGINS(at + 2, "\x24\xc3");
}

static enum function_opening opening(const struct code *code)
{
    const uint8_t *at = after_landing_pad(code->at);
    if (*at == 0x55 && sets_frame_pointer(at + 1)) /* push %rbp */
        return OPENS_WITH_FRAME;
    at += BEGINS(at, "\x41\xbb") ? 6 : *at == 0xf2; /* mold's mov $index, %r11d; bnd */
    return jumps_through_slot(at) || is_retpoline_stub(at) ? OPENS_WITH_JUMP : OPENS_PLAINLY;
}

/* The words above the return address in a PLT's way to the dynamic linker, for which lld and mold
 * write no CFI; -1 elsewhere. */
static int words_in_lazy_stub(const struct code *code)
{
    const uint8_t *at = after_landing_pad(code->at);
    if ((at[0] == 0x68 && at[5] == 0xe9) || BEGINS(at, "\x41\x53\xff\x35")) /* push index */
        return 0;
    if ((at[0] == 0xe9 && *back(code, 5) == 0x68) ||
        (pushes_slot(at) && jumps_through_slot(at + 6)))
        return 1;
    return jumps_through_slot(at) && pushes_slot(back(code, 6)) ? 2 : -1;
}

static int words_pushed(const struct code *code)
{
    int words = words_in_lazy_stub(code);
    if (words >= 0)
        return words;
    if (is_retpoline_stub(back(code, 7)))
        return 0;
    if (returns_to_register(back(code, 3)))
        return 1;
    if (returns_to_register(code->at + ((*code->at & 0xfb) == 0x48)))
        return 0;
    if (*back(code, 1) == 0x55 && sets_frame_pointer(code->at))
        return 1;
    bool returns = code->at[0] == 0xc3 || code->at[0] == 0xc2 || BEGINS(code->at, "\xf3\xc3");
    bool is_pc_thunk = code->at[0] == 0x8b && BEGINS(code->at + 2, "\x24\xc3"); /* mov (%esp), r */
    return returns || is_pc_thunk || opening(code) != OPENS_PLAINLY ? 0 : -1;
}

/* The address that a retpoline is called with, and then replaces: after a stub's call, or at pause
 * and lfence. */
static bool follows_retpoline_call(const struct code *code)
{
    return (is_retpoline_stub(back(code, 12)) && *code->at == 0xe9) ||
           BEGINS(code->at, "\xf3\x90\x0f\xae\xe8");
}

static bool describe_edge(const struct arch *arch, const struct code *code, bool is_exact,
                          struct cfi_row *row)
{
    int words = is_exact ? words_pushed(code) : follows_retpoline_call(code) ? 0 : -1;
    cfi_row_begin(row, arch->sp, (words + 1) * arch->word_size, arch->pc);
    cfi_row_save(row, arch->pc, -arch->word_size);
    return words >= 0;
}

static bool describe_64(const struct code *code, bool is_exact, struct cfi_row *row)
{
    /* The registers of a ucontext, in its order, start 40 bytes above the stack pointer. */
    static const uint8_t saved[] = {8, 9,   10,  11, 12, 13, 14,  15, 5,
                                    4, RBP, RBX, 1,  0,  2,  RSP, RIP};
    if (!BEGINS(code->at, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") && /* rt_sigreturn */
        !BEGINS(code->at, "\xb8\x0f\0\0\0\x0f\x05") &&
        !(is_exact && BEGINS(back(code, 6), "\x0f\0\0\0\x0f\x05")))
        return describe_edge(&arch_x86_64, code, is_exact, row);
    cfi_row_begin(row, RSP, 0, RIP);
    row->is_signal_frame = true;
    for (int32_t i = 0; i < (int32_t)sizeof saved; i++)
        cfi_row_save(row, saved[i], 40 + 8 * i);
    return true;
}

static bool describe_32(const struct code *code, bool is_exact, struct cfi_row *row)
{
    return describe_edge(&arch_i386, code, is_exact, row);
}

/* The length of `call *operand`, from its ModRM and SIB bytes. */
static size_t indirect_call_length(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    bool has_sib = mode != 3 && base == 4;
    bool is_absolute = mode == 0 && (has_sib ? sib & 7 : base) == 5;
    return 2U + has_sib + (mode == 1 ? 1U : mode == 2 || is_absolute ? 4U : 0U);
}

static enum call_form call_before(const struct code *code, int64_t *distance)
{
    const uint8_t *end = back(code, 0);
    if (end[-5] == 0xe8) {
        int32_t displacement;
        memcpy(&displacement, end - 4, sizeof displacement);
        *distance = displacement;
        return DIRECT_CALL;
    }
    for (size_t length = 2; length <= 7; length++) {
        const uint8_t *call = end - length;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 &&
            indirect_call_length(call[1], length > 2 ? call[2] : 0) == length)
            return INDIRECT_CALL;
    }
    return NO_CALL;
}

/* glibc hands main()'s result to exit(), and stores a thread's in its control block. */
static bool is_start_up_call(const struct code *code)
{
    int64_t distance;
    return call_before(code, &distance) == INDIRECT_CALL &&
           (BEGINS(code->at, "\x89\xc7\xe8") || BEGINS(code->at, "\x64\x48\x89\x04\x25") ||
            BEGINS(code->at, "\x83\xc4\x10\x83\xec\x0c\x50\xe8") ||
            (BEGINS(back(code, 6), "\xff\x90") && BEGINS(back(code, 2), "\0\0")));
}

const struct arch arch_x86_64 = {
    .machine = EM_X86_64,
    .word_size = 8,
    .sp = RSP,
    .fp = RBP,
    .pc = RIP,
    .link = RIP,
    .sample_bits = (const uint8_t[]){0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
    .describe = describe_64,
    .call_before = call_before,
    .opening = opening,
    .is_start_up_call = is_start_up_call,
};

const struct arch arch_i386 = {
    .machine = EM_386,
    .word_size = 4,
    .sp = ESP,
    .fp = EBP,
    .pc = EIP,
    .link = EIP,
    .sample_bits = (const uint8_t[]){0, 2, 3, 1, 7, 6, 4, 5, 8},
    .describe = describe_32,
    .call_before = call_before,
    .opening = opening,
    .is_start_up_call = is_start_up_call,
};
