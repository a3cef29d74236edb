#include "stack_frames.h"

#include <symtop/clock.h>

#define MAX_IDLE_NS (20 * NS_PER_S)

/* Not the image's: processes that share one compile different code. */
struct stack_process {
    struct image *image;
    void *state;
    uint64_t sampled_at;
};

/* What the runtime said of one native frame. */
struct named_frame {
    size_t index, first, count; /* in the stack, and in `functions` */
    uint64_t address;
    bool keeps_native, is_unnamed;
};

struct stack_frames {
    struct unwinder *unwinder;
    struct process_memory *memory;
    struct map processes; /* by serial */

    /* Of the sample in hand. */
    struct stack_process *process;
    struct stack_step step;
    struct batch *held;
    VEC(struct named_frame) named;
};

static enum owned_result take_step(void *context, struct owned_frame *frame)
{
    struct stack_frames *frames = context;
    struct stack_step *step = &frames->step;
    while (frames->named.count &&
           frames->named.items[frames->named.count - 1].index >= frame->index)
        frames->named.count--;
    struct named_frame named = {.index = frame->index,
                                .first = frames->held->frames.count,
                                .address = frame->pc - !frame->is_exact};
    step->frame = frame;
    step->functions.count = 0;
    step->keeps_native = step->is_unnamed = false;
    enum owned_result result =
        frames->process->image->runtime->stack->step(frames->process->state, step);
    vec_each (function, &step->functions)
        vec_push(&frames->held->frames, *function);
    batch_use_frames(frames->held, named.first);
    named.count = step->functions.count;
    named.keeps_native = step->keeps_native || !named.count;
    named.is_unnamed = step->is_unnamed;
    vec_push(&frames->named, named);
    return result;
}

struct stack_frames *stack_frames_new(struct object_store *store)
{
    struct stack_frames *frames = mem_zalloc(1, sizeof *frames);
    frames->unwinder = unwinder_new(store, UNWIND_AUTO);
    unwinder_set_owner(frames->unwinder, take_step, frames);
    frames->memory = process_memory_new();
    frames->step.store = store;
    return frames;
}

static void forget_process(struct stack_frames *frames, uint64_t serial)
{
    struct stack_process *process = map_get_pointer(&frames->processes, serial);
    map_remove(&frames->processes, serial);
    process->image->runtime->stack->process_free(process->state);
    image_unref(process->image);
    free(process);
}

void stack_frames_expire(struct stack_frames *frames, uint64_t now)
{
    VEC(uint64_t) idle = {0};
    map_each (slot, &frames->processes)
        if (((struct stack_process *)(uintptr_t)slot->value)->sampled_at + MAX_IDLE_NS < now)
            vec_push(&idle, slot->key);
    vec_each (serial, &idle)
        forget_process(frames, *serial);
    vec_free(&idle);
}

void stack_frames_free(struct stack_frames *frames)
{
    if (!frames)
        return;
    stack_frames_expire(frames, TIME_NEVER);
    map_free(&frames->processes);
    unwinder_free(frames->unwinder);
    process_memory_free(frames->memory);
    vec_free(&frames->step.functions);
    vec_free(&frames->named);
    free(frames);
}

void stack_frames_abandon(struct stack_frames *frames)
{
    process_memory_abandon(frames->memory);
}

static struct stack_process *process_of(struct stack_frames *frames,
                                        const struct stack_sample *sample)
{
    struct stack_process *process = map_get_pointer(&frames->processes, sample->process);
    if (process && process->image == sample->image)
        return process;
    if (process)
        forget_process(frames, sample->process);
    process = mem_zalloc(1, sizeof *process);
    process->image = image_ref(sample->image);
    process->state = sample->image->runtime->stack->process_new(&sample->image->interpreter);
    map_put_pointer(&frames->processes, sample->process, process);
    return process;
}

static void merge(const struct stack_frames *frames, const struct unwound_stack *native,
                  struct spliced_stack *stack)
{
    const struct frame *functions = frames->held->frames.items;
    size_t next = 0;
    vec_reserve(&stack->frames, native->depth + frames->held->frames.count);
    for (size_t i = 0; i < native->depth; i++) {
        const struct named_frame *named =
            next < frames->named.count && frames->named.items[next].index == i
                ? &frames->named.items[next++]
                : NULL;
        /* Of a walk that was given up. */
        if (named && named->address != native->addresses[i])
            named = NULL;
        if (!named || named->keeps_native)
            vec_push(&stack->frames, native->frames[i]);
        for (size_t j = 0; named && j < named->count; j++)
            vec_push(&stack->frames, functions[named->first + j]);
        stack->has_names |= named && named->count;
        stack->lacks_names |= named && named->is_unnamed;
    }
}

enum stack_cut stack_frames_unwind(struct stack_frames *frames, const struct stack_sample *sample,
                                   struct batch *held, struct spliced_stack *stack)
{
    struct stack_step *step = &frames->step;
    /* A round's samples share their reads. */
    if (step->pid != sample->pid || step->read_at <= sample->time) {
        step->read_at = clock_now();
        step->pid = sample->pid;
        step->memory = process_memory_open(frames->memory, sample->pid, sample->tid);
    }
    step->time = sample->time;
    frames->process = process_of(frames, sample);
    frames->process->sampled_at = step->read_at;
    frames->held = held;
    frames->named.count = 0;

    /* A precise address is a little earlier than the registers, and a runtime's frame can be named
     * only together with those. */
    struct record record = sample->record ? *sample->record : (struct record){0};
    if ((record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
        record.sample.ip = 0;
    struct unwound_stack native =
        sample->record
            ? unwind_sample(frames->unwinder, &record, sample->space)
            : unwind_snapshot(frames->unwinder, sample->snapshot, sample->space, sample->time);
    merge(frames, &native, stack);
    stack->root = native.stack_pointers[native.depth - 1];
    enum stack_cut cut = stack->frames.count > MAX_STACK_DEPTH ? CUT_TOO_DEEP : native.cut;
    stack->frames.count = MIN(stack->frames.count, MAX_STACK_DEPTH);
    size_t first = held->frames.count;
    vec_each (frame, &stack->frames)
        vec_push(&held->frames, *frame);
    batch_use_frames(held, first);
    return cut;
}
