/* Reduces an instruction to what it does to the general registers, the stack and the flow. */
#ifndef X86_DECODE_H
#define X86_DECODE_H

#include <symtop/x86.h>

#include <string.h>

#define NO_REGISTER UINT8_MAX
#define BEGINS(bytes, pattern) (memcmp(bytes, pattern, sizeof(pattern) - 1) == 0)

enum x86_action {
    DOES_OTHER,
    DOES_NOTHING,
    DOES_MOVE,  /* to = from + offset */
    DOES_LOAD,  /* to = [from + offset] */
    DOES_STORE, /* [to + offset] = from */
    DOES_EXCHANGE,
    DOES_PUSH,
    DOES_PUSH_MEMORY, /* of [from + offset] */
    DOES_POP,
    DOES_LEAVE,
    DOES_SYSTEM_CALL,
    /* The rest change the flow. A direct target lies `offset` past the instruction's end. */
    DOES_CALL,
    DOES_INDIRECT_CALL, /* to `from`, if to a register */
    DOES_BRANCH,
    DOES_JUMP, /* if `to` is the stack pointer, it first pushes a word */
    DOES_INDIRECT_JUMP,
    DOES_IMPORT_JUMP, /* through a fixed slot, so to a function */
    DOES_RETURN,
    DOES_TRAP,
    DOES_STOP, /* no instruction, or one that is not followed */
};

struct x86_instruction {
    int32_t offset;
    uint16_t clobbers; /* a bit for each register that takes a value which is not followed */
    uint8_t action, size;
    uint8_t to, from; /* or NO_REGISTER */
};

struct x86_decoder;

struct x86_decoder *x86_decoder_new(void);
void x86_decoder_free(struct x86_decoder *decoder);
void x86_decoder_select(struct x86_decoder *decoder, const struct x86_source *source);
bool x86_decoder_is_64_bit(const struct x86_decoder *decoder);
size_t x86_decoder_read(const struct x86_decoder *decoder, uint64_t address, void *into,
                        size_t size);
/* The size is never 0. */
struct x86_instruction x86_decode(struct x86_decoder *decoder, uint64_t address);

static inline uint64_t x86_target(struct x86_instruction instruction, uint64_t address)
{
    return address + instruction.size + (uint64_t)instruction.offset;
}

static inline bool x86_is_call(struct x86_instruction instruction)
{
    return instruction.action == DOES_CALL || instruction.action == DOES_INDIRECT_CALL;
}

#endif
