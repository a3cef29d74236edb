#include "paths.h"

#define MAX_STEPS 20000

static uint64_t height_of(const struct x86_state *state)
{
    int64_t height;
    bool is_known = x86_value_distance(x86_value_of(X86_SP), state->registers[X86_SP], &height);
    return is_known && height > 0 ? (uint64_t)height : 0;
}

uint64_t x86_frame_height(struct x86_reader *reader, uint64_t start, uint64_t end, uint64_t address,
                          bool follows_call, bool *is_fixed)
{
    /* What no direct path comes to is a case of a switch, in the frame of the jump to it. */
    uint64_t height = 0, at_switch = 0;
    *is_fixed = true;
    x86_paths_begin(reader, start, start, end, MAX_STEPS);
    while (x86_paths_next(reader)) {
        const struct x86_state *state = &reader->path.state;
        *is_fixed &= state->registers[X86_SP].base == X86_SP && !state->registers[X86_SP].loads;
        if (!height && x86_paths_is_at(reader, address, follows_call))
            height = height_of(state);
        if (!at_switch && reader->instruction.action == DOES_INDIRECT_JUMP)
            at_switch = height_of(state);
    }
    return height ? height : at_switch;
}
