/* Recognises the code at which a stack begins: a program's, a thread's or a coroutine's. */
#include "paths.h"

#include <symtop/memory.h>

#define MAX_ENTRY_CODE_SIZE 96
#define MAX_CLONE_CODE_SIZE 128
#define MAX_STEPS_AFTER_CLONE 32
#define MAX_STEPS_TO_EXIT 10

bool x86_is_entry_code(struct x86_reader *reader, uint64_t entry, uint64_t address,
                       bool follows_call)
{
    uint64_t inside = address - follows_call, end = entry + MAX_ENTRY_CODE_SIZE, at = entry;
    if (inside - entry >= MAX_ENTRY_CODE_SIZE)
        return false;
    for (bool has_called = false; at < end && at <= inside;) {
        struct x86_instruction instruction = x86_decode(reader->decoder, at);
        if (has_called && instruction.action == DOES_NOTHING)
            break;
        has_called = x86_is_call(instruction);
        if (instruction.action == DOES_CALL && instruction.offset >= 0)
            end = MIN(end, x86_target(instruction, at));
        at += instruction.size;
        if (instruction.action >= DOES_JUMP)
            break;
    }
    /* A library's entry point may be any function. */
    return at > inside && x86_frame_by_return(reader, entry, false).evidence < X86_LIKELY;
}

/* mov $number, %eax or %al, for clone or clone3 */
static bool loads_clone_number(const uint8_t *code, bool is_64_bit)
{
    uint8_t clone = is_64_bit ? 56 : 120;
    return (code[0] == 0xb0 && code[1] == clone) || BEGINS(code, "\xb8\xb3\x01\0\0") ||
           (code[0] == 0xb8 && code[1] == clone && BEGINS(code + 2, "\0\0\0"));
}

/* The end of the system call to which the code at `address` runs straight, or 0. */
static uint64_t find_system_call(struct x86_reader *reader, uint64_t address, uint64_t limit)
{
    while (address < limit) {
        struct x86_instruction instruction = x86_decode(reader->decoder, address);
        if (instruction.action >= DOES_CALL)
            break;
        address += instruction.size;
        if (instruction.action == DOES_SYSTEM_CALL)
            return address;
    }
    return 0;
}

/* The child of clone() clears the frame pointer, as the ABI asks of an outermost frame. */
static enum x86_clone_side side_after(struct x86_reader *reader, uint64_t call_end,
                                      uint64_t address, bool follows_call)
{
    enum x86_clone_side side = X86_NOT_IN_CLONE;
    bool has_child = false;
    x86_paths_begin(reader, call_end, call_end, call_end + MAX_CLONE_CODE_SIZE,
                    MAX_STEPS_AFTER_CLONE);
    while (x86_paths_next(reader)) {
        bool is_child = reader->path.state.registers[X86_BP].base == X86_UNKNOWN;
        has_child |= is_child;
        if (!side && x86_paths_is_at(reader, address, follows_call))
            side = is_child ? X86_CLONE_CHILD : X86_CLONE_EITHER;
    }
    return has_child && (side == X86_CLONE_CHILD || !follows_call) ? side : X86_NOT_IN_CLONE;
}

enum x86_clone_side x86_clone_side_at(struct x86_reader *reader, uint64_t address,
                                      bool follows_call)
{
    uint8_t code[MAX_CLONE_CODE_SIZE + X86_MAX_INSTRUCTION_SIZE] = {0};
    uint64_t from = address - MAX_CLONE_CODE_SIZE;
    size_t size = x86_decoder_read(reader->decoder, from, code, MAX_CLONE_CODE_SIZE);
    for (size_t i = 0; i < size; i++) {
        uint64_t end = loads_clone_number(code + i, x86_decoder_is_64_bit(reader->decoder))
                           ? find_system_call(reader, from + i, address)
                           : 0;
        if (end)
            return side_after(reader, end, address, follows_call);
    }
    return X86_NOT_IN_CLONE;
}

bool x86_ends_thread(struct x86_reader *reader, uint64_t address)
{
    uint64_t at = address;
    for (size_t i = 0; i < MAX_STEPS_TO_EXIT; i++) {
        struct x86_instruction instruction = x86_decode(reader->decoder, at);
        if (x86_is_call(instruction) || instruction.action == DOES_TRAP)
            return x86_frame_by_return(reader, address, false).evidence < X86_LIKELY;
        if (instruction.action >= DOES_JUMP)
            break;
        at += instruction.size;
    }
    return false;
}

bool x86_starts_coroutine(struct x86_reader *reader, uint64_t start, uint64_t address)
{
    /* Nothing calls such a stub, so it may have been taken for part of the function before. */
    for (uint64_t at = start; at < address;) {
        struct x86_instruction instruction = x86_decode(reader->decoder, at);
        at += instruction.size;
        if (instruction.action >= DOES_JUMP || instruction.action == DOES_NOTHING)
            start = at;
    }
    x86_paths_begin(reader, start, start, address, MAX_STEPS_TO_EXIT);
    while (x86_paths_next(reader) && !x86_paths_is_at(reader, address, true))
        continue;
    /* No function calls through a preserved register that it has not set: its caller chose that. */
    unsigned callee = reader->instruction.from;
    bool is_64_bit = x86_decoder_is_64_bit(reader->decoder), is_kept = false;
    for (size_t i = 0; i < X86_KEPT_COUNT; i++)
        is_kept |= x86_kept_register(is_64_bit, i) == callee;
    return reader->is_on_path && x86_paths_is_at(reader, address, true) &&
           reader->instruction.action == DOES_INDIRECT_CALL && is_kept &&
           x86_value_equals(reader->path.state.registers[callee], x86_value_of(callee)) &&
           x86_ends_thread(reader, address);
}
