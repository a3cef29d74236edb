/* YJIT's assembler has few encodings, so they are decoded here. This runs several times for each
 * sample, and with capstone it took more time than all else together. */
#include "yjit.h"

#include <string.h>

#define MAX_FOLLOWED_INSTRUCTIONS 160
#define MAX_OPEN_BRANCHES 8
#define TWO_BYTE 0x0f00
#define REGISTER_OPERAND 3

struct yjit_instruction {
    unsigned opcode, size;
    unsigned mode, reg, rm; /* of its ModRM byte, or `reg` of its opcode */
    int64_t displacement, immediate;
};

static bool has_modrm(unsigned opcode)
{
    static const uint8_t others[] = {0x63, 0xc1, 0xc6, 0xc7, 0xd1, 0xd3, 0xf6, 0xf7, 0xff};
    if (opcode >= TWO_BYTE)
        return (opcode & ~0xfU) != (TWO_BYTE | 0x80);
    return (opcode < 0x40 && opcode % 8 < 4) || (opcode >= 0x80 && opcode <= 0x8f) ||
           memchr(others, (int)opcode, sizeof others);
}

static bool is_branch(unsigned opcode)
{
    return (opcode & ~0xfU) == 0x70 || (opcode & ~0xfU) == (TWO_BYTE | 0x80);
}

/* Returns -1 for an instruction that does not continue, or that YJIT does not generate. */
static int immediate_size(const struct yjit_instruction *instruction, bool is_wide, bool is_short)
{
    unsigned opcode = instruction->opcode;
    int full = is_short ? 2 : 4;
    if (is_branch(opcode))
        return opcode < TWO_BYTE ? 1 : 4;
    switch (opcode) {
    case 0x80:
    case 0x83:
    case 0xc1:
    case 0xc6:
    case 0xeb:
        return 1;
    case 0x81:
    case 0xc7:
    case 0xe8:
    case 0xe9:
        return full;
    case 0xb8:
        return is_wide ? 8 : full;
    case 0xf6:
    case 0xf7:
        return instruction->reg % 8 ? 0 : opcode == 0xf6 ? 1 : full;
    case 0xff:
        return instruction->reg % 8 == 4 ? -1 : 0;
    case 0x50:
    case 0x58:
    case 0x90:
    case 0x9c:
    case 0x9d:
        return 0;
    default:
        return has_modrm(opcode) ? 0 : -1;
    }
}

static int64_t take_number(const uint8_t *bytes, unsigned *at, unsigned size)
{
    uint64_t number = 0;
    if (!size)
        return 0;
    memcpy(&number, bytes + *at, size);
    *at += size;
    return (int64_t)(number << (64 - 8 * size)) >> (64 - 8 * size);
}

static bool decode(struct remote *memory, uint64_t address, struct yjit_instruction *instruction)
{
    uint8_t bytes[16];
    if (!remote_read(memory, bytes, address, sizeof bytes))
        return false;
    unsigned at = bytes[0] == 0x66 || bytes[0] == 0xf0;
    unsigned rex = bytes[at] >> 4 == 4 ? bytes[at++] : 0, opcode = bytes[at++];
    *instruction =
        (struct yjit_instruction){.opcode = opcode == 0x0f ? TWO_BYTE | bytes[at++] : opcode};
    if (opcode >> 4 == 5 || opcode >> 3 == 0x90 >> 3 || opcode >> 3 == 0xb8 >> 3) {
        instruction->opcode = opcode & ~7U;
        instruction->reg = opcode % 8 | (rex & 1) << 3;
    } else if (has_modrm(instruction->opcode)) {
        unsigned modrm = bytes[at++], mode = modrm >> 6, base = modrm % 8;
        instruction->mode = mode;
        instruction->reg = modrm / 8 % 8 | (rex & 4) << 1;
        instruction->rm = base | (rex & 1) << 3;
        if (mode != REGISTER_OPERAND && base == 4)
            base = bytes[at++] % 8U;
        unsigned size = mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0;
        instruction->displacement = take_number(bytes, &at, size);
    }
    int size = immediate_size(instruction, rex & 8, bytes[0] == 0x66);
    instruction->immediate = take_number(bytes, &at, (unsigned)MAX(size, 0));
    instruction->size = at;
    return size >= 0;
}

/* The code then enters or leaves a function. */
static bool sets_frame_register(const struct yjit_instruction *instruction)
{
    switch (instruction->opcode) {
    case 0x58:
    case 0x8b:
    case 0x8d:
        return instruction->reg == YJIT_FRAME_REGISTER;
    case 0x81:
    case 0x83:
    case 0x89:
        return instruction->mode == REGISTER_OPERAND && instruction->rm == YJIT_FRAME_REGISTER;
    default:
        return false;
    }
}

/* A constant goes through a register into the frame's first field. */
static bool stores_pc(const struct yjit_instruction *load, const struct yjit_instruction *store)
{
    return load->opcode == 0xb8 && store->opcode == 0x89 && store->reg == load->reg &&
           store->mode == 1 && store->rm == YJIT_FRAME_REGISTER && !store->displacement;
}

/* The code keeps no pc, but stores one before each call and in each exit to the interpreter, and
 * one of those is never far. The search goes down each branch before it goes past it. */
uint64_t yjit_bytecode_near(struct remote *memory, uint64_t address)
{
    uint64_t branches[MAX_OPEN_BRANCHES];
    size_t branch_count = 0;
    struct yjit_instruction last = {0}, instruction;
    for (size_t i = 0; i < MAX_FOLLOWED_INSTRUCTIONS; i++) {
        if (!decode(memory, address, &instruction) || sets_frame_register(&instruction)) {
            if (!branch_count)
                break;
            address = branches[--branch_count];
            last.opcode = 0;
            continue;
        }
        if (stores_pc(&last, &instruction))
            return (uint64_t)last.immediate;
        address += instruction.size;
        if (is_branch(instruction.opcode) && branch_count < MAX_OPEN_BRANCHES)
            branches[branch_count++] = address;
        if (is_branch(instruction.opcode) || instruction.opcode == 0xe9 ||
            instruction.opcode == 0xeb)
            address += (uint64_t)instruction.immediate;
        last = instruction;
    }
    return 0;
}

/* The code has one native frame however many methods it runs. It pushes three registers on entry,
 * and a few more around some calls. */
bool yjit_frame_rule(void *interpreter, uint64_t address, struct jit_rule *rule)
{
    (void)interpreter, (void)address;
    *rule = (struct jit_rule){.cfa_offset = 32, .max_pushed = 128};
    return true;
}
