#include <symtop/clock.h>
#include <symtop/map.h>
#include <symtop/tasks.h>
#include <symtop/text.h>
#include <symtop/vec.h>

#include <string.h>

/* A task runs on after its EXIT record, for long if it has much memory to give back. */
#define AFTERLIFE_NS (2 * NS_PER_S)
/* A FORK this soon after a thread became known tells of that thread, not of a successor. */
#define SAME_BIRTH_NS NS_PER_S

struct thread_name {
    struct thread_name *older;
    uint64_t since;
    char text[COMM_SIZE];
};

/* What a process runs between two execs. */
struct image {
    struct image *older;
    uint64_t since;
    struct address_space *space;
};

struct process {
    uint32_t serial, parent_serial;
    int32_t pid;
    bool replaced; /* its pid is now another's */
    size_t references;
    struct thread *live_threads;
    struct image *images;
};

struct tasks {
    struct object_store *store;
    enum task_filter reach;
    struct task_callbacks callbacks;
    struct map threads, processes; /* the newest of each id */
    VEC(struct thread *) ended;    /* in the order of their ends, from first_ended */
    size_t first_ended, live_processes;
    uint32_t thread_serials, process_serials;
    uint64_t horizon;
};

static void free_names(struct thread_name *name)
{
    for (struct thread_name *older; name; name = older) {
        older = name->older;
        free(name);
    }
}

static void free_images(struct image *image)
{
    for (struct image *older; image; image = older) {
        older = image->older;
        address_space_free(image->space);
        free(image);
    }
}

static struct thread_name *name_at(struct thread_name *name, uint64_t time)
{
    while (name->older && name->since > time)
        name = name->older;
    return name;
}

static struct image *image_at(struct image *image, uint64_t time)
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

static void push_image(struct tasks *tasks, struct process *process, struct address_space *space,
                       uint64_t time)
{
    struct image *image = mem_zalloc(1, sizeof *image);
    *image = (struct image){process->images, time, space};
    process->images = image;
    struct image *last_needed = image_at(image, tasks->horizon);
    free_images(last_needed->older);
    last_needed->older = NULL;
}

static struct process *process_of(const struct tasks *tasks, int32_t pid)
{
    return map_get_pointer(&tasks->processes, (uint32_t)pid);
}

static struct process *live_process(const struct tasks *tasks, int32_t pid)
{
    struct process *process = process_of(tasks, pid);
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
    struct process *process = process_of(tasks, pid);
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

static struct process *new_process(struct tasks *tasks, int32_t pid, const struct process *parent,
                                   bool inherits_mappings)
{
    struct process *process = mem_zalloc(1, sizeof *process);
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

struct birth {
    struct process *process;
    int32_t tid;
    const char *name;
    struct thread *parent;
    uint64_t time;
    bool witnessed;
};

static struct thread *new_thread(struct tasks *tasks, struct birth birth)
{
    struct process *process = birth.process;
    struct thread *thread = mem_zalloc(1, sizeof *thread);
    *thread = (struct thread){.serial = ++tasks->thread_serials,
                              .process_serial = process->serial,
                              .parent_process_serial = process->parent_serial,
                              .pid = process->pid,
                              .tid = birth.tid,
                              .born = birth.witnessed ? birth.time : 0,
                              .ended = TIME_NEVER,
                              .process = process,
                              .same_tid_before = newest_thread(tasks, birth.tid),
                              .next_in_process = process->live_threads,
                              .known_since = birth.time,
                              .replaced = TIME_NEVER};
    thread->started = thread->born;
    push_name(tasks, thread, birth.name, 0);

    struct thread *before = thread->same_tid_before;
    if (before && before->replaced == TIME_NEVER)
        before->replaced = birth.witnessed ? birth.time : before->ended;
    map_put_pointer(&tasks->threads, (uint32_t)birth.tid, thread);

    if (process->live_threads)
        process->live_threads->previous_in_process = thread;
    else
        tasks->live_processes++;
    process->live_threads = thread;
    process->references++;

    if (tasks->callbacks.added)
        tasks->callbacks.added(tasks->callbacks.context, thread, birth.parent, birth.time);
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
    struct process *process = live_process(tasks, pid);
    if (!process)
        process = new_process(tasks, pid, live_process(tasks, parent_pid), false);
    return new_thread(tasks,
                      (struct birth){.process = process, .tid = tid, .name = name, .time = time});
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
    struct process *process = process_of(tasks, id);
    if (process) {
        process->replaced = true;
        while (process->live_threads)
            tasks_end(tasks, process->live_threads, time);
    }
}

static bool is_known_birth(const struct tasks *tasks, const struct record *fork)
{
    const struct thread *known = newest_thread(tasks, fork->tid);
    return known && known->pid == fork->pid && fork->time <= known->ended &&
           (fork->time <= known->known_since || fork->time - known->known_since < SAME_BIRTH_NS);
}

static void apply_fork(struct tasks *tasks, const struct record *record)
{
    if (is_known_birth(tasks, record))
        return;
    retire_id(tasks, record->tid, record->time);

    struct thread *caller = tasks_find_live(tasks, record->parent.tid);
    struct thread *parent = caller ? caller : tasks_find_process(tasks, record->parent.pid);
    /* perf marks the FORKs that it makes up for tasks that were already there. */
    bool witnessed = !(record->misc & PERF_RECORD_MISC_FORK_EXEC);
    struct process *process = live_process(tasks, record->pid);
    if (!process) {
        bool follows = tasks->reach == TASKS_ALL || (tasks->reach == TASKS_DESCENDANTS && parent);
        if (!follows)
            return;
        process = new_process(tasks, record->pid, parent ? parent->process : NULL, witnessed);
    }
    new_thread(tasks, (struct birth){.process = process,
                                     .tid = record->tid,
                                     .name = parent ? parent->names->text : "",
                                     .parent = caller,
                                     .time = record->time,
                                     .witnessed = witnessed});
}

/* The record's thread, added if need be where the map reaches that far. */
static struct thread *thread_of(struct tasks *tasks, const struct record *record, const char *name)
{
    struct thread *thread = tasks_find_live(tasks, record->tid);
    if (thread || tasks->reach != TASKS_ALL)
        return thread;
    return tasks_add(tasks, record->pid, record->tid, 0, name, record->time);
}

/* Whichever thread calls exec takes the leader's id, with no EXIT for its own; the leader's EXIT
 * has come already. An exec that changes credentials also has an EXIT before it. */
static struct thread *survivor_of_exec(struct tasks *tasks, const struct record *record)
{
    struct process *process = process_of(tasks, record->pid);
    if (!process || process->replaced)
        return thread_of(tasks, record, record->comm);
    struct thread *survivor = tasks_find_live(tasks, record->tid);
    if (survivor && survivor->process != process)
        return NULL;
    if (!survivor) {
        struct thread *caller = process->live_threads;
        survivor = new_thread(
            tasks, (struct birth){.process = process,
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
        by_exec ? survivor_of_exec(tasks, record) : thread_of(tasks, record, record->comm);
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
    struct address_space *space = thread->process->images->space;
    address_space_prune(space, tasks->horizon);
    address_space_add(space, &record->mmap, record->time);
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
    struct process *process = thread->process;
    if (--process->references == 0) {
        if (process_of(tasks, process->pid) == process)
            map_remove(&tasks->processes, (uint32_t)process->pid);
        free_images(process->images);
        free(process);
    }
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

void tasks_prune(struct tasks *tasks, uint64_t time)
{
    tasks->horizon = time;
    while (tasks->first_ended < tasks->ended.count) {
        struct thread *thread = tasks->ended.items[tasks->first_ended];
        if (time < AFTERLIFE_NS || thread->ended > time - AFTERLIFE_NS)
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

struct tasks *tasks_new(struct object_store *store, enum task_filter reach,
                        const struct task_callbacks *callbacks)
{
    struct tasks *tasks = mem_zalloc(1, sizeof *tasks);
    tasks->store = store;
    tasks->reach = reach;
    if (callbacks)
        tasks->callbacks = *callbacks;
    return tasks;
}

void tasks_admit_all(struct tasks *tasks)
{
    tasks->reach = TASKS_ALL;
}

static void free_visited(void *tasks, struct thread *thread)
{
    free_thread(tasks, thread);
}

void tasks_free(struct tasks *tasks)
{
    if (!tasks)
        return;
    tasks_each(tasks, free_visited, tasks);
    map_free(&tasks->threads);
    map_free(&tasks->processes);
    vec_free(&tasks->ended);
    free(tasks);
}
