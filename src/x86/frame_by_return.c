/* Every path from an instruction to a return agrees about the frame, so one is enough. The danger
 * is a path that is none: one that runs on after a call that never returns. */
#include "frame_by_return.h"

#include <symtop/memory.h>

#define MAX_STEPS 20000
/* Spent on looking for a path without calls, once any is known. */
#define STEPS_FOR_BETTER 300

static struct x86_value if_sampled(struct x86_value value)
{
    return value.base < X86_REGISTER_COUNT ? value : x86_unknown;
}

static enum x86_evidence evidence_of(const struct x86_state *state, struct x86_value sp,
                                     bool may_stay)
{
    int64_t height;
    if (x86_value_distance(sp, x86_value_of(X86_SP), &height) && height < 0)
        return X86_NO_EVIDENCE;
    if (may_stay)
        return X86_DOUBTFUL;
    if (state->sp_at_call.base == X86_UNKNOWN)
        return X86_CERTAIN;
    /* Few functions call without a frame, but so it looks to a path that fell into the next one. */
    return x86_value_distance(sp, state->sp_at_call, &height) && height <= 0 ? X86_DOUBTFUL
                                                                             : X86_LIKELY;
}

/* A return, or a jump that leaves that to another function. */
static struct x86_frame frame_at_exit(const struct x86_state *state, enum x86_action action)
{
    struct x86_value sp = state->registers[X86_SP], pc = x86_state_load(state, sp);
    bool may_stay = action == DOES_INDIRECT_JUMP;
    /* A retpoline returns to a word that it has just stored, and so jumps. */
    if (action == DOES_RETURN && (pc.base == X86_UNKNOWN || (!pc.loads && pc.base == X86_R11))) {
        sp = x86_value_plus(sp, state->word_size);
        pc = x86_state_load(state, sp);
        may_stay = true;
    }
    struct x86_frame frame = {.sp = if_sampled(x86_value_plus(sp, state->word_size)),
                              .pc = if_sampled(pc)};
    /* V8 moves its return address to drop a varying number of arguments. */
    if (frame.sp.base == X86_UNKNOWN && frame.pc.loads == 1 && !frame.pc.offsets[1]) {
        frame.sp = x86_value_plus(x86_value_of(pc.base), (int64_t)pc.offsets[0] + state->word_size);
    }
    if (frame.sp.base != X86_UNKNOWN && frame.pc.base != X86_UNKNOWN)
        frame.evidence = evidence_of(state, sp, may_stay);
    for (size_t i = 0; i < X86_KEPT_COUNT; i++) {
        unsigned number = x86_kept_register(state->word_size == 8, i);
        frame.kept[i] = number == X86_UNKNOWN ? x86_unknown : if_sampled(state->registers[number]);
    }
    return frame;
}

static bool is_exit(enum x86_action action)
{
    return action == DOES_RETURN || action == DOES_IMPORT_JUMP || action == DOES_INDIRECT_JUMP;
}

/* Of two doubtful frames, the larger has passed an epilogue. */
static bool is_better(const struct x86_frame *found, const struct x86_frame *best)
{
    int64_t height;
    return found->evidence > best->evidence ||
           (found->evidence == X86_DOUBTFUL && best->evidence == X86_DOUBTFUL &&
            (!x86_value_distance(found->sp, best->sp, &height) ? best->sp.base == X86_SP
                                                               : height > 0));
}

struct x86_frame x86_follow_to_return(struct x86_reader *reader, uint64_t address,
                                      bool follows_call, size_t max_steps)
{
    struct x86_frame best = {.evidence = X86_NO_EVIDENCE};
    enum x86_evidence enough = follows_call ? X86_LIKELY : X86_CERTAIN;
    x86_paths_begin(reader, address, 0, UINT64_MAX, max_steps);
    if (follows_call)
        x86_state_pass_call(&reader->path.state);
    while (best.evidence < enough && x86_paths_next(reader)) {
        if (!is_exit(reader->instruction.action))
            continue;
        struct x86_frame found = frame_at_exit(&reader->path.state, reader->instruction.action);
        if (is_better(&found, &best))
            best = found;
        if (best.evidence == X86_LIKELY)
            reader->steps_left = MIN(reader->steps_left, STEPS_FOR_BETTER);
    }
    return best;
}

struct x86_frame x86_frame_by_return(struct x86_reader *reader, uint64_t address, bool follows_call)
{
    return x86_follow_to_return(reader, address, follows_call, MAX_STEPS);
}
