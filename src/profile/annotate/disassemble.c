#include "disassemble.h"

#include <symtop/memory.h>
#include <symtop/x86.h>

#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <symtop/capstone_library.h>

#if CS_API_MAJOR >= 6
#define CS_ARCH_ARM64 CS_ARCH_AARCH64
#endif

#define MAX_INSTRUCTION_BYTES 15

struct architecture {
    uint16_t machine;
    cs_arch arch;
    cs_mode mode;
    const char *branches[8]; /* how their mnemonics begin */
    size_t (*unknown_size)(const uint8_t code[MAX_INSTRUCTION_BYTES]);
};

/* libc's string functions are full of instructions that capstone lacks. */
static size_t x86_unknown_size(const uint8_t code[MAX_INSTRUCTION_BYTES])
{
    return MAX(x86_vector_size(code), 1);
}

static size_t arm64_unknown_size(const uint8_t code[MAX_INSTRUCTION_BYTES])
{
    (void)code;
    return 4;
}

static const struct architecture architectures[] = {
    {EM_X86_64, CS_ARCH_X86, CS_MODE_64, {"call", "j", "bnd ", "loop"}, x86_unknown_size},
    {EM_386, CS_ARCH_X86, CS_MODE_32, {"call", "j", "bnd ", "loop"}, x86_unknown_size},
    {EM_AARCH64,
     CS_ARCH_ARM64,
     CS_MODE_LITTLE_ENDIAN,
     {"b ", "b.", "bl ", "cbz", "cbnz", "tbz", "tbnz"},
     arm64_unknown_size},
};

/* A direct branch ends in a bare address. */
static uint64_t branch_target(const struct architecture *architecture, const char *text)
{
    for (const char *const *start = architecture->branches; *start; start++) {
        if (strncmp(text, *start, strlen(*start)) != 0)
            continue;
        const char *operand = strrchr(text, ' ');
        if (!operand)
            return 0;
        char *end;
        uint64_t target = strtoull(operand + strspn(operand, " #"), &end, 16);
        return *end ? 0 : target;
    }
    return 0;
}

static size_t describe_unknown(const struct architecture *architecture, const uint8_t *code,
                               size_t left, char *text)
{
    uint8_t padded[MAX_INSTRUCTION_BYTES] = {0};
    memcpy(padded, code, MIN(left, sizeof padded));
    size_t size = architecture->unknown_size(padded);
    size = MIN(size, left);
    text = stpcpy(text, "(unknown)");
    for (size_t i = 0; i < size; i++)
        text += sprintf(text, " %02x", code[i]);
    return size;
}

bool disassemble(uint16_t machine, const uint8_t *code, size_t size, uint64_t address,
                 void (*visit)(void *context, const struct instruction *instruction), void *context)
{
    const struct architecture *architecture = NULL;
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i].machine == machine)
            architecture = &architectures[i];
    csh handle;
    if (!architecture ||
        capstone()->cs_open(architecture->arch, architecture->mode, &handle) != CS_ERR_OK)
        return false;
    if (architecture->arch == CS_ARCH_X86)
        capstone()->cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    cs_insn *decoded = mem_checked(capstone()->cs_malloc(handle));
    char text[sizeof decoded->mnemonic + sizeof decoded->op_str + 8];
    for (size_t done = 0; done < size;) {
        struct instruction instruction = {.address = address + done, .text = text};
        const uint8_t *at = code + done;
        size_t left = size - done;
        uint64_t next = instruction.address;
        if (capstone()->cs_disasm_iter(handle, &at, &left, &next, decoded)) {
            snprintf(text, sizeof text, *decoded->op_str ? "%-7s %s" : "%s%s", decoded->mnemonic,
                     decoded->op_str);
            instruction.size = decoded->size;
            instruction.target = branch_target(architecture, text);
        } else {
            instruction.size = describe_unknown(architecture, code + done, size - done, text);
        }
        visit(context, &instruction);
        done += instruction.size;
    }
    capstone()->cs_free(decoded, 1);
    capstone()->cs_close(&handle);
    return true;
}
