/* For code that never returns. The state at an instruction gives its registers in terms of those at
 * the function's start; a frame is the same relation, turned around. */
#include "paths.h"

#define MAX_STEPS 20000
#define MAX_STEPS_TO_REFUTE 4000

static bool has_frame_pointer(const struct x86_state *state)
{
    return x86_value_equals(x86_state_load(state, state->registers[X86_BP]), x86_value_of(X86_BP));
}

/* A value by way of a register that differs from it by a constant. The frame pointer comes first,
 * since a loop may have moved the stack pointer. */
static struct x86_value by_register(const struct x86_state *state, struct x86_value value)
{
    const unsigned first[] = {has_frame_pointer(state) ? X86_BP : X86_SP, X86_SP};
    for (unsigned i = 0; i < 2 + X86_REGISTER_COUNT; i++) {
        int64_t distance;
        unsigned number = i < 2 ? first[i] : i - 2;
        if (x86_value_distance(value, state->registers[number], &distance))
            return x86_value_plus(x86_value_of(number), distance);
    }
    return x86_unknown;
}

static struct x86_value by_stored_word(const struct x86_state *state, struct x86_value value)
{
    for (size_t i = 0; i < state->stored_count; i++) {
        int64_t distance;
        if (x86_value_distance(value, state->stored[i].value, &distance))
            return x86_value_plus(x86_value_at(by_register(state, state->stored[i].address)),
                                  distance);
    }
    return x86_unknown;
}

static struct x86_frame turn_around(struct x86_state *state, bool follows_call)
{
    if (follows_call)
        x86_state_apply(state, (struct x86_instruction){.action = DOES_CALL});
    struct x86_value entry_sp = by_register(state, x86_value_of(X86_SP));
    if (entry_sp.base == X86_UNKNOWN)
        entry_sp = by_stored_word(state, x86_value_of(X86_SP));
    struct x86_frame frame = {.sp = x86_value_plus(entry_sp, state->word_size),
                              .pc = x86_value_at(entry_sp)};
    bool has_popped_more = entry_sp.base == X86_SP && !entry_sp.loads && entry_sp.offsets[0] < 0;
    if (frame.sp.base != X86_UNKNOWN && frame.pc.base != X86_UNKNOWN && !has_popped_more)
        frame.evidence = X86_DOUBTFUL;
    for (size_t i = 0; i < X86_KEPT_COUNT; i++) {
        unsigned number = x86_kept_register(state->word_size == 8, i);
        struct x86_value value = x86_value_of(number);
        /* Another path may have changed a register that this one has only saved. */
        struct x86_value saved = by_stored_word(state, value);
        bool is_saved =
            saved.base != X86_UNKNOWN && (saved.base != X86_SP || saved.offsets[0] >= 0);
        bool is_unchanged =
            number == X86_UNKNOWN || x86_value_equals(state->registers[number], value);
        frame.kept[i] = is_unchanged && !is_saved ? value : saved;
    }
    return frame;
}

struct x86_frame x86_frame_by_start(struct x86_reader *reader, uint64_t start, uint64_t end,
                                    uint64_t address, bool follows_call)
{
    /* What no direct path comes to is a case of a switch, in the frame of the jump to it. */
    struct x86_state at_switch;
    bool has_switch = false;
    x86_paths_begin(reader, start, start, end, MAX_STEPS);
    while (x86_paths_next(reader)) {
        if (x86_paths_is_at(reader, address, follows_call))
            return turn_around(&reader->path.state, follows_call);
        if (reader->instruction.action == DOES_INDIRECT_JUMP &&
            (!has_switch || x86_value_equals(at_switch.registers[X86_SP], x86_value_of(X86_SP)))) {
            at_switch = reader->path.state;
            has_switch = true;
        }
    }
    return has_switch ? turn_around(&at_switch, follows_call)
                      : (struct x86_frame){.evidence = X86_NO_EVIDENCE};
}

bool x86_may_lead_to(struct x86_reader *reader, uint64_t entry, uint64_t address, bool follows_call)
{
    x86_paths_begin(reader, entry, 0, UINT64_MAX, MAX_STEPS_TO_REFUTE);
    while (x86_paths_next(reader)) {
        const struct x86_state *state = &reader->path.state;
        enum x86_action action = reader->instruction.action;
        bool returns_elsewhere = action == DOES_RETURN &&
                                 !x86_value_equals(x86_state_load(state, state->registers[X86_SP]),
                                                   x86_value_at(state->registers[X86_SP]));
        if (x86_paths_is_at(reader, address, follows_call) || action == DOES_INDIRECT_JUMP ||
            action == DOES_IMPORT_JUMP || returns_elsewhere)
            return true;
    }
    return !reader->is_complete;
}

bool x86_calls(struct x86_reader *reader, uint64_t entry, uint64_t target)
{
    x86_paths_begin(reader, entry, entry, UINT64_MAX, MAX_STEPS_TO_REFUTE);
    while (x86_paths_next(reader))
        if (reader->instruction.action == DOES_CALL &&
            x86_target(reader->instruction, reader->path.address) == target)
            return true;
    return false;
}

uint64_t x86_tail_call(struct x86_reader *reader, uint64_t start, uint64_t end)
{
    x86_paths_begin(reader, start, start, end, MAX_STEPS_TO_REFUTE);
    while (x86_paths_next(reader)) {
        uint64_t target = x86_target(reader->instruction, reader->path.address);
        if (reader->instruction.action == DOES_JUMP && target - start >= end - start)
            return target;
    }
    return 0;
}
