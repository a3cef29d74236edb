#include "process_timers.h"

#include <symtop/clock.h>
#include <symtop/map.h>
#include <symtop/tasks.h>
#include <symtop/text.h>
#include <symtop/vec.h>

#include <string.h>

/* A task runs on after its EXIT record, for long if it has much memory to give back. */
#define EXIT_LINGER_NS (2 * NS_PER_S)
/* A program that ran for under a second has little. */
#define BRIEF_RUN_NS NS_PER_S
#define BRIEF_LINGER_NS (100 * NS_PER_MS)
/* A filesystem that is slow for good would have its files read again without end. */
#define FIRST_RETRY_PAUSE_NS (50 * NS_PER_MS)
#define LONGEST_RETRY_PAUSE_NS (60 * NS_PER_S)
/* A FORK this soon after a thread became known tells of that thread, not of a successor. */
#define SAME_START_NS NS_PER_S

struct thread_name {
    struct thread_name *older;
    uint64_t since;
    char text[COMM_SIZE];
};

/* What a process runs between two execs. */
struct process_image {
    struct process_image *older;
    uint64_t since;
    struct address_space *space;
};

struct task_process {
    uint32_t serial, parent_serial;
    int32_t pid;
    bool replaced; /* its pid is now another's */
    size_t references;
    struct thread *live_threads;
    struct process_image *images;
    bool awaits_pruning;
};

struct tasks {
    struct object_store *store;
    enum task_filter filter;
    struct task_callbacks callbacks;
    struct map threads, processes; /* the newest of each id */
    VEC(struct thread *) ended;    /* in the order of their ends, from first_ended */
    size_t first_ended, live_processes;
    uint32_t thread_serials, process_serials;
    uint64_t horizon;
    struct process_timers to_prune, to_release; /* each entry is a reference */
    uint64_t recovered_calls, next_retry, retry_pause;
};

static void free_names(struct thread_name *name)
{
    for (struct thread_name *older; name; name = older) {
        older = name->older;
        free(name);
    }
}

static void free_images(struct process_image *image)
{
    for (struct process_image *older; image; image = older) {
        older = image->older;
        address_space_free(image->space);
        free(image);
    }
}

static void unref_process(struct tasks *tasks, struct task_process *process)
{
    if (--process->references)
        return;
    if (map_get_pointer(&tasks->processes, (uint32_t)process->pid) == process)
        map_remove(&tasks->processes, (uint32_t)process->pid);
    free_images(process->images);
    free(process);
}

static void set_timer(struct process_timers *timers, struct task_process *process, uint64_t time)
{
    process->references++;
    process_timers_add(timers, process, time);
}

/* What a change replaces holds files, and must go even if no other change follows. */
static void prune_after(struct tasks *tasks, struct task_process *process, uint64_t time)
{
    if (!process->awaits_pruning)
        set_timer(&tasks->to_prune, process, time);
    process->awaits_pruning = true;
}

static struct thread_name *name_at(struct thread_name *name, uint64_t time)
{
    while (name->older && name->since > time)
        name = name->older;
    return name;
}

static struct process_image *image_at(struct process_image *image, uint64_t time)
{
    while (image->older && image->since > time)
        image = image->older;
    return image;
}

const char *thread_name_at(const struct thread *thread, uint64_t time)
{
    return name_at(thread->names, time)->text;
}

struct address_space *thread_space_at(const struct thread *thread, uint64_t time)
{
    return image_at(thread->process->images, time)->space;
}

static void push_name(struct tasks *tasks, struct thread *thread, const char *text, uint64_t time)
{
    struct thread_name *name = mem_zalloc(1, sizeof *name);
    *name = (struct thread_name){.older = thread->names, .since = time};
    text_copy(name->text, sizeof name->text, text);
    thread->names = name;
    /* Once for each horizon, which keeps a storm of renames linear. */
    if (thread->names_pruned_at == tasks->horizon)
        return;
    thread->names_pruned_at = tasks->horizon;
    struct thread_name *last_needed = name_at(name, tasks->horizon);
    free_names(last_needed->older);
    last_needed->older = NULL;
}

static void push_image(struct tasks *tasks, struct task_process *process,
                       struct address_space *space, uint64_t time)
{
    struct process_image *image = mem_zalloc(1, sizeof *image);
    *image = (struct process_image){process->images, time, space};
    process->images = image;
    if (image->older)
        prune_after(tasks, process, time);
}

static void prune_images(struct tasks *tasks, struct task_process *process)
{
    struct process_image *last_needed = image_at(process->images, tasks->horizon);
    free_images(last_needed->older);
    last_needed->older = NULL;
    process->awaits_pruning = false;
    if (address_space_prune(process->images->space, tasks->horizon) || process->images->older)
        prune_after(tasks, process, tasks->horizon + 1);
}

static struct task_process *process_of(const struct tasks *tasks, int32_t pid)
{
    return map_get_pointer(&tasks->processes, (uint32_t)pid);
}

static struct task_process *live_process(const struct tasks *tasks, int32_t pid)
{
    struct task_process *process = process_of(tasks, pid);
    return process && process->live_threads ? process : NULL;
}

static struct thread *newest_thread(const struct tasks *tasks, int32_t tid)
{
    return map_get_pointer(&tasks->threads, (uint32_t)tid);
}

struct thread *tasks_find_live(const struct tasks *tasks, int32_t tid)
{
    struct thread *thread = newest_thread(tasks, tid);
    return thread && thread->ended == TIME_NEVER ? thread : NULL;
}

struct thread *tasks_find_process(const struct tasks *tasks, int32_t pid)
{
    struct task_process *process = process_of(tasks, pid);
    return process ? process->live_threads : NULL;
}

struct thread *tasks_find(const struct tasks *tasks, int32_t tid, uint64_t time)
{
    struct thread *thread = newest_thread(tasks, tid);
    while (thread && thread->same_tid_before && time < thread->same_tid_before->replaced)
        thread = thread->same_tid_before;
    return thread && thread->born <= time && time < thread->replaced ? thread : NULL;
}

size_t tasks_live_processes(const struct tasks *tasks)
{
    return tasks->live_processes;
}

static struct task_process *new_process(struct tasks *tasks, int32_t pid,
                                        const struct task_process *parent, bool inherits_mappings)
{
    struct task_process *process = mem_zalloc(1, sizeof *process);
    process->serial = ++tasks->process_serials;
    process->parent_serial = parent ? parent->serial : 0;
    process->pid = pid;
    push_image(tasks, process,
               parent && inherits_mappings ? address_space_fork(parent->images->space, pid)
                                           : address_space_new(tasks->store, pid),
               0);
    map_put_pointer(&tasks->processes, (uint32_t)pid, process);
    return process;
}

struct thread_origin {
    struct task_process *process;
    int32_t tid;
    const char *name;
    struct thread *parent;
    uint64_t time;
    bool witnessed;
};

static struct thread *new_thread(struct tasks *tasks, struct thread_origin origin)
{
    struct task_process *process = origin.process;
    struct thread *thread = mem_zalloc(1, sizeof *thread);
    *thread = (struct thread){.serial = ++tasks->thread_serials,
                              .process_serial = process->serial,
                              .parent_process_serial = process->parent_serial,
                              .pid = process->pid,
                              .tid = origin.tid,
                              .born = origin.witnessed ? origin.time : 0,
                              .ended = TIME_NEVER,
                              .process = process,
                              .same_tid_before = newest_thread(tasks, origin.tid),
                              .next_in_process = process->live_threads,
                              .known_since = origin.time,
                              .replaced = TIME_NEVER};
    thread->started = thread->born;
    push_name(tasks, thread, origin.name, 0);

    struct thread *before = thread->same_tid_before;
    if (before && before->replaced == TIME_NEVER)
        before->replaced = origin.witnessed ? origin.time : before->ended;
    map_put_pointer(&tasks->threads, (uint32_t)origin.tid, thread);

    if (process->live_threads)
        process->live_threads->previous_in_process = thread;
    else
        tasks->live_processes++;
    process->live_threads = thread;
    process->references++;

    if (tasks->callbacks.added)
        tasks->callbacks.added(tasks->callbacks.context, thread, origin.parent, origin.time);
    return thread;
}

void tasks_end(struct tasks *tasks, struct thread *thread, uint64_t time)
{
    if (thread->ended != TIME_NEVER)
        return;
    thread->ended = MIN(time, TIME_NEVER - 1);
    if (thread->next_in_process)
        thread->next_in_process->previous_in_process = thread->previous_in_process;
    if (thread->previous_in_process)
        thread->previous_in_process->next_in_process = thread->next_in_process;
    else
        thread->process->live_threads = thread->next_in_process;
    tasks->live_processes -= !thread->process->live_threads;
    vec_push(&tasks->ended, thread);
    uint64_t exec_time = thread->process->images->since;
    if (!thread->process->live_threads && exec_time && thread->ended - exec_time < BRIEF_RUN_NS)
        set_timer(&tasks->to_release, thread->process, thread->ended + BRIEF_LINGER_NS);
    if (tasks->callbacks.ended)
        tasks->callbacks.ended(tasks->callbacks.context, thread);
}

struct thread *tasks_add(struct tasks *tasks, int32_t pid, int32_t tid, int32_t parent_pid,
                         const char *name, uint64_t time)
{
    struct thread *known = tasks_find_live(tasks, tid);
    if (known && known->pid == pid)
        return known;
    if (known)
        tasks_end(tasks, known, time);
    struct task_process *process = live_process(tasks, pid);
    if (!process)
        process = new_process(tasks, pid, live_process(tasks, parent_pid), false);
    return new_thread(
        tasks, (struct thread_origin){.process = process, .tid = tid, .name = name, .time = time});
}

static void rename_thread(struct tasks *tasks, struct thread *thread, const char *name,
                          bool by_exec, uint64_t time)
{
    bool differs = strncmp(thread->names->text, name, COMM_SIZE - 1) != 0;
    if (differs)
        push_name(tasks, thread, name, time);
    if ((differs || by_exec) && tasks->callbacks.renamed)
        tasks->callbacks.renamed(tasks->callbacks.context, thread, by_exec, time);
}

void tasks_rename(struct tasks *tasks, struct thread *thread, const char *name, uint64_t time)
{
    rename_thread(tasks, thread, name, false, time);
}

/* A FORK gives the id to a new task, so whoever had it is gone, even if the EXIT was lost. */
static void retire_id(struct tasks *tasks, int32_t id, uint64_t time)
{
    struct thread *thread = newest_thread(tasks, id);
    if (thread) {
        tasks_end(tasks, thread, time);
        thread->replaced = MIN(thread->replaced, time);
    }
    struct task_process *process = process_of(tasks, id);
    if (process) {
        process->replaced = true;
        while (process->live_threads)
            tasks_end(tasks, process->live_threads, time);
    }
}

static bool is_known_fork(const struct tasks *tasks, const struct record *fork)
{
    const struct thread *known = newest_thread(tasks, fork->tid);
    return known && known->pid == fork->pid && fork->time <= known->ended &&
           (fork->time <= known->known_since || fork->time - known->known_since < SAME_START_NS);
}

static void apply_fork(struct tasks *tasks, const struct record *record)
{
    if (is_known_fork(tasks, record))
        return;
    retire_id(tasks, record->tid, record->time);

    struct thread *caller = tasks_find_live(tasks, record->parent.tid);
    struct thread *parent = caller ? caller : tasks_find_process(tasks, record->parent.pid);
    /* perf marks the FORKs that it makes up for tasks that were already there. */
    bool witnessed = !(record->misc & PERF_RECORD_MISC_FORK_EXEC);
    struct task_process *process = live_process(tasks, record->pid);
    if (!process) {
        bool follows = tasks->filter == TASKS_ALL || (tasks->filter == TASKS_DESCENDANTS && parent);
        if (!follows)
            return;
        process = new_process(tasks, record->pid, parent ? parent->process : NULL, witnessed);
    }
    new_thread(tasks, (struct thread_origin){.process = process,
                                             .tid = record->tid,
                                             .name = parent ? parent->names->text : "",
                                             .parent = caller,
                                             .time = record->time,
                                             .witnessed = witnessed});
}

/* The record's thread, added if need be if the filter admits it. */
static struct thread *thread_of(struct tasks *tasks, const struct record *record, const char *name)
{
    struct thread *thread = tasks_find_live(tasks, record->tid);
    if (thread || tasks->filter != TASKS_ALL)
        return thread;
    return tasks_add(tasks, record->pid, record->tid, 0, name, record->time);
}

/* Whichever thread calls exec takes the leader's id, with no EXIT for its own; the leader's EXIT
 * has come already. An exec that changes credentials also has an EXIT before it. */
static struct thread *thread_after_exec(struct tasks *tasks, const struct record *record)
{
    struct task_process *process = process_of(tasks, record->pid);
    if (!process || process->replaced)
        return thread_of(tasks, record, record->comm);
    struct thread *survivor = tasks_find_live(tasks, record->tid);
    if (survivor && survivor->process != process)
        return NULL;
    if (!survivor) {
        struct thread *caller = process->live_threads;
        survivor = new_thread(
            tasks,
            (struct thread_origin){.process = process,
                                   .tid = record->tid,
                                   .name = record->comm,
                                   .parent = caller ? caller : newest_thread(tasks, record->tid),
                                   .time = record->time,
                                   .witnessed = true});
    }
    while (survivor->previous_in_process)
        tasks_end(tasks, survivor->previous_in_process, record->time);
    while (survivor->next_in_process)
        tasks_end(tasks, survivor->next_in_process, record->time);
    return survivor;
}

static void apply_comm(struct tasks *tasks, const struct record *record)
{
    bool by_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    struct thread *thread =
        by_exec ? thread_after_exec(tasks, record) : thread_of(tasks, record, record->comm);
    if (!thread)
        return;
    if (by_exec && !address_space_is_empty(thread->process->images->space))
        push_image(tasks, thread->process, address_space_new(tasks->store, thread->pid),
                   record->time);
    rename_thread(tasks, thread, record->comm, by_exec, record->time);
}

static void apply_mmap(struct tasks *tasks, const struct record *record)
{
    /* perf describes the kernel's own text as mappings of pid -1. */
    if (!record->mmap.executable || record->pid < 0)
        return;
    struct thread *thread = tasks_find_process(tasks, record->pid);
    if (!thread)
        thread = thread_of(tasks, record, "");
    if (!thread)
        return;
    address_space_add(thread->process->images->space, &record->mmap, record->time);
    prune_after(tasks, thread->process, record->time);
}

static void apply_exit(struct tasks *tasks, const struct record *record)
{
    struct thread *thread = tasks_find_live(tasks, record->tid);
    /* An EXIT from before a thread was found alive is a predecessor's. */
    if (thread && record->time >= thread->known_since)
        tasks_end(tasks, thread, record->time);
}

void tasks_apply(struct tasks *tasks, const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_FORK:
        apply_fork(tasks, record);
        break;
    case PERF_RECORD_EXIT:
        apply_exit(tasks, record);
        break;
    case PERF_RECORD_COMM:
        apply_comm(tasks, record);
        break;
    case PERF_RECORD_MMAP2:
        apply_mmap(tasks, record);
        break;
    default:
        break;
    }
}

static void free_thread(struct tasks *tasks, struct thread *thread)
{
    if (tasks->callbacks.forgotten)
        tasks->callbacks.forgotten(tasks->callbacks.context, thread);
    unref_process(tasks, thread->process);
    free_names(thread->names);
    free(thread);
}

/* Threads are forgotten in the order in which they ended, so this is the oldest of its tid. */
static void forget_thread(struct tasks *tasks, struct thread *thread)
{
    struct thread *successor = newest_thread(tasks, thread->tid);
    if (successor == thread) {
        map_remove(&tasks->threads, (uint32_t)thread->tid);
    } else {
        while (successor->same_tid_before != thread)
            successor = successor->same_tid_before;
        successor->same_tid_before = NULL;
    }
    free_thread(tasks, thread);
}

void tasks_release_files(struct tasks *tasks, uint64_t time)
{
    for (struct task_process *process; (process = process_timers_take(&tasks->to_release, time));) {
        /* An exec that changes credentials brings a process back. */
        if (!process->live_threads)
            address_space_clear(process->images->space);
        unref_process(tasks, process);
    }
}

/* Once a call that hung has returned, what was given up may be had after all. */
static void retry_hung_files(struct tasks *tasks)
{
    uint64_t recovered = object_store_recoveries(tasks->store);
    if (recovered == tasks->recovered_calls || clock_now() < tasks->next_retry ||
        object_store_is_recorded(tasks->store))
        return;
    tasks->recovered_calls = recovered;
    if (clock_now() > tasks->next_retry + LONGEST_RETRY_PAUSE_NS)
        tasks->retry_pause = 0;
    map_each (slot, &tasks->processes) {
        const struct task_process *process = (const void *)(uintptr_t)slot->value;
        if (process->live_threads)
            address_space_retry(process->images->space);
    }
    tasks->retry_pause =
        MIN(MAX(2 * tasks->retry_pause, FIRST_RETRY_PAUSE_NS), LONGEST_RETRY_PAUSE_NS);
    tasks->next_retry = clock_now() + tasks->retry_pause;
}

void tasks_prune(struct tasks *tasks, uint64_t time)
{
    tasks->horizon = time = MIN(time, TIME_NEVER - 1);
    tasks_release_files(tasks, time);
    retry_hung_files(tasks);
    for (struct task_process *process; (process = process_timers_take(&tasks->to_prune, time));) {
        prune_images(tasks, process);
        unref_process(tasks, process);
    }
    while (tasks->first_ended < tasks->ended.count) {
        struct thread *thread = tasks->ended.items[tasks->first_ended];
        if (time < EXIT_LINGER_NS || thread->ended > time - EXIT_LINGER_NS)
            break;
        tasks->first_ended++;
        forget_thread(tasks, thread);
    }
    if (tasks->first_ended > tasks->ended.count / 2) {
        tasks->ended.count -= tasks->first_ended;
        memmove(tasks->ended.items, tasks->ended.items + tasks->first_ended,
                tasks->ended.count * sizeof *tasks->ended.items);
        tasks->first_ended = 0;
    }
}

void tasks_each(const struct tasks *tasks, void (*visit)(void *context, struct thread *thread),
                void *context)
{
    map_each (slot, &tasks->threads) {
        struct thread *thread = (struct thread *)(uintptr_t)slot->value;
        for (struct thread *before; thread; thread = before) {
            before = thread->same_tid_before;
            visit(context, thread);
        }
    }
}

struct tasks *tasks_new(struct object_store *store, enum task_filter filter,
                        const struct task_callbacks *callbacks)
{
    struct tasks *tasks = mem_zalloc(1, sizeof *tasks);
    tasks->store = store;
    tasks->filter = filter;
    if (callbacks)
        tasks->callbacks = *callbacks;
    return tasks;
}

void tasks_admit_all(struct tasks *tasks)
{
    tasks->filter = TASKS_ALL;
}

static void free_visited(void *tasks, struct thread *thread)
{
    free_thread(tasks, thread);
}

static void cancel_timers(struct tasks *tasks, struct process_timers *timers)
{
    for (struct task_process *process; (process = process_timers_take(timers, TIME_NEVER));)
        unref_process(tasks, process);
}

void tasks_free(struct tasks *tasks)
{
    if (!tasks)
        return;
    tasks_each(tasks, free_visited, tasks);
    cancel_timers(tasks, &tasks->to_prune);
    cancel_timers(tasks, &tasks->to_release);
    map_free(&tasks->threads);
    map_free(&tasks->processes);
    vec_free(&tasks->ended);
    free(tasks);
}
