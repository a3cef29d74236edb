#include "place.h"

#include "../splice.h"
#include "objects.h"

#include <string.h>

/* At the top of a loop's native frame lie its return address and its caller's registers. */
#ifdef __aarch64__
#define SAVED_BYTES 0
#define GENERAL_REGISTERS 31
#else
#define SAVED_BYTES 56
#define GENERAL_REGISTERS 16
#endif
#define MAX_LOCALS 96

/* The values that a call of the loop holds: its registers, then its native frame. */
struct loop_values {
    uint64_t values[SAVED_REGISTER_COUNT + MAX_LOCALS];
    size_t count;
};

static bool has_anchors(const struct splice *splice)
{
    return python_image_of(splice->interpreter->layout)->layout.minor >= PYTHON_PLAIN_FRAMES;
}

static size_t innermost_loop(const struct splice *splice)
{
    return splice_next_loop(splice, splice->first_native);
}

/* The JIT's code keeps neither the frame nor the instruction where the interpreter does. */
static bool calls_compiled_code(const struct splice *splice, size_t loop)
{
    const struct unwound_stack *native = splice->native;
    return splice->sample && loop > native->kernel_depth &&
           object_kind(native->frames[loop - 1].object) == OBJECT_JIT;
}

static void add_registers(const struct splice *splice, size_t index, struct loop_values *held)
{
    splice_saved_registers(splice, index, held->values + held->count);
    held->count += SAVED_REGISTER_COUNT;
}

/* Returns false where the native frame is not in the copy. */
static bool add_locals(const struct splice *splice, size_t loop, struct loop_values *held)
{
    const uint64_t *pointers = splice->native->stack_pointers;
    if (!splice->sample || loop >= splice->native->depth ||
        pointers[loop + 1] < pointers[loop] + SAVED_BYTES)
        return false;
    size_t count = MIN((pointers[loop + 1] - SAVED_BYTES - pointers[loop]) / 8, MAX_LOCALS);
    const void *bytes = sample_stack_at(splice->sample, pointers[loop], count * 8);
    if (bytes) {
        memcpy(held->values + held->count, bytes, count * 8);
        held->count += count;
    }
    return bytes;
}

static bool read_values(const struct splice *splice, size_t loop, struct loop_values *held)
{
    held->count = 0;
    add_registers(splice, loop, held);
    return add_locals(splice, loop, held);
}

static bool holds_frame(const struct loop_values *held, const struct script_frame *frame)
{
    for (size_t i = 0; i < held->count; i++)
        if (held->values[i] == frame->extra[PYTHON_EXTRA_FRAME])
            return true;
    return false;
}

/* The address may have been spilled. But locals also hold stale ones, so they count only where an
 * anchor has tied the run to this call already. */
static bool points_into_code(const struct splice *splice, const struct loop_values *held,
                             const struct script_frame *frame)
{
    for (size_t i = 0; i < (has_anchors(splice) ? held->count : SAVED_REGISTER_COUNT); i++)
        if (held->values[i] - frame->code <= frame->code_size)
            return true;
    return false;
}

/* Among a native frame's locals are stale pointers into code. But up to 3.11 one of them always
 * holds the start of the running function's. */
size_t python_witnesses(const struct splice *splice, unsigned round, uint64_t *addresses,
                        size_t capacity)
{
    size_t leaf = splice->native->kernel_depth, loop = innermost_loop(splice);
    bool keeps_start = python_image_of(splice->interpreter->layout)->layout.minor <= 11;
    if (loop == splice->native->depth || round > (keeps_start ? 2 : 1) ||
        calls_compiled_code(splice, loop))
        return 0;
    struct loop_values held = {.count = 1};
    if (round == 0) {
        add_registers(splice, loop, &held);
    } else if (round == 1 && loop == leaf) {
        for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
            held.count += sample_register(splice->sample, number, &held.values[held.count]);
    } else if (round == 2) {
        add_locals(splice, loop, &held);
    }
    /* The interpreter points past the instruction that it runs. */
    size_t count = MIN(held.count, capacity);
    for (size_t i = 0; i < count; i++)
        addresses[i] = round == 2 ? held.values[i] | WITNESS_OF_START
                                  : held.values[i] - PYTHON_INSTRUCTION_SIZE;
    return count;
}

/* Before 3.11 nothing points into the native stack, and frames pair with calls in order. But a call
 * links its frame only after it has begun, and unlinks it before it ends. */
static bool innermost_call_is_idle(const struct splice *splice)
{
    const struct unwound_stack *native = splice->native;
    size_t first = innermost_loop(splice), calls = 0, runs = 0;
    for (size_t i = first; i < native->depth; i = splice_next_loop(splice, i + 1))
        calls++;
    for (size_t i = 0; i < splice->count; i++)
        runs += (splice->frames[i].flags & FRAME_ENDS_RUN) != 0;
    if (calls == runs && native->cut == STACK_WHOLE)
        return false;
    struct loop_values held;
    return read_values(splice, splice_next_loop(splice, first + 1), &held) &&
           holds_frame(&held, &splice->frames[0]) &&
           (splice->count == 1 || !holds_frame(&held, &splice->frames[1]));
}

static void pair_in_order(struct splice *splice)
{
    size_t loop = innermost_loop(splice);
    if (splice->is_exact && innermost_call_is_idle(splice))
        loop = splice_next_loop(splice, loop + 1);
    for (size_t i = 0; i < splice->count; i++) {
        bool is_missing = loop == splice->native->depth && splice->native->cut == STACK_WHOLE;
        splice->places[i] = is_missing ? PLACE_NOWHERE : (uint32_t)loop;
        if (splice->frames[i].flags & FRAME_ENDS_RUN)
            loop = splice_next_loop(splice, loop + 1);
    }
}

static size_t end_of_run(const struct splice *splice, size_t index)
{
    while (index < splice->count && !(splice->frames[index++].flags & FRAME_ENDS_RUN))
        continue;
    return index;
}

/* Returns how many frames of a run that was read late the sample bears out. Its call must hold an
 * address in the code of the innermost function, which for the first run is the witness. That
 * frame's own address depends on the sizes of all its callers, so it tests those. */
static size_t check_late_run(const struct splice *splice, size_t start, size_t end, size_t loop)
{
    const struct script_frame *top = &splice->frames[start];
    if (splice->places[start] != loop)
        return start == 0;
    struct loop_values held;
    if (!read_values(splice, loop, &held) || calls_compiled_code(splice, loop))
        return end - start;
    for (; start && !points_into_code(splice, &held, top); top++)
        if (top + 1 == &splice->frames[end] || (top->flags & (PYTHON_FRAME_STACKED | FRAME_HIDDEN)))
            return 0; /* only generators that throw() has linked may lie above the running frame */
    /* At the leaf, the address may be in any register. */
    bool has_other_callers = (top->flags & PYTHON_FRAME_STACKED) && !holds_frame(&held, top) &&
                             loop != splice->native->kernel_depth;
    return has_other_callers ? (size_t)(top - splice->frames) - start + 1 : end - start;
}

/* Nothing outside the first run that fails has a place. */
static void check_late_runs(struct splice *splice)
{
    size_t loop = innermost_loop(splice), start = 0;
    while (start < splice->count) {
        size_t end = end_of_run(splice, start), kept = check_late_run(splice, start, end, loop);
        bool is_misplaced = splice->places[start] != loop;
        if (kept && is_misplaced && splice->frames[start].anchor)
            splice->frames[start].flags &= ~(uint32_t)FRAME_ENDS_RUN;
        if (kept)
            splice->places[start] = (uint32_t)loop;
        start += kept;
        if (start < end || is_misplaced)
            break;
        loop = splice_next_loop(splice, loop + 1);
    }
    while (start < splice->count)
        splice->places[start++] = PLACE_NOWHERE;
}

void python_place(struct splice *splice)
{
    if (!splice->count)
        return;
    if (!has_anchors(splice))
        pair_in_order(splice);
    else
        splice_place_runs(splice);
    /* Frames below a gap are steady ones, which need no proof but their anchors. */
    if (!splice->is_exact && !(splice->frames[0].flags & FRAME_UNKNOWN))
        check_late_runs(splice);
}
