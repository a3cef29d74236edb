/* Owns the thread map, and keeps counters and counts in step with it. The caller holds the map's
 * lock for writing, but for the functions that take a const tracker. */
#ifndef LIVE_THREADS_TRACKER_H
#define LIVE_THREADS_TRACKER_H

#include "../stacks/stack_copier.h"
#include "bystander_filter.h"
#include "pause_state.h"

struct tracker;

/* All of it outlives the tracker. */
struct tracker_setup {
    struct engine *engine;
    const struct target *target;
    struct plan *plan;
    struct capture *capture;
    struct accounting *accounting;
    struct pause_state *pauses;
    struct runtimes *runtimes;
    struct stack_copier *copier;
    struct bystander_filter *filter;
};

struct tracker_counts {
    uint64_t live, started, exited; /* of the target's threads */
    uint64_t live_processes;
    uint64_t unopened_ns;  /* that new threads lived before their counters opened */
    uint64_t direct_opens; /* threads whose counters were opened, not inherited */
};

/* Start times tell a process from a later one of its pid. procfs rounds them down to a tick, and
 * each reading converts them anew. */
#define START_TIME_JITTER_NS (10 * NS_PER_MS)

struct tracker *tracker_new(const struct tracker_setup *setup);
void tracker_free(struct tracker *tracker);

/* The attach is over, and the run begins. */
void tracker_begin(struct tracker *tracker, uint64_t origin);
bool tracker_has_begun(const struct tracker *tracker);
struct tasks *tracker_tasks(const struct tracker *tracker);
struct tracker_counts tracker_counts(const struct tracker *tracker);

/* Takes a record of the side band. */
void tracker_apply(struct tracker *tracker, const struct record *record);
/* Opens the counters of a thread that procfs showed, and adds it. With `inherited_already`, only
 * those that are not inherited. */
int tracker_add_found(struct tracker *tracker, int32_t pid, int32_t tid,
                      const struct task_status *status, bool inherited_already, uint64_t time);
/* Adds a thread that only its sample has told of. */
void tracker_add_sampled(struct tracker *tracker, int32_t pid, int32_t tid, uint64_t time);
void tracker_report_refusal(struct tracker *tracker, int32_t pid, const char *name, int failure);

/* Adds what changed to the batch, with the records applied up to `time`. It must follow every
 * change before the lock is released. Returns whether the target ended or needs a scan. */
bool tracker_publish(struct tracker *tracker, uint64_t time, struct batch *batch);
/* Makes the next tracker_publish() tell of every thread. */
void tracker_mark_all_changed(struct tracker *tracker);

/* A thread that got its counters late may have children that no record told of. */
void tracker_request_scan(struct tracker *tracker);
bool tracker_needs_scan(const struct tracker *tracker);
/* Clears the request. Appends the processes that live on after an exec took their counters. */
void tracker_begin_scan(struct tracker *tracker, struct id_list *survivors);

/* Appends the live processes. */
void tracker_list_processes(const struct tracker *tracker, struct id_list *pids);
/* Gives every event counters that copy so much stack. Returns false if the old ones stay. */
bool tracker_resize_copies(struct tracker *tracker, uint32_t stack_bytes);
/* Ends the threads that the map still holds of a process that is gone. */
void tracker_end_missed_exits(struct tracker *tracker);
/* Closes the inherited counters that no thread has any more. */
void tracker_close_unused_counters(struct tracker *tracker);

#endif
