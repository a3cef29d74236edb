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
    map_free(&serials->ended_before);
    serials->ended_before = serials->ended;
    serials->ended = (struct map){0};
}

/* Where its birth is unknown, only the name tells a thread from a later one of its id. */
static uint64_t identity_of(const struct thread_update *update, uint64_t host)
{
    uint64_t words[] = {host, (uint32_t)update->pid, (uint32_t)update->tid,
                        update->born ? update->born
                                     : hash_bytes(update->name, strlen(update->name))};
    return hash_bytes(words, sizeof words);
}

/* A thread's last samples can fall into the dump after the one that tells of its end. */
static uint64_t known_serials(const struct thread_serials *serials,
                              const struct thread_update *update, uint64_t host)
{
    uint64_t identity = identity_of(update, host), known = map_get(&serials->living, identity);
    return known ? known : map_get(&serials->ended_before, identity ^ update->ended);
}

void thread_serials_update(struct thread_serials *serials, uint64_t host,
                           struct thread_update *updates, size_t count)
{
    /* First, since a new thread may belong to a process that goes on. */
    for (const struct thread_update *update = updates; update < updates + count; update++) {
        uint64_t known = known_serials(serials, update, host);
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
        uint64_t identity = identity_of(update, host);
        uint64_t both = (uint64_t)update->thread << 32 | update->process;
        if (!update->thread)
            continue;
        if (update->ended == TIME_NEVER) {
            map_put(&serials->living, identity, both);
        } else {
            map_remove(&serials->living, identity);
            map_put(&serials->ended, identity ^ update->ended, both);
        }
    }
}

void thread_serials_free(struct thread_serials *serials)
{
    map_free(&serials->threads.continued);
    map_free(&serials->processes.continued);
    map_free(&serials->living);
    map_free(&serials->ended);
    map_free(&serials->ended_before);
}
