#include <symtop/batch.h>

#include <string.h>

const char *wait_reason_name(enum wait_reason reason)
{
    static const char *const names[WAIT_REASON_COUNT] = {
        [WAIT_UNSTATED] = "",         [WAIT_OTHER] = "[other]",
        [WAIT_LOCK] = "[lock]",       [WAIT_CONDITION] = "[condition]",
        [WAIT_SLEEP] = "[sleep]",     [WAIT_POLL] = "[poll]",
        [WAIT_NETWORK] = "[network]", [WAIT_PIPE] = "[pipe]",
        [WAIT_DISK] = "[disk]",       [WAIT_CHILD] = "[child]"};
    return names[reason];
}

static void use_objects(struct batch *batch, const struct frame *frames, size_t count)
{
    const struct object *previous = NULL;
    for (size_t i = 0; i < count; i++) {
        struct object *object = frames[i].object;
        if (object == previous)
            continue;
        previous = object;
        if (object && !map_get(&batch->used, (uintptr_t)object)) {
            object_use(object);
            map_put_pointer(&batch->used, (uintptr_t)object, object);
        }
    }
}

void batch_use_frames(struct batch *batch, size_t first_frame)
{
    if (first_frame < batch->frames.count)
        use_objects(batch, batch->frames.items + first_frame, batch->frames.count - first_frame);
}

void batch_add_sample(struct batch *batch, const struct batch_sample *sample,
                      const struct frame *frames, size_t depth)
{
    struct batch_sample placed = *sample;
    placed.first_frame = (uint32_t)batch->frames.count;
    placed.depth = (uint32_t)depth;
    vec_push(&batch->samples, placed);
    vec_reserve(&batch->frames, batch->frames.count + depth);
    if (depth)
        memcpy(batch->frames.items + batch->frames.count, frames, depth * sizeof *frames);
    batch->frames.count += depth;
    use_objects(batch, frames, depth); /* reading the copy would wait for its stores */
}

void batch_append(struct batch *batch, const struct batch *more)
{
    vec_each (update, &more->threads)
        vec_push(&batch->threads, *update);
    vec_each (update, &more->processes)
        vec_push(&batch->processes, *update);
    vec_each (sample, &more->samples)
        batch_add_sample(batch, sample, more->frames.items + sample->first_frame, sample->depth);
    vec_each (loss, &more->losses)
        vec_push(&batch->losses, *loss);
}

bool batch_is_empty(const struct batch *batch)
{
    return !batch->threads.count && !batch->processes.count && !batch->samples.count &&
           !batch->losses.count;
}

void batch_clear(struct batch *batch)
{
    map_each (slot, &batch->used)
        object_unuse((struct object *)(uintptr_t)slot->value);
    map_clear(&batch->used);
    batch->processes.count = 0;
    batch->threads.count = batch->samples.count = batch->frames.count = batch->losses.count = 0;
}

void batch_free(struct batch *batch)
{
    batch_clear(batch);
    map_free(&batch->used);
    vec_free(&batch->threads);
    vec_free(&batch->processes);
    vec_free(&batch->samples);
    vec_free(&batch->frames);
    vec_free(&batch->losses);
}
