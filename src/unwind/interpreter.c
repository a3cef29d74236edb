/* The general path where libunwind cannot go: .debug_frame, Go, 32-bit programs, and code that was
 * recognised by its instructions. */
#include "interpreter.h"

#include <dwarf.h>

#define MAX_OPERANDS 16

struct evaluation {
    struct stack_walk *walk;
    uint64_t cfa;
    uint64_t operands[MAX_OPERANDS];
    size_t depth;
    bool is_value; /* not the address of one */
};

static bool push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == MAX_OPERANDS)
        return walk_end(evaluation->walk, CUT_NO_RULE);
    evaluation->operands[evaluation->depth++] =
        evaluation->walk->arch->word_size == 4 ? (uint32_t)value : value;
    return true;
}

static bool push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
    const struct registers *registers = &evaluation->walk->registers;
    if (!registers_have(registers, number))
        return walk_end(evaluation->walk, CUT_NO_REGISTER);
    return push(evaluation, registers->values[number] + offset);
}

static bool push_memory(struct evaluation *evaluation, uint64_t address)
{
    uint64_t value;
    if (!walk_read(evaluation->walk, address, &value))
        return walk_end_unreadable(evaluation->walk, address);
    return push(evaluation, value);
}

/* The operators that compilers, linkers and hand-written assembly use in CFI. */
static bool apply_binary(struct evaluation *evaluation, uint8_t atom, uint64_t a, uint64_t b)
{
    switch (atom) {
    case DW_OP_plus:
        return push(evaluation, a + b);
    case DW_OP_minus:
        return push(evaluation, a - b);
    case DW_OP_mul:
        return push(evaluation, a * b);
    case DW_OP_and:
        return push(evaluation, a & b);
    case DW_OP_or:
        return push(evaluation, a | b);
    case DW_OP_shl:
        return push(evaluation, b < 64 ? a << b : 0);
    case DW_OP_shr:
        return push(evaluation, b < 64 ? a >> b : 0);
    case DW_OP_ge:
        return push(evaluation, (int64_t)a >= (int64_t)b);
    case DW_OP_lt:
        return push(evaluation, (int64_t)a < (int64_t)b);
    default:
        return walk_end(evaluation->walk, CUT_NO_RULE);
    }
}

static bool apply(struct evaluation *evaluation, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(evaluation, (uint64_t)(atom - DW_OP_lit0));
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(evaluation, operation->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(evaluation, (uint64_t)(atom - DW_OP_breg0), operation->number);
    if (atom == DW_OP_bregx)
        return push_register(evaluation, operation->number, operation->number2);
    if (atom == DW_OP_call_frame_cfa)
        return push(evaluation, evaluation->cfa);
    if (!evaluation->depth)
        return walk_end(evaluation->walk, CUT_NO_RULE);
    uint64_t top = evaluation->operands[--evaluation->depth];
    switch (atom) {
    case DW_OP_deref:
        return push_memory(evaluation, top);
    case DW_OP_plus_uconst:
        return push(evaluation, top + operation->number);
    case DW_OP_drop:
        return true;
    case DW_OP_stack_value:
        evaluation->is_value = true;
        return push(evaluation, top);
    default:
        if (!evaluation->depth)
            return walk_end(evaluation->walk, CUT_NO_RULE);
        return apply_binary(evaluation, atom, evaluation->operands[--evaluation->depth], top);
    }
}

static bool evaluate(struct evaluation *evaluation, const struct cfi_row *row,
                     struct cfi_location location)
{
    if (location.kind == CFI_SAVED)
        return push(evaluation, evaluation->cfa + (uint64_t)location.offset);
    evaluation->is_value = location.kind == CFI_SUM;
    if (location.kind == CFI_SUM)
        return push_register(evaluation, location.base, (uint64_t)location.offset);
    for (size_t i = 0; i < location.count; i++)
        if (!apply(evaluation, &row->operations[location.first + i]))
            return false;
    return evaluation->depth || walk_end(evaluation->walk, CUT_NO_RULE);
}

static bool recover(struct stack_walk *walk, const struct cfi_row *row, uint64_t cfa,
                    unsigned number, uint64_t *value)
{
    struct evaluation evaluation = {.walk = walk, .cfa = cfa};
    *value = walk->registers.values[number];
    if (row->registers[number].kind == CFI_UNCHANGED)
        return registers_have(&walk->registers, number) || walk_end(walk, CUT_NO_REGISTER);
    if (!evaluate(&evaluation, row, row->registers[number]))
        return false;
    uint64_t result = evaluation.operands[evaluation.depth - 1];
    if (evaluation.is_value) {
        *value = result;
        return true;
    }
    if (walk_is_restored(walk, number, result, cfa))
        return true;
    return walk_read(walk, result, value) || walk_end_unreadable(walk, result);
}

bool step_by_row(struct stack_walk *walk, const struct cfi_row *row)
{
    const struct arch *arch = walk->arch;
    struct evaluation evaluation = {.walk = walk};
    if (!evaluate(&evaluation, row, row->cfa))
        return false;
    uint64_t cfa = evaluation.operands[evaluation.depth - 1], value;
    struct registers caller = {0};
    registers_set(&caller, arch->sp, cfa);
    for (unsigned number = 0; number < arch->pc; number++) {
        /* Other registers may have changed too, but then no caller's CFI relies on them. */
        bool is_replaced = number == arch->sp ? row->registers[number].kind == CFI_UNCHANGED
                                              : number == arch->link && !row->is_signal_frame;
        if (!is_replaced && recover(walk, row, cfa, number, &value))
            registers_set(&caller, number, value);
    }
    if (!recover(walk, row, cfa, row->return_register, &value))
        return false;
    registers_set(&caller, arch->pc, walk_strip(walk, value));
    walk->registers = caller;
    walk->is_exact = row->is_signal_frame;
    return true;
}
