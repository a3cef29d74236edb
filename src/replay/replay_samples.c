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
    *samples = (struct replay_samples){
        .store = store, .tasks = tasks_new(store, TASKS_ALL, &callbacks), .method = method};
}

void replay_samples_release(struct replay_samples *samples)
{
    unwinder_free(samples->unwinder);
    tasks_free(samples->tasks);
    batch_free(&samples->batch);
    kernel_modules_free(&samples->modules);
}

void replay_samples_side_band(struct replay_samples *samples, const struct record *record)
{
    if (record->time > DISORDER_NS)
        tasks_prune(samples->tasks, record->time - DISORDER_NS);
    kernel_modules_add(&samples->modules, record);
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

static bool is_in_kernel(const struct record *record)
{
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

void replay_samples_add(struct replay_samples *samples, const struct record *record, size_t event,
                        uint64_t weight)
{
    const struct thread *thread = tasks_find(samples->tasks, record->tid, record->time);
    if (!thread || thread->pid != record->pid)
        thread = add_unknown_thread(samples, record);
    /* Not before, as the recording must first tell which kernel it is of. */
    if (!samples->unwinder)
        samples->unwinder = unwinder_new(samples->store, samples->method);
    struct batch *batch = &samples->batch;
    resolve_sample(samples->unwinder, record, thread, event, weight, batch);
    struct batch_sample *sample = &batch->samples.items[batch->samples.count - 1];
    if (record->sample.lacks_user_chain)
        sample->cut = CUT_IMPORTED;
    if (samples->modules.all.count && sample->depth &&
        kernel_modules_claim(&samples->modules, samples->store,
                             batch->frames.items + sample->first_frame, sample->depth))
        batch_use_frames(batch, sample->first_frame);
    samples->weight[event] += weight;
    samples->idle_weight[event] += record->tid == 0 && is_in_kernel(record) ? weight : 0;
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
