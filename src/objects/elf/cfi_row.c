#include "cfi_row.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

void cfi_row_begin(struct cfi_row *row, uint8_t base, int32_t offset, uint8_t return_register)
{
    memset(row, 0, offsetof(struct cfi_row, operations));
    row->cfa = (struct cfi_location){.kind = CFI_SUM, .base = base, .offset = offset};
    row->return_register = return_register;
}

void cfi_row_save(struct cfi_row *row, uint8_t number, int32_t offset)
{
    row->registers[number] = (struct cfi_location){.kind = CFI_SAVED, .offset = offset};
}

static bool fits_offset(uint64_t value)
{
    return (int64_t)value == (int32_t)value;
}

static struct cfi_location translate(struct cfi_row *row, const Dwarf_Op *operations, size_t count)
{
    const Dwarf_Op *first = operations;
    if (first->atom == DW_OP_call_frame_cfa && count == 1)
        return (struct cfi_location){.kind = CFI_SAVED};
    if (first->atom == DW_OP_call_frame_cfa && count == 2 && first[1].atom == DW_OP_plus_uconst &&
        fits_offset(first[1].number))
        return (struct cfi_location){.kind = CFI_SAVED, .offset = (int32_t)first[1].number};
    if (count == 1 && (first->atom == DW_OP_bregx || first->atom == DW_OP_regx) &&
        first->number < CFI_REGISTER_COUNT && fits_offset(first->number2))
        return (struct cfi_location){
            .kind = CFI_SUM, .base = (uint8_t)first->number, .offset = (int32_t)first->number2};
    if (count > CFI_MAX_OPERATIONS - row->operation_count)
        return (struct cfi_location){.kind = CFI_EXPRESSION};
    struct cfi_location location = {
        .kind = CFI_EXPRESSION, .first = (uint8_t)row->operation_count, .count = (uint8_t)count};
    memcpy(row->operations + row->operation_count, operations, count * sizeof *operations);
    row->operation_count += count;
    return location;
}

static bool copy_frame(struct cfi_row *row, Dwarf_Frame *frame)
{
    bool is_signal_frame;
    Dwarf_Op *operations, room[3];
    size_t count;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
    if (return_register < 0 || return_register >= CFI_REGISTER_COUNT ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 || !count)
        return false;
    cfi_row_begin(row, 0, 0, (uint8_t)return_register);
    row->is_signal_frame = is_signal_frame;
    row->cfa = translate(row, operations, count);
    for (int number = 0; number < CFI_REGISTER_COUNT; number++) {
        if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
            return false;
        /* libdw calls any register undefined that is not mentioned, even a callee-saved one. */
        if (count)
            row->registers[number] = translate(row, operations, count);
        else if (operations && number == return_register)
            row->registers[number].kind = CFI_UNDEFINED;
    }
    return true;
}

bool cfi_row_from_libdw(struct cfi_row *row, Dwarf_CFI *cfi, uint64_t address)
{
    Dwarf_Frame *frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return false;
    bool copied = copy_frame(row, frame);
    free(frame);
    return copied;
}
