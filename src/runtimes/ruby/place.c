/* One call of rb_vm_exec runs the frames up to one that is marked as ending the run. No frame
 * points into the native stack, so runs and calls are paired in order. Their numbers can differ by
 * one at the leaf: a run's first frame is pushed before the call begins, and popped before it
 * returns. */
#include "place.h"

#include "../splice.h"
#include "walk.h"

#include <symtop/cfi.h>

#include <string.h>

/* Where the interpreter, as GCC builds it, and YJIT's code keep their state on x86-64. */
#define INTERPRETER_PC_REGISTER 14
#define INTERPRETER_FRAME_REGISTER 15
#define YJIT_FRAME_REGISTER 13

#define MAX_C_FUNCTION_BYTES 0x10000

/* The native frames of rb_vm_exec, leaf first. */
struct loop_calls {
    uint32_t indexes[MAX_SCRIPT_FRAMES];
    int count;
};

static void find_loop_calls(const struct splice *splice, struct loop_calls *calls, int limit)
{
    calls->count = 0;
    const struct unwound_stack *native = splice->native;
    for (size_t i = native->kernel_depth; i < native->depth && calls->count < limit; i++)
        if (splice_is_loop(splice, i))
            calls->indexes[calls->count++] = (uint32_t)i;
}

static bool is_jit(const struct splice *splice, size_t index)
{
    return object_kind(splice->native->frames[index].object) == OBJECT_JIT;
}

/* The innermost frame of generated code inside the native frame `outer`, or `outer`. */
static size_t jit_frame_inside(const struct splice *splice, size_t outer)
{
    size_t index = splice->native->kernel_depth;
    while (index < outer && !is_jit(splice, index))
        index++;
    return index;
}

/* Which run a call of rb_vm_exec is in the middle of, by its callee's registers; or -1. */
static int run_of_call(const struct splice *splice, size_t index)
{
    uint64_t registers[SAVED_REGISTER_COUNT];
    splice_saved_registers(splice, index - 1, registers);
    uint64_t address =
        registers[is_jit(splice, index - 1) ? YJIT_FRAME_REGISTER : INTERPRETER_FRAME_REGISTER];
    int run = 0;
    for (size_t i = 0; i < splice->count; i++) {
        const struct script_frame *frame = &splice->frames[i];
        if (frame->extra[RUBY_EXTRA_FRAME] == address && !(frame->flags & RUBY_FRAME_IS_NATIVE))
            return run;
        run += !!(frame->flags & FRAME_ENDS_RUN);
    }
    return -1;
}

/* The number of calls at the leaf that have no run, or less than 0 for runs that have no call. */
static int surplus_calls(const struct splice *splice, const struct loop_calls *calls)
{
    int runs = 0;
    for (size_t i = 0; i < splice->count; i++)
        runs += !!(splice->frames[i].flags & FRAME_ENDS_RUN);
    if (splice->native->cut == STACK_WHOLE && splice->end == WALK_WHOLE)
        return calls->count - runs;
    /* The innermost call may be starting or ending, but the next one is not. */
    int run = splice->sample && calls->count > 1 ? run_of_call(splice, calls->indexes[1]) : -1;
    return run < 0 ? 0 : 1 - run;
}

/* The outermost native frame of a C function, among those from `inner` up to `outer`; or `outer`.
 */
static size_t frame_of_function(const struct splice *splice, uint64_t function, size_t inner,
                                size_t outer)
{
    const struct unwound_stack *native = splice->native;
    for (size_t i = outer; function && i-- > inner;) {
        uint64_t offset = native->addresses[i] - function;
        const struct frame *frame = &native->frames[i];
        struct eh_frame_entry entry;
        if (offset < MAX_C_FUNCTION_BYTES && object_kind(frame->object) == OBJECT_ELF &&
            object_eh_frame_entry(frame->object, frame->address, &entry) &&
            entry.start == frame->address - offset)
            return i;
    }
    return outer;
}

/* The native frames in which the C methods called by one run may lie. */
struct stretch {
    size_t inner; /* the innermost of them */
    size_t place; /* where the last script frame went */
    size_t outer; /* the frames from here outwards are taken */
};

/* A C method is the caller of its function. That frame is absent after a tail call, and just before
 * and after the function runs; the method then goes inside the next frame of the interpreter's. */
static void place_c_method(struct splice *splice, size_t index, struct stretch *stretch,
                           bool is_certain)
{
    struct script_frame *frame = &splice->frames[index];
    size_t found = frame_of_function(splice, frame->extra[RUBY_EXTRA_C_FUNCTION], stretch->inner,
                                     stretch->outer);
    if (found < stretch->outer) {
        stretch->place = found + 1;
        stretch->outer = found;
    } else if (!is_certain) {
        frame->flags |= FRAME_HIDDEN;
    } else if (stretch->outer < stretch->place) {
        for (size_t i = stretch->outer; i-- > stretch->inner && stretch->outer < stretch->place;)
            if (splice->native->frames[i].object == splice->interpreter->object)
                stretch->place = stretch->outer = i;
    }
    splice->places[index] = (uint32_t)stretch->place;
}

static struct stretch stretch_of_call(const struct splice *splice, const struct loop_calls *calls,
                                      int call)
{
    const struct unwound_stack *native = splice->native;
    if (call > calls->count)
        return (struct stretch){native->depth, native->depth, native->depth};
    size_t outer = call < calls->count ? calls->indexes[call] : native->depth;
    size_t inner = call > 0 ? calls->indexes[call - 1] + 1 : native->kernel_depth;
    return (struct stretch){inner, outer, outer};
}

void ruby_place(struct splice *splice)
{
    struct loop_calls calls;
    find_loop_calls(splice, &calls, MAX_SCRIPT_FRAMES);
    int call = surplus_calls(splice, &calls);
    for (size_t i = 0; i < splice->count; i++)
        call += !!(splice->frames[i].flags & FRAME_ENDS_RUN);
    /* From the root inwards. C methods can lie outside the outermost run. */
    struct stretch stretch = stretch_of_call(splice, &calls, MAX(call, 0));
    for (size_t i = splice->count; i-- > 0;) {
        struct script_frame *frame = &splice->frames[i];
        if ((frame->flags & FRAME_ENDS_RUN) && --call >= 0)
            stretch = stretch_of_call(splice, &calls, call);
        if (frame->flags & RUBY_FRAME_IS_NATIVE)
            place_c_method(splice, i, &stretch, splice->is_exact || call > 0);
        else
            splice->places[i] = (uint32_t)stretch.place;
        /* Its caller is still setting up the call. */
        if (call < 0 && splice->is_exact)
            frame->flags |= FRAME_HIDDEN;
    }
    /* YJIT's code saves its position only before it calls a method. */
    size_t innermost = calls.count ? calls.indexes[0] : splice->native->depth;
    if (splice->count && jit_frame_inside(splice, innermost) < innermost)
        splice->frames[0].offset = NO_OFFSET;
}

size_t ruby_witnesses(const struct splice *splice, unsigned round, uint64_t *addresses,
                      size_t capacity)
{
    struct loop_calls calls;
    find_loop_calls(splice, &calls, 1);
    if (round || !capacity || !calls.count || calls.indexes[0] == splice->native->kernel_depth)
        return 0;
    size_t call = calls.indexes[0];
    if (jit_frame_inside(splice, call) < call)
        return 0;
    uint64_t registers[SAVED_REGISTER_COUNT];
    splice_saved_registers(splice, call - 1, registers);
    addresses[0] = registers[INTERPRETER_PC_REGISTER] - sizeof(uint64_t);
    return 1;
}

/* YJIT's code has one native frame however many methods it runs. It pushes three registers on
 * entry, and a few more around some calls. */
bool ruby_jit_rule(void *interpreter, uint64_t address, struct jit_rule *rule)
{
    (void)interpreter, (void)address;
    *rule = (struct jit_rule){.cfa_offset = 32, .max_pushed = 128};
    return true;
}
