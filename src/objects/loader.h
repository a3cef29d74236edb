/* Runs slow jobs away from the rounds and the screen. Each lane has a thread, started by its first
 * job, so that a slow kind of job never holds up a quick one. */
#ifndef OBJECTS_LOADER_H
#define OBJECTS_LOADER_H

#include <stdbool.h>

struct object;
struct loader;

enum lane {
    LANE_SYMBOLS,
    LANE_KERNEL,
    LANE_LINES,
    LANE_NETWORK,
    LANE_COUNT,
};

struct loader *loader_new(void);
/* Drops the jobs that have not begun, and waits for the others. */
void loader_free(struct loader *loader);

void loader_submit(struct loader *loader, enum lane lane, void (*run)(struct object *object),
                   struct object *object);
/* Waits for all jobs, including those that they submit. */
void loader_wait(struct loader *loader);
/* Jobs that have not begun are dropped from now on. */
void loader_stop(struct loader *loader);
/* Long jobs check this, and give up. */
bool loader_is_stopping(const struct loader *loader);

#endif
