/* The target as the readers, the supervisor and the writer share it: its counters, thread map and
 * pauses, behind one lock. Samples are unwound under the read lock; every change takes the write
 * lock. Each function locks for itself, unless it says otherwise. */
#ifndef LIVE_THREADS_MONITOR_H
#define LIVE_THREADS_MONITOR_H

#include "../accounting/accounting.h"
#include "../output/outputs.h"
#include "../stacks/stack_copier.h"

struct monitor;

/* All of it outlives the monitor. */
struct monitor_setup {
    struct engine *engine;
    const struct sampling_options *sampling;
    const struct target *target;
    struct plan *plan;
    struct accounting *(*new_accounting)(const struct accounting_setup *setup);
    struct outputs *outputs;
    int wake_fd; /* an eventfd, written when monitor_target_lives() is worth asking */
};

/* Takes over the capture. */
struct monitor *monitor_new(const struct monitor_setup *setup, struct capture *capture);
void monitor_free(struct monitor *monitor);

/* --- The stages of a run, in order --- */

int monitor_attach(struct monitor *monitor, struct error *error);
void monitor_begin(struct monitor *monitor, uint64_t origin, bool paused);
/* Stops the counters, and returns the run's end. */
uint64_t monitor_end(struct monitor *monitor);
/* After the readers' last round: passes on the time not yet credited, and closes the counters. */
void monitor_close(struct monitor *monitor);
/* After the last dump: lets go of the files of the processes that have ended. */
void monitor_forget_ended(struct monitor *monitor);

/* --- For the readers --- */

/* Applies the side band up to now. No sample before `done_until` is still to come. */
void monitor_update(struct monitor *monitor, uint64_t done_until);

void monitor_lock_samples(struct monitor *monitor);
void monitor_unlock_samples(struct monitor *monitor);
/* These two need that lock. The first gives NULL for a sample that does not count, and may let go
 * of the lock for a moment. The second empties the batch. */
const struct thread *monitor_sampled_thread(struct monitor *monitor, size_t event,
                                            const struct record *sample);
/* `deepest` is the most bytes that one of the reader's stacks has needed of its copy. */
void monitor_deliver(struct monitor *monitor, struct batch *batch, uint64_t deepest);

/* These take no lock. The end is TIME_NEVER while sampling. */
uint64_t monitor_end_time(const struct monitor *monitor);
struct stack_copier *monitor_stack_copier(const struct monitor *monitor);
struct runtimes *monitor_runtimes(const struct monitor *monitor);
/* The time until monitor_update() is due, where `usual` would do for the samples. For one
 * thread only. */
uint64_t monitor_poll_interval(struct monitor *monitor, uint64_t now, uint64_t usual);

/* --- For the supervisor --- */

/* `event` may be ALL_EVENTS. Returns whether anything changed. */
bool monitor_set_paused(struct monitor *monitor, size_t event, bool paused);
/* Whether any event has ever been paused. */
bool monitor_has_paused(const struct monitor *monitor);
/* How long the sample rings can be left alone, or 0 where they must wake their reader. */
uint64_t monitor_unwatched_interval(const struct monitor *monitor);
/* Copies more of the stacks if they are being cut, or less. */
void monitor_fit_copies(struct monitor *monitor);
/* These two may scan procfs, which is too slow for a round. */
bool monitor_target_lives(struct monitor *monitor);
void monitor_run_periodic(struct monitor *monitor);
void monitor_list_processes(struct monitor *monitor, struct id_list *pids);
void monitor_set_ending(struct monitor *monitor, const char *ending);
struct counter_totals monitor_totals(struct monitor *monitor, size_t ring_set);
/* The time that new threads lived before their counters opened. */
uint64_t monitor_unopened_time(struct monitor *monitor);

/* --- For the writer and the consumer --- */

/* Makes `next`, which may be NULL, the current segment, and returns the one before. `between` is
 * called at the cut, while no sample is on its way. */
struct segment *monitor_switch_segment(struct monitor *monitor, struct segment *next, uint64_t from,
                                       void (*between)(void *context), void *context);
/* Fills in the state, the ending, the size of stack copies, the runtimes, and the counts of threads
 * and counters. */
void monitor_describe(struct monitor *monitor, struct run_facts *facts);

#endif
