/* One call of rb_vm_exec runs the frames up to one that is marked as ending the run. No frame
 * points into the native stack, so runs and calls are paired in order. Their numbers can differ by
 * one at the leaf: a run's first frame is pushed before the call begins, and popped before it
 * returns. The registers of each call tell which frame it is running, and so check frames that were
 * read from outside. */
#include "place.h"

#include "../splice.h"
#include "frame.h"
#include "yjit.h"

#include <symtop/cfi.h>

/* Where the interpreter, as GCC builds it, keeps its state on x86-64. */
#define INTERPRETER_PC_REGISTER 14
#define INTERPRETER_FRAME_REGISTER 15

#define MAX_C_FUNCTION_BYTES 0x10000
#define MAX_CHECKED_CALLS 4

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

/* The native frames in which the C methods called by one run may lie. */
struct stretch {
    size_t inner; /* the innermost of them */
    size_t place; /* where the last script frame went */
    size_t outer; /* the frames from here outwards are taken */
};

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

/* The innermost frame of generated code, or `outer`. */
static size_t jit_frame_in(const struct splice *splice, struct stretch stretch)
{
    size_t index = stretch.inner;
    while (index < stretch.outer && !is_jit(splice, index))
        index++;
    return index;
}

/* What one call of rb_vm_exec is running. */
struct position {
    uint64_t frame; /* the control frame's address; 0 where unknown */
    uint64_t pc;    /* in its bytecode; 0 where unknown */
    bool is_jit;    /* the pc is then only near the running instruction */
};

static struct position position_of_call(const struct splice *splice, const struct loop_calls *calls,
                                        int call)
{
    struct stretch stretch = stretch_of_call(splice, calls, call);
    if (call >= calls->count || stretch.inner == stretch.outer)
        return (struct position){0};
    uint64_t registers[SAVED_REGISTER_COUNT];
    size_t jit = jit_frame_in(splice, stretch);
    splice_saved_registers(splice, MIN(jit, stretch.outer - 1), registers);
    if (jit == stretch.outer) {
        uint64_t next = registers[INTERPRETER_PC_REGISTER];
        return (struct position){registers[INTERPRETER_FRAME_REGISTER], next ? next - 8 : 0, false};
    }
    /* A caller's address lies within its call instruction. */
    uint64_t address = splice->native->addresses[jit] + (jit > splice->native->kernel_depth);
    uint64_t pc = splice->memory ? yjit_bytecode_near(splice->memory, address) : 0;
    return (struct position){registers[YJIT_FRAME_REGISTER], pc, true};
}

static bool holds(const struct script_frame *frame, uint64_t pc)
{
    return pc && !(frame->flags & FRAME_UNKNOWN) && pc - frame->code < frame->code_size;
}

/* The first frame of Ruby code from `index` outwards, or their count. */
static size_t next_in_ruby(const struct splice *splice, size_t index)
{
    while (index < splice->count && (splice->frames[index].flags & RUBY_FRAME_IS_NATIVE))
        index++;
    return index;
}

/* The frame of Ruby code that lies at an address, or their count. */
static size_t frame_at(const struct splice *splice, uint64_t address)
{
    size_t index = next_in_ruby(splice, 0);
    while (index < splice->count && splice->frames[index].extra[RUBY_EXTRA_FRAME] != address)
        index = next_in_ruby(splice, index + 1);
    return index;
}

static int count_runs(const struct splice *splice, size_t first, size_t end)
{
    int runs = 0;
    for (size_t i = first; i < end; i++)
        runs += !!(splice->frames[i].flags & FRAME_ENDS_RUN);
    return runs;
}

static bool are_whole(const struct splice *splice)
{
    return splice->native->cut == STACK_WHOLE && splice->end == WALK_WHOLE;
}

/* The call that runs the innermost frame, or less than 0 where runs at the leaf have no call. */
static int call_of_leaf(const struct splice *splice, const struct loop_calls *calls)
{
    if (are_whole(splice))
        return calls->count - count_runs(splice, 0, splice->count);
    /* The innermost call may be starting or ending, but the next one is not. Of frames that were
     * read from outside, the outermost are the likeliest to be the sample's. */
    int call = splice->is_exact ? calls->count > 1 : MAX(calls->count - 1, 0);
    size_t index = frame_at(splice, position_of_call(splice, calls, call).frame);
    if (index < splice->count)
        return call - count_runs(splice, 0, index);
    return splice->is_exact ? 0 : calls->count;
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

/* Places the frames from `first` up to `end`, of which the innermost is run by `call`. */
static void place_frames(struct splice *splice, const struct loop_calls *calls, size_t first,
                         size_t end, int call)
{
    call += count_runs(splice, first, end);
    /* From the root inwards. C methods can lie outside the outermost run. */
    struct stretch stretch = stretch_of_call(splice, calls, MAX(call, 0));
    for (size_t i = end; i-- > first;) {
        struct script_frame *frame = &splice->frames[i];
        if ((frame->flags & FRAME_ENDS_RUN) && --call >= 0)
            stretch = stretch_of_call(splice, calls, call);
        /* From outside, only the interpreter's exact pc vouches for the method that it called. */
        bool is_vouched_for =
            i > first && call > 0 && jit_frame_in(splice, stretch) >= stretch.outer;
        if (frame->flags & RUBY_FRAME_IS_NATIVE)
            place_c_method(splice, i, &stretch, splice->is_exact || is_vouched_for);
        else
            splice->places[i] = (uint32_t)stretch.place;
        /* Its caller is still setting up the call. */
        if (call < 0 && splice->is_exact)
            frame->flags |= FRAME_HIDDEN;
    }
}

/* A sample in rb_vm_exec itself is between runs. */
static int running_call(const struct splice *splice, const struct loop_calls *calls)
{
    return calls->count && calls->indexes[0] == splice->native->kernel_depth;
}

static bool stands_at(const struct script_frame *frame, struct position position)
{
    if (position.is_jit)
        return !position.pc || holds(frame, position.pc);
    return frame->code + frame->offset == position.pc;
}

/* For a chain read from outside whose innermost function is the sample's. Its callers may be of
 * another moment, so only those are placed that the sample's other calls agree with. Returns false
 * for any other chain. */
static bool place_witnessed(struct splice *splice, const struct loop_calls *calls)
{
    int running = running_call(splice, calls), agreed_call = running;
    size_t leaf = next_in_ruby(splice, 0), count = splice->count;
    struct position position = position_of_call(splice, calls, running);
    if (leaf == count || !holds(&splice->frames[leaf], position.pc))
        return false;
    size_t agreed = frame_at(splice, position.frame) == leaf ? leaf : count;
    for (int call = running + 1; call < MIN(calls->count, running + MAX_CHECKED_CALLS); call++) {
        position = position_of_call(splice, calls, call);
        size_t index = frame_at(splice, position.frame);
        if (index == count || index == leaf || !stands_at(&splice->frames[index], position)) {
            agreed = count;
        } else if (agreed > index || count_runs(splice, agreed, index) != call - agreed_call) {
            agreed = index;
            agreed_call = call;
        }
    }
    if (are_whole(splice) && count_runs(splice, agreed, count) != calls->count - agreed_call)
        agreed = count;
    if (agreed == leaf) {
        place_frames(splice, calls, 0, count, running);
        return true;
    }
    place_frames(splice, calls, 0, leaf, running);
    splice->places[leaf] = calls->indexes[running];
    for (size_t i = leaf + 1; i < agreed; i++)
        splice->places[i] = PLACE_NOWHERE;
    place_frames(splice, calls, agreed, count, agreed_call);
    return true;
}

void ruby_place(struct splice *splice)
{
    struct loop_calls calls;
    find_loop_calls(splice, &calls, MAX_SCRIPT_FRAMES);
    if (splice->is_exact || !place_witnessed(splice, &calls))
        place_frames(splice, &calls, 0, splice->count, call_of_leaf(splice, &calls));

    /* YJIT's code saves its position only before it calls a method. */
    struct stretch innermost = stretch_of_call(splice, &calls, 0);
    size_t jit = jit_frame_in(splice, innermost);
    if (!splice->count || jit == innermost.outer)
        return;
    size_t leaf = splice->is_exact ? 0 : next_in_ruby(splice, 0);
    /* It also makes a frame the top one before it fills it in. */
    if (splice->is_exact && jit == splice->native->kernel_depth && splice->count > 1 &&
        frame_at(splice, position_of_call(splice, &calls, 0).frame) == 1)
        splice->frames[leaf++].flags |= FRAME_HIDDEN;
    if (leaf < splice->count)
        splice->frames[leaf].offset = NO_OFFSET;
}

size_t ruby_witnesses(const struct splice *splice, unsigned round, uint64_t *addresses,
                      size_t capacity)
{
    struct loop_calls calls;
    find_loop_calls(splice, &calls, 2);
    if (round || !capacity || !calls.count)
        return 0;
    addresses[0] = position_of_call(splice, &calls, running_call(splice, &calls)).pc;
    return 1;
}
