#include "place.h"

#include "../splice.h"
#include "frames.h"
#include "jit.h"

#include <symtop/cfi.h>

/* The DWARF numbers of the registers that hold the running frame and instruction. */
#ifdef __aarch64__
#define FRAME_REGISTER 27
#define OP_REGISTER 28
#else
#define FRAME_REGISTER 14
#define OP_REGISTER 15
#endif

#define MAX_HANDLER_SIZE 65536
#define NO_RUN SIZE_MAX

static size_t innermost_loop(const struct splice *splice)
{
    return splice_next_loop(splice, splice->native->kernel_depth);
}

/* Whether the JIT's code was running in that call of execute_ex. */
static bool has_compiled_code(const struct splice *splice, size_t loop)
{
    if (loop <= splice->native->kernel_depth || !splice_is_loop(splice, loop))
        return false;
    enum object_kind kind = object_kind(splice->native->frames[loop - 1].object);
    return kind == OBJECT_JIT || kind == OBJECT_UNKNOWN;
}

/* The JIT's code keeps the frame's register, but neither the instruction's nor the saved one. */
static bool runs_compiled_code(const struct splice *splice)
{
    return has_compiled_code(splice, innermost_loop(splice));
}

/* Returns 0 where it is unknown. */
static uint64_t vm_register(const struct splice *splice, unsigned number)
{
    size_t loop = innermost_loop(splice);
    if (!php_engine_of(splice->interpreter->layout)->has_vm_registers || !splice->sample ||
        loop == splice->native->depth)
        return 0;
    uint64_t registers[SAVED_REGISTER_COUNT];
    splice_saved_registers(splice, loop, registers);
    return registers[number];
}

size_t php_witnesses(const struct splice *splice, unsigned round, uint64_t *addresses,
                     size_t capacity)
{
    if (round || !capacity || runs_compiled_code(splice))
        return 0;
    addresses[0] = vm_register(splice, OP_REGISTER);
    return addresses[0] != 0;
}

uint64_t php_running_anchor(const struct splice *splice)
{
    return vm_register(splice, FRAME_REGISTER);
}

/* The frames that share the sample's native stack, which in a fiber are not all. */
struct runs {
    size_t frame_count, count;
    size_t loop_count;
    bool are_whole; /* both stacks reach their roots */
};

static struct runs count_runs(const struct splice *splice)
{
    const struct unwound_stack *native = splice->native;
    struct runs runs = {0};
    for (; runs.frame_count < splice->count; runs.frame_count++) {
        uint32_t flags = splice->frames[runs.frame_count].flags;
        if (flags & PHP_FRAME_FIBER_ROOT)
            break;
        runs.count += (flags & FRAME_ENDS_RUN) != 0;
    }
    for (size_t i = innermost_loop(splice); i < native->depth; i = splice_next_loop(splice, i + 1))
        runs.loop_count++;
    runs.are_whole = native->cut == STACK_WHOLE &&
                     (splice->end == WALK_WHOLE || runs.frame_count < splice->count);
    return runs;
}

static size_t run_of_call(const struct splice *splice, const struct runs *runs, uint64_t call)
{
    size_t run = 0;
    for (size_t i = 0; call && i < runs->frame_count; i++) {
        if (splice->frames[i].anchor == call)
            return run;
        run += (splice->frames[i].flags & FRAME_ENDS_RUN) != 0;
    }
    return NO_RUN;
}

/* In its prologue and epilogue execute_ex has its caller's registers, and a smaller frame than the
 * next call outwards. */
static bool is_in_body(const struct splice *splice)
{
    const uint64_t *pointers = splice->native->stack_pointers;
    size_t loop = innermost_loop(splice), next = splice_next_loop(splice, loop + 1);
    return loop != splice->native->kernel_depth || next == splice->native->depth ||
           pointers[loop + 1] - pointers[loop] >= pointers[next + 1] - pointers[next];
}

/* The engine links a frame before execute_ex starts on it, and unlinks it well before that returns,
 * so the two stacks can be out of step at the leaf. */
struct pairing {
    size_t runs_not_begun, loops_finished;
    bool leaf_is_certain, middle_is_certain;
};

static struct pairing find_pairing(const struct splice *splice, const struct runs *runs)
{
    struct pairing in_step = {.leaf_is_certain = true, .middle_is_certain = true};
    if (runs->are_whole && runs->count == runs->loop_count)
        return in_step;
    uint64_t call = php_running_anchor(splice);
    size_t running = run_of_call(splice, runs, call);
    struct pairing pairing = in_step;
    if (!runs->are_whole) {
        if (running != NO_RUN)
            pairing.runs_not_begun = running;
        else if (call && (splice->frames[0].flags & PHP_FRAME_BUILT_IN))
            pairing.loops_finished = 1;
        return pairing;
    }
    if (running != NO_RUN && is_in_body(splice)) {
        pairing.runs_not_begun = running;
        pairing.middle_is_certain = runs->count - running == runs->loop_count;
    } else if (runs->count == runs->loop_count + 1) {
        pairing.runs_not_begun = 1;
    } else if (runs->count + 1 == runs->loop_count) {
        pairing.loops_finished = 1;
    } else {
        pairing.leaf_is_certain = pairing.middle_is_certain = false;
    }
    return pairing;
}

static size_t outermost_loop(const struct splice *splice)
{
    size_t last = innermost_loop(splice);
    for (size_t i = last; i < splice->native->depth; i = splice_next_loop(splice, i + 1))
        last = i;
    return last;
}

static void pair_runs(struct splice *splice, const struct runs *runs, const struct pairing *pairing)
{
    size_t loop = innermost_loop(splice), run = 0;
    if (pairing->loops_finished)
        loop = splice_next_loop(splice, loop + 1);
    for (size_t i = 0; i < splice->count; i++) {
        struct script_frame *frame = &splice->frames[i];
        uint32_t *place = &splice->places[i];
        if (i >= runs->frame_count) {
            *place = (uint32_t)splice->native->depth;
        } else if (i && (frame->flags & PHP_FRAME_DELEGATES)) {
            *place = place[-1];
            frame->flags |= run <= pairing->runs_not_begun ? FRAME_HIDDEN : 0;
        } else if (run < pairing->runs_not_begun) {
            *place = (uint32_t)splice->native->kernel_depth;
            frame->flags |= FRAME_HIDDEN;
        } else if (pairing->middle_is_certain ||
                   (run == pairing->runs_not_begun && pairing->leaf_is_certain)) {
            *place = (uint32_t)loop;
        } else {
            *place = run + 1 == runs->count ? (uint32_t)outermost_loop(splice) : PLACE_NOWHERE;
        }
        if ((frame->flags & FRAME_ENDS_RUN) && run++ >= pairing->runs_not_begun)
            loop = splice_next_loop(splice, loop + 1);
    }
}

/* A sample that was unwound before the JIT's memory was known skips that code's execute_ex, and
 * may land in an outer one. The JIT's rule leads into the prologue, where no call returns to. */
static bool lacks_a_loop(const struct splice *splice)
{
    uint64_t loop_start = splice->interpreter->loops[0].start;
    for (size_t i = splice->native->kernel_depth; i + 1 < splice->native->depth; i++)
        if (php_is_jit_code(splice->interpreter, splice->native->addresses[i]) &&
            splice->native->addresses[i + 1] - loop_start >= JIT_HOST_PROLOGUE_SIZE)
            return true;
    return false;
}

/* Whether a chain that was read late can be paired from the leaf, like an exact one. */
static bool fits_sample(const struct splice *splice, const struct runs *runs)
{
    uint64_t anchor = php_running_anchor(splice);
    for (size_t i = 0; i < runs->frame_count; i++)
        if ((splice->frames[i].flags & (FRAME_UNKNOWN | PHP_FRAME_DELEGATES)) == FRAME_UNKNOWN)
            return false;
    if (splice->end == WALK_BROKEN || (anchor && anchor != splice->frames[0].anchor) ||
        lacks_a_loop(splice))
        return false;
    return runs->are_whole ? runs->count == runs->loop_count : anchor != 0;
}

/* Otherwise only its ends are sure: a leaf that the sample shows, and the frames outside the gap,
 * whose runs are counted from the root. */
static void place_ends(struct splice *splice, const struct runs *runs)
{
    const struct unwound_stack *native = splice->native;
    uint64_t anchor = php_running_anchor(splice);
    bool is_sure = !lacks_a_loop(splice);
    size_t first = is_sure && splice->count > 1 && (splice->frames[1].flags & FRAME_UNKNOWN) &&
                   anchor && splice->frames[0].anchor == anchor;
    size_t loop = native->depth, innermost = innermost_loop(splice);
    if (first)
        splice->places[0] = (uint32_t)innermost;
    for (size_t i = splice->count; i-- > first;) {
        struct script_frame *frame = &splice->frames[i];
        if (runs->are_whole && i < runs->frame_count && (frame->flags & FRAME_ENDS_RUN)) {
            is_sure &= loop > innermost;
            while (is_sure && !splice_is_loop(splice, --loop))
                continue;
        }
        is_sure &= !(frame->flags & FRAME_UNKNOWN);
        splice->places[i] = is_sure ? (uint32_t)loop : PLACE_NOWHERE;
    }
}

/* The outermost native frame in [first, end) of the C function at `handler`, or `end`. */
static size_t find_handler(const struct unwound_stack *native, size_t first, size_t end,
                           uint64_t handler)
{
    for (size_t i = end; i-- > first;) {
        uint64_t offset = native->addresses[i] - handler;
        struct eh_frame_entry entry;
        if (offset < MAX_HANDLER_SIZE &&
            object_eh_frame_entry(native->frames[i].object, native->frames[i].address, &entry) &&
            native->frames[i].address - entry.start == offset)
            return i;
    }
    return end;
}

/* A built-in function that C code called, as array_map() calls md5(), goes just outside its own C
 * function. One that was read late is believed only if that C function is there. */
static void place_built_in_function(struct splice *splice, size_t index)
{
    struct script_frame *frame = &splice->frames[index];
    size_t end = splice->places[index];
    size_t first = index ? splice->places[index - 1] : splice->native->kernel_depth;
    bool is_doubtful = !splice->is_exact && index == 0;
    if (end == PLACE_NOWHERE || first == PLACE_NOWHERE)
        return;
    if (first < end && has_compiled_code(splice, end))
        splice->places[index]--;
    if (!is_doubtful && !(frame->flags & PHP_FRAME_CALLBACK))
        return;
    size_t found = find_handler(splice->native, first, end, frame->extra[PHP_EXTRA_HANDLER]);
    if (found < end && (frame->flags & PHP_FRAME_CALLBACK))
        splice->places[index] = (uint32_t)found + 1;
    else if (found == end && is_doubtful)
        frame->flags |= FRAME_HIDDEN;
}

void php_place(struct splice *splice)
{
    if (!splice->count)
        return;
    struct runs runs = count_runs(splice);
    if ((splice->is_exact && !lacks_a_loop(splice)) || fits_sample(splice, &runs)) {
        struct pairing pairing = find_pairing(splice, &runs);
        pair_runs(splice, &runs, &pairing);
    } else {
        place_ends(splice, &runs);
    }
    for (size_t i = 0; i < splice->count; i++)
        if ((splice->frames[i].flags & (PHP_FRAME_BUILT_IN | FRAME_HIDDEN)) == PHP_FRAME_BUILT_IN)
            place_built_in_function(splice, i);
    if (runs_compiled_code(splice)) {
        splice->frames[0].line = 0;
        splice->frames[0].offset = NO_OFFSET;
    }
}

/* Without a witness, functions at one depth look alike, and only a built-in function's own code
 * tells whose callee a native frame is. */
bool php_agrees(const struct splice *splice, bool has_witness)
{
    struct runs runs = count_runs(splice);
    if (!splice->count || !fits_sample(splice, &runs))
        return false;
    if (splice->frames[0].flags & PHP_FRAME_BUILT_IN)
        return !(splice->frames[0].flags & FRAME_HIDDEN);
    return has_witness ||
           innermost_loop(splice) == splice->native->kernel_depth + runs_compiled_code(splice);
}
