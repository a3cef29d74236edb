#include "thread_serials.h"

#include <symtop/clock.h>

#include <string.h>

static void restart(struct serial_series *series)
{
    series->base = series->last;
    map_clear(&series->continued);
}

void thread_serials_next_part(struct thread_serials *serials)
{
    restart(&serials->threads);
    restart(&serials->processes);
}

/* Where its birth is unknown, only the name tells a thread from a later one of its id. */
static uint64_t identity_of(const struct thread_update *update, uint64_t host)
{
    uint64_t words[] = {host, (uint32_t)update->pid, (uint32_t)update->tid,
                        update->born ? update->born
                                     : hash_bytes(update->name, strlen(update->name))};
    return hash_bytes(words, sizeof words);
}

void thread_serials_update(struct thread_serials *serials, uint64_t host,
                           struct thread_update *updates, size_t count)
{
    /* First, since a new thread may belong to a process that goes on. */
    for (const struct thread_update *update = updates; update < updates + count; update++) {
        uint64_t known = map_get(&serials->living, identity_of(update, host));
        uint32_t thread = (uint32_t)(known >> 32), process = (uint32_t)known;
        if (!thread || thread > serials->threads.base)
            continue;
        map_put(&serials->threads.continued, update->thread, thread);
        if (process && update->process)
            map_put(&serials->processes.continued, update->process, process);
    }
    for (struct thread_update *update = updates; update < updates + count; update++) {
        update->thread = serial_series_find(&serials->threads, update->thread);
        update->process = serial_series_find(&serials->processes, update->process);
        update->parent_process = serial_series_find(&serials->processes, update->parent_process);
        if (update->ended == TIME_NEVER && update->thread)
            map_put(&serials->living, identity_of(update, host),
                    (uint64_t)update->thread << 32 | update->process);
        else
            map_remove(&serials->living, identity_of(update, host));
    }
}

void thread_serials_free(struct thread_serials *serials)
{
    map_free(&serials->threads.continued);
    map_free(&serials->processes.continued);
    map_free(&serials->living);
}
