/* Reads the cgroup, user, title and memory of the processes that have samples, and again every few
 * seconds. A read can block, so a thread of its own does them, and their results go with a later
 * batch. A process that is gone by then takes its cgroup and user from its nearest living ancestor.
 * Every function is thread-safe. */
#ifndef LIVE_THREADS_PROCESS_DETAILS_H
#define LIVE_THREADS_PROCESS_DETAILS_H

#include <symtop/batch.h>

struct process_details;

struct process_details *process_details_new(bool with_titles);
void process_details_free(struct process_details *details);

/* Takes note of the batch's threads and samples, and adds what has been read since the last one. */
void process_details_exchange(struct process_details *details, struct batch *batch);
/* Waits a moment for the reads that are due. */
void process_details_await(struct process_details *details);
/* For a new file: each process is told of again with its next sample. */
void process_details_repeat(struct process_details *details);

#endif
