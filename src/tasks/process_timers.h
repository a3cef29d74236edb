/* Processes that need attention after some time, queued in the order of those times. A zeroed
 * struct process_timers is empty. */
#ifndef TASKS_PROCESS_TIMERS_H
#define TASKS_PROCESS_TIMERS_H

#include <stdint.h>

struct task_process;

struct process_timers {
    struct process_timer *first, *last;
};

void process_timers_add(struct process_timers *timers, struct task_process *process, uint64_t time);
/* Takes the first off the queue, if it was due by `time`; else returns NULL. */
struct task_process *process_timers_take(struct process_timers *timers, uint64_t time);

#endif
