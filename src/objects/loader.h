/* Runs slow jobs away from the rounds and the screen. Each queue has a thread, started by its first
 * job, so that a slow kind of job never holds up a quick one. */
#ifndef OBJECTS_LOADER_H
#define OBJECTS_LOADER_H

#include <symtop/objects.h>

struct loader;

enum load_queue {
    QUEUE_SYMBOLS,
    QUEUE_KERNEL,
    QUEUE_LINES,
    QUEUE_NETWORK,
    QUEUE_COUNT,
};

struct loader *loader_new(struct object_store *store);
/* Drops the jobs that have not begun, and waits a little for the others. Returns false, and frees
 * nothing, if one is still running: the store must then stay too. */
bool loader_free(struct loader *loader);

/* The job uses the object until it has run. */
void loader_submit(struct loader *loader, enum load_queue queue, void (*run)(struct object *object),
                   struct object *object);
size_t loader_backlog(struct loader *loader, enum load_queue queue);
/* Waits for all jobs, including those that they submit. Returns false if loader_stop() cut the
 * wait short. */
bool loader_wait(struct loader *loader);
/* Jobs that have not begun are dropped from now on. */
void loader_stop(struct loader *loader);
/* Long jobs check this, and give up. */
bool loader_is_stopping(const struct loader *loader);
struct object_store *loader_store(const struct loader *loader);

#endif
