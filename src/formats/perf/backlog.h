/* What waits to be written to a recording. It is bounded: once it is full, samples are counted as
 * lost, and of the rest only what later samples need is kept. A zeroed backlog is empty. */
#ifndef FORMATS_PERF_BACKLOG_H
#define FORMATS_PERF_BACKLOG_H

#include "notes.h"

#include <symtop/batch.h>
#include <symtop/map.h>

struct backlog {
    struct batch batch;
    VEC(struct pause_note) pauses;

    /* Since it became full. */
    struct batch_loss loss;
    VEC(struct thread_update) threads; /* the latest of each */
    struct map thread_places;          /* a serial to its index plus one */
    uint64_t full_since;
};

/* Returns the number of samples that it dropped. */
uint64_t backlog_add(struct backlog *backlog, const struct batch *batch);
void backlog_add_pause(struct backlog *backlog, struct pause_note pause);
/* Moves what came after it was full into the batch. */
void backlog_finish(struct backlog *backlog);
void backlog_clear(struct backlog *backlog);
void backlog_free(struct backlog *backlog);

#endif
