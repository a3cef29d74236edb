#include "code.h"

#include <symtop/memory.h>

#include <symtop/capstone_library.h>

struct listing {
    csh handle;
    cs_insn *instructions;
    size_t count;
};

static struct listing list_code(const struct ruby_code *code)
{
    struct listing listing = {0};
    if (code->size && capstone()->cs_open(CS_ARCH_X86, CS_MODE_64, &listing.handle) == CS_ERR_OK) {
        capstone()->cs_option(listing.handle, CS_OPT_DETAIL, CS_OPT_ON);
        listing.count = capstone()->cs_disasm(listing.handle, code->bytes, code->size,
                                              code->address, 0, &listing.instructions);
    }
    return listing;
}

static struct ruby_code code_at(struct object *object, uint64_t address, uint64_t size)
{
    struct ruby_code code = {.address = address};
    code.size = object_read_code(object, address, code.bytes, MIN(size, sizeof code.bytes));
    return code;
}

struct ruby_code ruby_code_of(struct object *object, const char *function)
{
    struct object_export found;
    return object_find_export(object, function, &found) ? code_at(object, found.address, found.size)
                                                        : (struct ruby_code){0};
}

static void listing_free(struct listing *listing)
{
    if (listing->count)
        capstone()->cs_free(listing->instructions, listing->count);
    if (listing->handle)
        capstone()->cs_close(&listing->handle);
}

static const x86_op_mem *memory_operand(const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    for (size_t i = 0; i < x86->op_count; i++)
        if (x86->operands[i].type == X86_OP_MEM)
            return &x86->operands[i].mem;
    return NULL;
}

/* The address of an operand that is relative to the instruction, or 0. */
static uint64_t data_reference(const cs_insn *instruction)
{
    const x86_op_mem *operand = memory_operand(instruction);
    if (!operand || operand->base != X86_REG_RIP)
        return 0;
    return instruction->address + instruction->size + (uint64_t)operand->disp;
}

/* Where a direct call or an unconditional jump out of the listing goes, or 0. */
static uint64_t callee(const struct listing *listing, const cs_insn *instruction)
{
    const cs_x86_op *operand = &instruction->detail->x86.operands[0];
    if ((instruction->id != X86_INS_CALL && instruction->id != X86_INS_JMP) ||
        operand->type != X86_OP_IMM)
        return 0;
    uint64_t target = (uint64_t)operand->imm;
    bool is_within = target >= listing->instructions[0].address &&
                     target <= listing->instructions[listing->count - 1].address;
    return is_within ? 0 : target;
}

static size_t add_references(const struct listing *listing, uint64_t *addresses, size_t count)
{
    for (size_t i = 0; i < listing->count && count < MAX_DATA_REFERENCES; i++)
        if ((addresses[count] = data_reference(&listing->instructions[i])))
            count++;
    return count;
}

size_t ruby_code_data_references(struct object *object, const char *function,
                                 uint64_t addresses[MAX_DATA_REFERENCES])
{
    struct ruby_code code = ruby_code_of(object, function);
    struct listing listing = list_code(&code);
    size_t count = add_references(&listing, addresses, 0);
    for (size_t i = 0; i < listing.count; i++) {
        uint64_t target = callee(&listing, &listing.instructions[i]);
        if (!target)
            continue;
        code = code_at(object, target, sizeof code.bytes);
        struct listing inner = list_code(&code);
        count = add_references(&inner, addresses, count);
        listing_free(&inner);
    }
    listing_free(&listing);
    return count;
}

uint64_t ruby_code_last_callee(const struct ruby_code *code)
{
    struct listing listing = list_code(code);
    uint64_t last = 0;
    /* Compilers put the paths that raise errors after the usual one. */
    for (size_t i = 0; i < listing.count; i++) {
        const cs_insn *instruction = &listing.instructions[i];
        uint64_t target = callee(&listing, instruction);
        last = target ? target : last;
        if (instruction->id == X86_INS_RET || (instruction->id == X86_INS_JMP && target))
            break;
    }
    listing_free(&listing);
    return last;
}

struct ruby_tls_load ruby_code_tls_load(const struct ruby_code *code)
{
    struct listing listing = list_code(code);
    struct ruby_tls_load load = {0};
    bool has_called = false;
    for (size_t i = 0; i < listing.count && !load.access; i++) {
        const cs_insn *instruction = &listing.instructions[i];
        const x86_op_mem *operand = memory_operand(instruction);
        if (instruction->id == X86_INS_CALL) {
            /* __tls_get_addr is given the entry in RDI. A descriptor is called through RAX, and
             * its second word is the offset. */
            bool is_descriptor = operand && operand->base == X86_REG_RAX;
            has_called = load.got_entry && !is_descriptor;
            load.got_entry += load.got_entry && is_descriptor ? 8 : 0;
        } else if (data_reference(instruction)) {
            load.got_entry = data_reference(instruction);
        } else if (operand && has_called) {
            load.access = RUBY_TLS_BY_MODULE;
            load.offset = operand->disp;
        } else if (operand && operand->segment == X86_REG_FS) {
            if (operand->base == X86_REG_INVALID && operand->disp < 0)
                load = (struct ruby_tls_load){RUBY_TLS_BY_OFFSET, 0, operand->disp};
            else if (operand->base != X86_REG_INVALID && load.got_entry)
                load.access = RUBY_TLS_BY_GOT_OFFSET;
        }
    }
    listing_free(&listing);
    return load;
}
