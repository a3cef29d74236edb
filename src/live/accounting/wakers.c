#include "wakers.h"

#include <symtop/clock.h>
#include <symtop/resolve.h>

#include <string.h>

#define MAX_NAMES 4096
/* An even address for whole stacks, and an odd one for cut ones. */
#define NAME_SIZE 2

struct wakers {
    struct unwinder *unwinder;
    struct runtime_reader *scripts;
    bool leaf_only;
    struct object *names; /* used */
    struct map addresses; /* by the hash of a name */
    struct batch pending; /* waits whose wakers await their script frames, by the waker's time */
    struct batch spliced;
};

struct wakers *wakers_new(struct object_store *store, struct runtimes *runtimes,
                          struct unwinder *unwinder, bool leaf_only)
{
    struct wakers *wakers = mem_zalloc(1, sizeof *wakers);
    *wakers = (struct wakers){.unwinder = unwinder,
                              .scripts = runtime_reader_new(runtimes),
                              .leaf_only = leaf_only,
                              .names = object_store_new_named(store, OBJECT_ELF, WAKER_OBJECT)};
    return wakers;
}

void wakers_free(struct wakers *wakers)
{
    batch_free(&wakers->pending);
    batch_free(&wakers->spliced);
    runtime_reader_free(wakers->scripts);
    object_unuse(wakers->names);
    map_free(&wakers->addresses);
    free(wakers);
}

static struct frame name_frame(struct wakers *wakers, const char *name, bool is_cut)
{
    if (!*name || (wakers->addresses.count >= MAX_NAMES &&
                   !map_get(&wakers->addresses, hash_bytes(name, strlen(name)))))
        name = "[unknown]";
    uint64_t hash = hash_bytes(name, strlen(name)), address = map_get(&wakers->addresses, hash);
    if (!address) {
        address = (wakers->addresses.count + 1) * NAME_SIZE;
        map_put(&wakers->addresses, hash, address);
        object_add_symbol(wakers->names, address, NAME_SIZE, name);
    }
    return (struct frame){wakers->names, address + is_cut};
}

static void join(struct wakers *wakers, struct batch_sample wait, struct unwound_stack waiting,
                 const char *name, struct unwound_stack waking, struct batch *credits)
{
    wait.first_frame = (uint32_t)credits->frames.count;
    for (size_t i = 0; i < waking.depth; i++)
        if (object_kind(waking.frames[i].object) != OBJECT_KERNEL)
            vec_push(&credits->frames, waking.frames[i]);
    if (wakers->leaf_only)
        credits->frames.count = MIN(credits->frames.count, wait.first_frame + 1UL);
    vec_push(&credits->frames, name_frame(wakers, name, waking.cut && !wakers->leaf_only));
    for (size_t i = 0; i < waiting.depth; i++)
        vec_push(&credits->frames, waiting.frames[i]);
    wait.depth = (uint32_t)credits->frames.count - wait.first_frame;
    batch_use_frames(credits, wait.first_frame);
    vec_push(&credits->samples, wait);
}

void wakers_add(struct wakers *wakers, const struct wakeup *wakeup, struct batch_sample wait,
                struct unwound_stack waiting, struct batch *credits)
{
    const struct wakeup_note *note = &wakeup->note;
    if (!note->weight || (note->has_stack && !wakeup->stack))
        return;
    wait.event = WAKEUP_EVENT;
    wait.time = wakeup->stack ? wakeup->stack->time : wakeup->time;
    wait.weight = (uint64_t)((double)wait.weight * note->weight / WAKER_WEIGHT_UNIT);
    struct unwound_stack waking = {0};
    if (wakeup->stack) {
        const struct thread *thread = wakeup->waker;
        runtime_reader_prepare(wakers->scripts, wakers->unwinder, thread, wait.time);
        waking = unwind_sample(wakers->unwinder, wakeup->stack, thread_space_at(thread, wait.time));
        struct runtime_sample sample = {
            .thread = thread, .record = wakeup->stack, .fields = thread_sample(thread, wait.time)};
        if (!wakers->leaf_only && !runtime_reader_splice(wakers->scripts, &sample, &waking)) {
            batch_add_sample(&wakers->pending, &wait, waiting.frames, waiting.depth);
            return;
        }
    }
    join(wakers, wait, waiting, note->in_interrupt ? "[interrupt]" : note->name, waking, credits);
}

static struct unwound_stack stack_in(const struct batch *batch, const struct batch_sample *sample)
{
    return (struct unwound_stack){.frames = batch->frames.items + sample->first_frame,
                                  .depth = sample->depth,
                                  .cut = sample->cut};
}

void wakers_collect(struct wakers *wakers, bool all, struct batch *credits)
{
    runtime_reader_collect(wakers->scripts, all, &wakers->spliced);
    if (!wakers->spliced.samples.count)
        return;
    struct map by_time = {0};
    vec_each (waker, &wakers->spliced.samples)
        map_put_pointer(&by_time, waker->time, waker);
    struct batch left = {0};
    vec_each (wait, &wakers->pending.samples) {
        const struct batch_sample *waker = map_get_pointer(&by_time, wait->time);
        struct unwound_stack waiting = stack_in(&wakers->pending, wait);
        if (waker)
            join(wakers, *wait, waiting, waker->thread_name, stack_in(&wakers->spliced, waker),
                 credits);
        else
            batch_add_sample(&left, wait, waiting.frames, waiting.depth);
    }
    batch_free(&wakers->pending);
    wakers->pending = left;
    batch_clear(&wakers->spliced);
    map_free(&by_time);
}
