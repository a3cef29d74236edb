#include "chain.h"

#include <string.h>

struct outside_walk {
    struct walk walk; /* first, so that the services can find the rest */
    struct remote *memory;
    struct chain *chain;
};

static struct outside_walk *outside(struct walk *walk)
{
    return (struct outside_walk *)walk;
}

bool walk_read(struct walk *walk, void *into, uint64_t address, uint32_t size)
{
    return remote_read(outside(walk)->memory, into, address, size);
}

uint64_t walk_hash(struct walk *walk, uint64_t seed, uint64_t address, uint32_t size)
{
    uint64_t words[MAX_HASHED_BYTES / 8] = {0};
    size = MIN(size, MAX_HASHED_BYTES);
    if (size && !walk_read(walk, words, address, size))
        return 0;
    uint64_t hash = walk_mix(seed, size);
    for (uint32_t i = 0; i * 8 < size; i++)
        hash = walk_mix(hash, words[i]);
    return hash | 1;
}

bool walk_add(struct walk *walk)
{
    struct chain *chain = outside(walk)->chain;
    if (chain->frames.count == MAX_SCRIPT_FRAMES) {
        walk->end = WALK_TOO_DEEP;
        return false;
    }
    vec_push(&chain->frames, walk->frame);
    walk->frame = (struct script_frame){0};
    return true;
}

uint64_t *walk_hint(struct walk *walk, uint64_t key)
{
    return &outside(walk)->chain->hints[key % COUNT_OF(outside(walk)->chain->hints)];
}

bool walk_is_new(struct walk *walk, uint64_t identity)
{
    (void)walk, (void)identity;
    return false;
}

void walk_capture(struct walk *walk, uint64_t address, uint32_t size)
{
    (void)walk, (void)address, (void)size;
}

void chain_read(struct chain *chain, const struct runtime *runtime,
                const struct interpreter *interpreter, const struct runtime_thread *thread)
{
    struct outside_walk state = {.walk = {.thread_pointer = thread->thread_pointer,
                                          .process = (uint32_t)thread->pid,
                                          .is_main_thread = thread->pid == thread->tid,
                                          .is_late = true},
                                 .memory = thread->memory,
                                 .chain = chain};
    memcpy(state.walk.layout, interpreter->layout, sizeof state.walk.layout);
    chain->frames.count = 0;
    chain->process = state.walk.process;
    bool goes_on = runtime->walk_start(&state.walk);
    for (size_t steps = 0; goes_on && steps < MAX_WALK_STEPS; steps++)
        goes_on = runtime->walk_step(&state.walk);
    chain->end = goes_on ? WALK_TOO_DEEP : (enum walk_end)state.walk.end;
}

size_t chain_find_function(const struct chain *chain, const struct script_frame *frame)
{
    size_t index = 0;
    while (index < chain->frames.count &&
           !frames_share_function(&chain->frames.items[index], frame))
        index++;
    return index;
}

bool chain_describe(const struct chain *chain, const struct script_frame *frame,
                    const struct runtime *runtime, const struct interpreter *interpreter,
                    struct remote *memory, struct function_description *description)
{
    struct outside_walk state = {.walk.process = chain->process, .memory = memory};
    memcpy(state.walk.layout, interpreter->layout, sizeof state.walk.layout);
    return runtime->describe(interpreter, &state.walk, frame, description);
}

bool chain_with_walk(const struct interpreter *interpreter, struct remote *memory,
                     bool (*use)(struct walk *walk, void *context), void *context)
{
    struct outside_walk state = {.memory = memory};
    memcpy(state.walk.layout, interpreter->layout, sizeof state.walk.layout);
    return use(&state.walk, context);
}
