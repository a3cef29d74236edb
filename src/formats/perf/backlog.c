#include "backlog.h"

#include <symtop/clock.h>

#define MAX_BYTES ((size_t)64 << 20)
#define MAX_PAUSES 65536

static size_t size_of(const struct batch *batch)
{
    return batch->frames.count * sizeof *batch->frames.items +
           batch->samples.count * sizeof *batch->samples.items +
           batch->threads.count * sizeof *batch->threads.items +
           batch->processes.count * sizeof *batch->processes.items +
           batch->losses.count * sizeof *batch->losses.items;
}

static void remove_thread(struct backlog *backlog, size_t index)
{
    struct thread_update *threads = backlog->threads.items;
    uint32_t serial = threads[index].thread;
    threads[index] = threads[--backlog->threads.count];
    map_put(&backlog->thread_places, threads[index].thread, index + 1);
    map_remove(&backlog->thread_places, serial);
}

static void keep_latest(struct backlog *backlog, const struct thread_update *update)
{
    size_t place = map_get(&backlog->thread_places, update->thread);
    if (!place) {
        vec_push(&backlog->threads, *update);
        place = backlog->threads.count;
        map_put(&backlog->thread_places, update->thread, place);
    }
    backlog->threads.items[place - 1] = *update;
    /* All its samples were dropped. */
    if (update->ended != TIME_NEVER && update->born > backlog->full_since)
        remove_thread(backlog, place - 1);
}

static void add_loss(struct backlog *backlog, uint64_t time, uint64_t count)
{
    backlog->loss.time = MAX(backlog->loss.time, time);
    backlog->loss.count += count;
}

uint64_t backlog_add(struct backlog *backlog, const struct batch *batch)
{
    if (size_of(&backlog->batch) < MAX_BYTES) {
        batch_append(&backlog->batch, batch);
        return 0;
    }
    if (!backlog->full_since)
        backlog->full_since = clock_now();
    vec_each (update, &batch->threads)
        keep_latest(backlog, update);
    vec_each (loss, &batch->losses)
        add_loss(backlog, loss->time, loss->count);
    uint64_t before = backlog->loss.count;
    vec_each (sample, &batch->samples)
        add_loss(backlog, sample->time, sample->count);
    return backlog->loss.count - before;
}

void backlog_add_pause(struct backlog *backlog, struct pause_note pause)
{
    /* Past the limit, each event keeps only its latest change. */
    for (size_t i = MAX_PAUSES; i < backlog->pauses.count; i++)
        if (backlog->pauses.items[i].event == pause.event) {
            backlog->pauses.items[i] = pause;
            return;
        }
    vec_push(&backlog->pauses, pause);
}

void backlog_finish(struct backlog *backlog)
{
    vec_each (update, &backlog->threads)
        vec_push(&backlog->batch.threads, *update);
    if (backlog->loss.count)
        vec_push(&backlog->batch.losses, backlog->loss);
}

void backlog_clear(struct backlog *backlog)
{
    /* The memory that a stall took is given back. */
    if (backlog->full_since) {
        backlog_free(backlog);
        *backlog = (struct backlog){0};
    }
    batch_clear(&backlog->batch);
    backlog->pauses.count = 0;
}

void backlog_free(struct backlog *backlog)
{
    batch_free(&backlog->batch);
    vec_free(&backlog->pauses);
    vec_free(&backlog->threads);
    map_free(&backlog->thread_places);
}
