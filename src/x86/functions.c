/* Finds functions by one sweep over their code. One can start only where the flow does not fall in:
 * after a return, a jump, a trap or a call that may not return, and past any padding. It does start
 * there if it is called, or if nothing shows the place to lie inside the function before. */
#include "frame_by_return.h"

#include <symtop/memory.h>

#define MAX_STEPS_FOR_ONE 3000
#define MAX_STEPS_PER_BYTE 16
#define ALIGNMENT 16
/* A jump that goes further is taken to leave its function, or at least its contiguous part. */
#define MAX_INNER_JUMP 16384
#define OPENING_INSTRUCTIONS 6

enum {
    AFTER_EXIT = 1,
    AFTER_CALL = 2,
    AFTER_PADDING = 4,
    CALLED = 8,
    BRANCHED_TO = 16, /* by a conditional branch that comes before */
    JUMPED_TO = 32,   /* in any other way */
    INSTRUCTION = 64,
};

struct x86_sweep {
    struct x86_reader *reader;
    uint64_t from, to;
    uint8_t *marks; /* for each byte */
    size_t steps_left;
    /* Of the function so far: */
    uint64_t covered_to; /* the furthest target of its branches */
    bool has_frame, has_switch;
};

static uint8_t marks_at(const struct x86_sweep *sweep, uint64_t address)
{
    return address - sweep->from < sweep->to - sweep->from ? sweep->marks[address - sweep->from]
                                                           : 0;
}

static void mark(struct x86_sweep *sweep, uint64_t address, unsigned marks)
{
    if (address - sweep->from < sweep->to - sweep->from)
        sweep->marks[address - sweep->from] |= (uint8_t)marks;
}

static void mark_instructions(struct x86_sweep *sweep, unsigned after)
{
    for (uint64_t address = sweep->from; address < sweep->to;) {
        struct x86_instruction instruction = x86_decode(sweep->reader->decoder, address);
        enum x86_action action = instruction.action;
        uint64_t target = x86_target(instruction, address);
        if (action == DOES_NOTHING) {
            after |= after ? AFTER_PADDING : 0;
        } else if (action >= DOES_TRAP) {
            after = after ? AFTER_EXIT | AFTER_PADDING : AFTER_EXIT;
        } else {
            mark(sweep, address, after | INSTRUCTION);
            after = action >= DOES_JUMP ? AFTER_EXIT : x86_is_call(instruction) ? AFTER_CALL : 0;
        }
        if (action == DOES_CALL)
            mark(sweep, target, CALLED);
        else if (action == DOES_BRANCH || action == DOES_JUMP)
            mark(sweep, target,
                 action == DOES_BRANCH && target > address ? BRANCHED_TO : JUMPED_TO);
        address += instruction.size;
    }
}

static bool makes_frame(struct x86_instruction instruction)
{
    return instruction.action == DOES_PUSH ||
           (instruction.action == DOES_MOVE && instruction.to == X86_SP &&
            instruction.from == X86_SP && instruction.offset < 0);
}

static bool opens_with_frame(const struct x86_sweep *sweep, uint64_t address)
{
    for (size_t i = 0; i < OPENING_INSTRUCTIONS; i++) {
        struct x86_instruction instruction = x86_decode(sweep->reader->decoder, address);
        if (makes_frame(instruction) || instruction.action >= DOES_CALL)
            return makes_frame(instruction);
        address += instruction.size;
    }
    return false;
}

enum x86_frame_size {
    FRAME_UNKNOWN,
    FRAME_EMPTY,
    FRAME_NOT_EMPTY,
};

static enum x86_frame_size frame_size_at(struct x86_sweep *sweep, uint64_t address)
{
    size_t steps = MIN(sweep->steps_left, MAX_STEPS_FOR_ONE);
    struct x86_frame frame = x86_follow_to_return(sweep->reader, address, false, steps);
    sweep->steps_left -= steps - MIN(steps, sweep->reader->steps_left);
    if (!frame.evidence)
        return FRAME_UNKNOWN;
    if (!x86_value_equals(frame.pc, x86_value_at(x86_value_of(X86_SP))))
        return FRAME_NOT_EMPTY;
    return frame.evidence > X86_DOUBTFUL ? FRAME_EMPTY : FRAME_UNKNOWN;
}

static bool is_start(struct x86_sweep *sweep, uint64_t address)
{
    unsigned marks = marks_at(sweep, address);
    bool is_aligned = address % ALIGNMENT == 0, is_covered = address <= sweep->covered_to;
    if (marks & CALLED && (is_aligned || marks & (AFTER_EXIT | AFTER_CALL)))
        return true;
    if (!(marks & (AFTER_EXIT | AFTER_CALL)) || marks & BRANCHED_TO ||
        (is_covered && marks & JUMPED_TO))
        return false;
    bool opens = opens_with_frame(sweep, address), is_padded = is_aligned && marks & AFTER_PADDING;
    if (marks & AFTER_CALL && !is_padded && (!sweep->has_frame || !(opens || is_aligned)))
        return false;
    if (sweep->has_switch && !opens && (is_covered || !is_aligned))
        return false;
    enum x86_frame_size size = frame_size_at(sweep, address);
    if (size == FRAME_UNKNOWN)
        return !is_covered &&
               (marks & AFTER_CALL ? opens && is_padded : opens || !sweep->has_switch);
    return size == FRAME_EMPTY && (marks & AFTER_EXIT || sweep->has_frame || !is_covered);
}

static void note(struct x86_sweep *sweep, uint64_t address)
{
    struct x86_instruction instruction = x86_decode(sweep->reader->decoder, address);
    uint64_t target = x86_target(instruction, address);
    sweep->has_frame |= makes_frame(instruction);
    sweep->has_switch |= instruction.action == DOES_INDIRECT_JUMP;
    /* A tail call leads to a place into which nothing falls. */
    bool is_inner = instruction.action == DOES_BRANCH ||
                    (instruction.action == DOES_JUMP && marks_at(sweep, target) & INSTRUCTION &&
                     !(marks_at(sweep, target) & (AFTER_EXIT | CALLED)));
    if (is_inner && target - address < MAX_INNER_JUMP)
        sweep->covered_to = MAX(sweep->covered_to, target);
}

void x86_find_functions(struct x86_reader *reader, uint64_t from, uint64_t to, bool is_between,
                        void (*found)(void *context, uint64_t start), void *context)
{
    struct x86_sweep sweep = {.reader = reader,
                              .from = from,
                              .to = to,
                              .marks = mem_zalloc(to - from + 1, 1),
                              .steps_left = (to - from) * MAX_STEPS_PER_BYTE + MAX_STEPS_FOR_ONE,
                              .has_frame = true};
    mark_instructions(&sweep, is_between ? AFTER_EXIT : 0);
    for (uint64_t address = from; address < to; address++) {
        if (!(marks_at(&sweep, address) & (INSTRUCTION | CALLED)))
            continue;
        if (is_between || is_start(&sweep, address)) {
            found(context, address);
            sweep.covered_to = 0;
            is_between = sweep.has_frame = sweep.has_switch = false;
        }
        note(&sweep, address);
    }
    free(sweep.marks);
}
