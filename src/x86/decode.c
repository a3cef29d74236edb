#include "decode.h"

#include <symtop/capstone_library.h>
#include <symtop/memory.h>

#include <pthread.h>
#include <string.h>

#define CACHED_INSTRUCTIONS (1 << 15)
#define BUFFER_SIZE 4096
/* Enough to see the instructions that follow a call. */
#define LOOKAHEAD 32

struct cached_instruction {
    uint64_t address;
    uint32_t source;
    struct x86_instruction instruction;
};

struct x86_decoder {
    struct x86_source source;
    csh handles[2]; /* by is_64_bit */
    cs_insn *decoded[2];
    uint64_t buffer_start, buffer_size;
    uint8_t buffer[BUFFER_SIZE + LOOKAHEAD];
    struct cached_instruction cache[CACHED_INSTRUCTIONS];
};

size_t x86_vector_size(const uint8_t code[X86_MAX_INSTRUCTION_SIZE])
{
    size_t prefix = code[0] == 0xc5 ? 2 : code[0] == 0xc4 ? 3 : code[0] == 0x62 ? 4 : 0;
    if (!prefix)
        return 0;
    unsigned map = prefix == 2 ? 1 : code[1] & 7U, opcode = code[prefix];
    unsigned mode = code[prefix + 1] >> 6, base = code[prefix + 1] & 7U;
    size_t size = prefix + 2;
    if (mode != 3 && base == 4)
        base = code[size++] & 7U;
    size += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    bool has_immediate =
        map == 3 ||
        (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || (opcode >= 0xc2 && opcode <= 0xc6)));
    return size + has_immediate;
}

/* Each register's names, widest first. */
#define LEGACY(x)                                                                                  \
    {                                                                                              \
        X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H           \
    }
#define POINTER(x)                                                                                 \
    {                                                                                              \
        X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L                                    \
    }
#define NUMBERED(n)                                                                                \
    {                                                                                              \
        X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                            \
    }
static const uint16_t register_names[X86_REGISTER_COUNT][5] = {
    LEGACY(A),    LEGACY(C),    LEGACY(D),    LEGACY(B),    POINTER(SP),  POINTER(BP),
    POINTER(SI),  POINTER(DI),  NUMBERED(8),  NUMBERED(9),  NUMBERED(10), NUMBERED(11),
    NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
};

static uint8_t number_of_name[X86_REG_ENDING];

static csh open_handle(bool is_64_bit)
{
    csh handle = 0;
    if (capstone()->cs_open(CS_ARCH_X86, is_64_bit ? CS_MODE_64 : CS_MODE_32, &handle) == CS_ERR_OK)
        capstone()->cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    return handle;
}

static void set_up(void)
{
    memset(number_of_name, NO_REGISTER, sizeof number_of_name);
    for (size_t number = 0; number < X86_REGISTER_COUNT; number++)
        for (size_t i = 0; i < COUNT_OF(*register_names) && register_names[number][i]; i++)
            number_of_name[register_names[number][i]] = (uint8_t)number;
}

struct x86_decoder *x86_decoder_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return mem_zalloc(1, sizeof(struct x86_decoder));
}

void x86_decoder_free(struct x86_decoder *decoder)
{
    for (size_t i = 0; i < COUNT_OF(decoder->handles); i++) {
        if (decoder->decoded[i])
            capstone()->cs_free(decoder->decoded[i], 1);
        if (decoder->handles[i])
            capstone()->cs_close(&decoder->handles[i]);
    }
    free(decoder);
}

void x86_decoder_select(struct x86_decoder *decoder, const struct x86_source *source)
{
    if (source->id != decoder->source.id)
        decoder->buffer_size = 0;
    decoder->source = *source;
    csh *handle = &decoder->handles[source->is_64_bit];
    if (!*handle && (*handle = open_handle(source->is_64_bit)))
        decoder->decoded[source->is_64_bit] = mem_checked(capstone()->cs_malloc(*handle));
}

bool x86_decoder_is_64_bit(const struct x86_decoder *decoder)
{
    return decoder->source.is_64_bit;
}

size_t x86_decoder_read(const struct x86_decoder *decoder, uint64_t address, void *into,
                        size_t size)
{
    return decoder->source.read(decoder->source.context, address, into, size);
}

static uint16_t bit_of(unsigned name)
{
    if (name >= X86_REG_ENDING || number_of_name[name] == NO_REGISTER)
        return 0;
    return (uint16_t)(1U << number_of_name[name]);
}

/* The number of a register that is named at its full width. */
static uint8_t whole(unsigned name, bool is_64_bit)
{
    return bit_of(name) && register_names[number_of_name[name]][!is_64_bit] == name
               ? number_of_name[name]
               : NO_REGISTER;
}

/* An operand that is a whole register, or memory at an offset from one. */
struct x86_operand {
    uint8_t number, base;
    bool is_constant;
    int32_t offset;
};

static struct x86_operand operand_of(const cs_x86 *x86, size_t index, bool is_64_bit)
{
    struct x86_operand operand = {NO_REGISTER, NO_REGISTER, false, 0};
    const cs_x86_op *given = &x86->operands[index];
    if (index >= x86->op_count)
        return operand;
    if (given->type == X86_OP_REG) {
        operand.number = whole(given->reg, is_64_bit);
    } else if (given->type == X86_OP_IMM) {
        operand.offset = (int32_t)given->imm;
        operand.is_constant = operand.offset != INT32_MIN;
    } else if (given->type == X86_OP_MEM && !given->mem.segment && !bit_of(given->mem.index)) {
        operand.base = whole(given->mem.base, is_64_bit);
        operand.offset = (int32_t)given->mem.disp;
    }
    return operand;
}

/* Capstone's own account of access has errors, so a first operand counts as written. */
static uint16_t clobbers_of(const cs_insn *decoded)
{
    const cs_detail *detail = decoded->detail;
    if (decoded->id == X86_INS_CMP || decoded->id == X86_INS_TEST || decoded->id == X86_INS_BT)
        return 0;
    bool reads_first = decoded->id == X86_INS_MUL || decoded->id == X86_INS_DIV ||
                       decoded->id == X86_INS_IDIV ||
                       (decoded->id == X86_INS_IMUL && detail->x86.op_count == 1);
    uint16_t clobbers = 0;
    for (size_t i = 0; i < detail->regs_write_count; i++)
        clobbers |= bit_of(detail->regs_write[i]);
    for (size_t i = 0; i < detail->x86.op_count; i++) {
        const cs_x86_op *operand = &detail->x86.operands[i];
        if (operand->type == X86_OP_REG && (i ? operand->access & CS_AC_WRITE : !reads_first))
            clobbers |= bit_of(operand->reg);
    }
    return clobbers;
}

static struct x86_instruction doing(enum x86_action action, uint8_t to, uint8_t from,
                                    int32_t offset)
{
    return (struct x86_instruction){
        .action = (uint8_t)action, .to = to, .from = from, .offset = offset};
}

static struct x86_instruction reduce_flow(const cs_insn *decoded, bool is_64_bit)
{
    const cs_x86_op *operand = &decoded->detail->x86.operands[0];
    bool is_call = decoded->id == X86_INS_CALL;
    if (operand->type == X86_OP_IMM)
        return doing(is_call                      ? DOES_CALL
                     : decoded->id == X86_INS_JMP ? DOES_JUMP
                                                  : DOES_BRANCH,
                     0, 0, (int32_t)((uint64_t)operand->imm - decoded->address - decoded->size));
    bool is_import =
        operand->type == X86_OP_MEM && !bit_of(operand->mem.index) &&
        (!bit_of(operand->mem.base) || (!is_64_bit && operand->mem.base == X86_REG_EBX));
    return doing(is_call     ? DOES_INDIRECT_CALL
                 : is_import ? DOES_IMPORT_JUMP
                             : DOES_INDIRECT_JUMP,
                 0, operand_of(&decoded->detail->x86, 0, is_64_bit).number, 0);
}

static bool is_branch(const cs_insn *decoded)
{
    return decoded->id == X86_INS_LOOP || decoded->id == X86_INS_LOOPE ||
           decoded->id == X86_INS_LOOPNE ||
           memchr(decoded->detail->groups, CS_GRP_JUMP, decoded->detail->groups_count);
}

static struct x86_instruction reduce_move(const cs_insn *decoded, struct x86_operand first,
                                          struct x86_operand second)
{
    bool sets = first.number != NO_REGISTER;
    switch (decoded->id) {
    case X86_INS_MOV:
        if (sets && second.number != NO_REGISTER)
            return doing(first.number == second.number ? DOES_NOTHING : DOES_MOVE, first.number,
                         second.number, 0);
        if (sets && second.base != NO_REGISTER)
            return doing(DOES_LOAD, first.number, second.base, second.offset);
        if (first.base != NO_REGISTER)
            return doing(DOES_STORE, first.base, second.number, first.offset);
        break;
    case X86_INS_LEA:
        if (sets && second.base != NO_REGISTER)
            return doing(first.number == second.base && !second.offset ? DOES_NOTHING : DOES_MOVE,
                         first.number, second.base, second.offset);
        break;
    case X86_INS_ADD:
    case X86_INS_SUB:
        if (sets && second.is_constant)
            return doing(DOES_MOVE, first.number, first.number,
                         decoded->id == X86_INS_ADD ? second.offset : -second.offset);
        break;
    case X86_INS_XCHG:
        if (sets && second.number != NO_REGISTER)
            return doing(DOES_EXCHANGE, first.number, second.number, 0);
        break;
    default:
        break;
    }
    return (struct x86_instruction){.action = DOES_OTHER, .clobbers = clobbers_of(decoded)};
}

static struct x86_instruction reduce(const cs_insn *decoded, bool is_64_bit)
{
    struct x86_operand first = operand_of(&decoded->detail->x86, 0, is_64_bit);
    switch (decoded->id) {
    case X86_INS_NOP:
        return doing(DOES_NOTHING, 0, 0, 0);
    case X86_INS_PUSH:
        return first.base != NO_REGISTER ? doing(DOES_PUSH_MEMORY, 0, first.base, first.offset)
                                         : doing(DOES_PUSH, 0, first.number, 0);
    case X86_INS_PUSHFD:
    case X86_INS_PUSHFQ:
        return doing(DOES_PUSH, 0, NO_REGISTER, 0);
    case X86_INS_POP:
    case X86_INS_POPFD:
    case X86_INS_POPFQ:
        return doing(DOES_POP, first.number, 0, 0);
    case X86_INS_LEAVE:
        return doing(DOES_LEAVE, 0, 0, 0);
    case X86_INS_RET:
        return doing(DOES_RETURN, 0, 0, 0);
    case X86_INS_CALL:
    case X86_INS_JMP:
        return reduce_flow(decoded, is_64_bit);
    case X86_INS_HLT:
    case X86_INS_INT3:
    case X86_INS_UD2:
        return doing(DOES_TRAP, 0, 0, 0);
    case X86_INS_SYSCALL:
    case X86_INS_INT:
        return (struct x86_instruction){.action = DOES_SYSTEM_CALL, .clobbers = 1 << X86_AX};
    case X86_INS_RETF:
    case X86_INS_LJMP:
        return doing(DOES_STOP, 0, 0, 0);
    default:
        return is_branch(decoded)
                   ? reduce_flow(decoded, is_64_bit)
                   : reduce_move(decoded, first, operand_of(&decoded->detail->x86, 1, is_64_bit));
    }
}

/* Calls that never return, and so are a push and a jump: to the next instruction, for its address,
 * and past the `pause; lfence` of a retpoline. */
static void reduce_false_call(struct x86_instruction *call, const uint8_t *next)
{
    if (BEGINS(next, "\xf3\x90\x0f\xae\xe8"))
        *call = (struct x86_instruction){
            .action = DOES_JUMP, .size = call->size, .offset = call->offset, .to = X86_SP};
    else if (!call->offset && (*next & 0xf8) == 0x58) /* pop */
        *call =
            (struct x86_instruction){.action = DOES_PUSH, .size = call->size, .from = NO_REGISTER};
}

/* Zeros fill the space between sections. A last one, left over, would begin an instruction. */
static uint8_t size_of_filling(const uint8_t code[LOOKAHEAD])
{
    uint8_t size = 1;
    while (size < LOOKAHEAD && !code[size])
        size++;
    return size < LOOKAHEAD ? size : LOOKAHEAD / 2;
}

static struct x86_instruction decode(struct x86_decoder *decoder, const uint8_t *code, size_t size,
                                     uint64_t address)
{
    bool is_64_bit = decoder->source.is_64_bit;
    cs_insn *decoded = decoder->decoded[is_64_bit];
    const uint8_t *next = code;
    if (BEGINS(code, "\0\0") || !decoded)
        return (struct x86_instruction){.action = DOES_STOP, .size = size_of_filling(code)};
    if (BEGINS(code, "\xf3\x0f\x1e")) /* endbr64 and endbr32 */
        return (struct x86_instruction){.action = DOES_OTHER, .size = 4};
    /* Capstone 4 gets the size of some EVEX instructions wrong. */
    if (*code == 0x62 ||
        !capstone()->cs_disasm_iter(decoder->handles[is_64_bit], &next, &size, &address, decoded)) {
        size_t vector = x86_vector_size(code);
        return (struct x86_instruction){.action = vector ? DOES_OTHER : DOES_STOP,
                                        .size = (uint8_t)MAX(vector, 1)};
    }
    struct x86_instruction instruction = reduce(decoded, is_64_bit);
    instruction.size = (uint8_t)decoded->size;
    if (instruction.action == DOES_CALL)
        reduce_false_call(&instruction, next);
    return instruction;
}

static bool fill_buffer(struct x86_decoder *decoder, uint64_t address)
{
    uint64_t offset = address - decoder->buffer_start;
    if (offset < decoder->buffer_size &&
        (decoder->buffer_size < BUFFER_SIZE || offset < BUFFER_SIZE - LOOKAHEAD))
        return true;
    decoder->buffer_start = address;
    decoder->buffer_size = x86_decoder_read(decoder, address, decoder->buffer, BUFFER_SIZE);
    memset(decoder->buffer + decoder->buffer_size, 0, LOOKAHEAD);
    return decoder->buffer_size;
}

struct x86_instruction x86_decode(struct x86_decoder *decoder, uint64_t address)
{
    uint32_t id = decoder->source.id;
    struct cached_instruction *cached =
        &decoder->cache[(address / 2 + (uint64_t)id * 7919) % CACHED_INSTRUCTIONS];
    if (cached->instruction.size && cached->address == address && cached->source == id)
        return cached->instruction;
    if (!fill_buffer(decoder, address))
        return (struct x86_instruction){.action = DOES_STOP, .size = 1};
    uint64_t offset = address - decoder->buffer_start;
    *cached = (struct cached_instruction){
        address, id,
        decode(decoder, decoder->buffer + offset, decoder->buffer_size - offset, address)};
    return cached->instruction;
}
