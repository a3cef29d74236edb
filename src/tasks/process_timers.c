#include "process_timers.h"

#include <symtop/memory.h>

struct process_timer {
    struct process_timer *next;
    struct task_process *process;
    uint64_t time;
};

void process_timers_add(struct process_timers *timers, struct task_process *process, uint64_t time)
{
    struct process_timer *timer = mem_zalloc(1, sizeof *timer);
    *timer = (struct process_timer){.process = process, .time = time};
    *(timers->first ? &timers->last->next : &timers->first) = timer;
    timers->last = timer;
}

struct task_process *process_timers_take(struct process_timers *timers, uint64_t time)
{
    struct process_timer *timer = timers->first;
    if (!timer || timer->time > time)
        return NULL;
    struct task_process *process = timer->process;
    timers->first = timer->next;
    free(timer);
    return process;
}
