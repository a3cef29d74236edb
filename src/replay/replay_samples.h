/* The raw half of a replay: perf's side band goes to a thread map, and its samples through the
 * unwinder into a batch. Records come in time order. */
#ifndef REPLAY_REPLAY_SAMPLES_H
#define REPLAY_REPLAY_SAMPLES_H

#include "kernel_modules.h"

#include <symtop/resolve.h>
#include <symtop/run.h>

struct replay_samples {
    struct object_store *store;
    struct kernel_modules modules;
    struct tasks *tasks;
    enum unwind_method method;
    struct unwinder *unwinder;
    struct batch batch; /* for the owner to take and clear */
    uint64_t live, started, exited;
    uint64_t weight[MAX_EVENTS], idle_weight[MAX_EVENTS];
};

/* It must not move afterwards. */
void replay_samples_init(struct replay_samples *samples, struct object_store *store,
                         enum unwind_method method);
void replay_samples_release(struct replay_samples *samples);

void replay_samples_side_band(struct replay_samples *samples, const struct record *record);
void replay_samples_add(struct replay_samples *samples, const struct record *record, size_t event,
                        uint64_t weight);
/* Fills in the counts of threads and processes, if the recording told of any. */
void replay_samples_count(const struct replay_samples *samples, struct run_facts *facts);

#endif
