#include "replay_samples.h"

#include <symtop/clock.h>

#include <stdio.h>

/* Rounds that are too large to sort leave some records this far out of order. */
#define DISORDER_NS NS_PER_S

static void tell(struct replay_samples *samples, const struct thread *thread)
{
    struct thread_update update = thread_update_of(thread);
    vec_push(&samples->batch.threads, update);
}

static void added(void *context, struct thread *thread, struct thread *parent, uint64_t time)
{
    (void)parent, (void)time;
    struct replay_samples *samples = context;
    samples->live++;
    samples->started += thread->born != 0;
    tell(samples, thread);
}

static void renamed(void *context, struct thread *thread, bool by_exec, uint64_t time)
{
    (void)by_exec, (void)time;
    tell(context, thread);
}

static void ended(void *context, struct thread *thread)
{
    struct replay_samples *samples = context;
    samples->live--;
    samples->exited++;
    tell(samples, thread);
}

void replay_samples_init(struct replay_samples *samples, struct object_store *store,
                         enum unwind_method method)
{
    struct task_callbacks callbacks = {
        .context = samples, .added = added, .renamed = renamed, .ended = ended};
    *samples = (struct replay_samples){.tasks = tasks_new(store, TASKS_ALL, &callbacks),
                                       .unwinder = unwinder_new(store, method)};
}

void replay_samples_release(struct replay_samples *samples)
{
    unwinder_free(samples->unwinder);
    tasks_free(samples->tasks);
    batch_free(&samples->batch);
}

void replay_samples_side_band(struct replay_samples *samples, const struct record *record)
{
    if (record->time > DISORDER_NS)
        tasks_prune(samples->tasks, record->time - DISORDER_NS);
    tasks_apply(samples->tasks, record);
}

/* The idle task has no records, and others lose theirs. They get the names that perf gives. */
static const struct thread *add_unknown_thread(struct replay_samples *samples,
                                               const struct record *record)
{
    char name[COMM_SIZE] = "swapper";
    if (record->tid)
        snprintf(name, sizeof name, ":%d", record->tid);
    return tasks_add(samples->tasks, record->pid, record->tid, 0, name, record->time);
}

void replay_samples_add(struct replay_samples *samples, const struct record *record, size_t event,
                        uint64_t weight)
{
    const struct thread *thread = tasks_find(samples->tasks, record->tid, record->time);
    if (!thread || thread->pid != record->pid)
        thread = add_unknown_thread(samples, record);
    resolve_sample(samples->unwinder, record, thread, event, weight, &samples->batch);
}

void replay_samples_count(const struct replay_samples *samples, struct run_facts *facts)
{
    if (!samples->live && !samples->exited)
        return;
    facts->threads.live = samples->live;
    facts->threads.started = samples->started;
    facts->threads.exited = samples->exited;
    facts->live_processes = tasks_live_processes(samples->tasks);
}
