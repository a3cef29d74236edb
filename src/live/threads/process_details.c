#include "process_details.h"

#include <symtop/clock.h>
#include <symtop/procfs.h>
#include <symtop/services.h>
#include <symtop/text.h>
#include <symtop/thread_start.h>

#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define REREAD_NS (5 * NS_PER_S)
/* A server sets its workers' titles, and a launcher their cgroup and user, just after the fork. */
#define FIRST_REREAD_NS (300 * NS_PER_MS)
/* A thread's samples may follow the update of its end by this much. */
#define FORGET_AFTER_NS (5 * NS_PER_S)
#define LONGEST_WAIT_NS (200 * NS_PER_MS)
#define MAX_ANCESTORS 6
#define MAX_REQUESTS 4096
#define CACHED_SERVICES 64

struct detailed_process {
    int32_t pid;
    uint32_t parent, threads;
    uint64_t due, delay; /* of the next read, on the samples' clock */
    uint64_t told_in;    /* the value of `round` */
    struct process_update *last;
};

struct details_request {
    uint32_t process;
    int32_t pids[1 + MAX_ANCESTORS]; /* its own first; ended by 0 where there are fewer */
};

struct ended_serial {
    uint64_t time;
    uint32_t thread;
};

struct cached_service {
    char cgroup[CGROUP_SIZE], name[SERVICE_SIZE];
};

struct process_details {
    bool with_titles, has_thread;
    pthread_t thread;

    /* The thread's own. */
    struct cached_service services[CACHED_SERVICES];
    struct map user_names; /* by uid */

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    struct map process_of; /* by thread serial; the low bit tells that the thread has ended */
    struct map processes;  /* by serial */
    VEC(struct ended_serial) ended; /* oldest first */
    VEC(struct details_request) requests;
    VEC(struct process_update) ready;
    uint64_t round;
    bool is_reading, must_end;
};

static void name_user(struct process_details *details, uid_t uid, struct process_update *update)
{
    char *name = map_get_pointer(&details->user_names, uid);
    if (!name) {
        struct passwd entry, *found;
        char room[4096];
        getpwuid_r(uid, &entry, room, sizeof room, &found);
        name = found ? mem_strdup(found->pw_name) : mem_printf("%u", uid);
        map_put_pointer(&details->user_names, uid, name);
    }
    text_copy(update->user, sizeof update->user, name);
}

static bool read_owner(struct process_details *details, int32_t pid, struct process_update *update)
{
    /* The folder is the effective user's, whom ps shows too. That costs far less than the status.
     */
    char folder[32];
    struct stat status;
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    if (stat(folder, &status) < 0 || !procfs_cgroup(pid, update->cgroup, sizeof update->cgroup))
        return false;
    name_user(details, status.st_uid, update);
    struct cached_service *service =
        &details->services[hash_bytes(update->cgroup, strlen(update->cgroup)) % CACHED_SERVICES];
    if (strcmp(service->cgroup, update->cgroup) != 0) {
        text_copy(service->cgroup, sizeof service->cgroup, update->cgroup);
        service_name(update->cgroup, "", service->name, sizeof service->name);
    }
    text_copy(update->service, sizeof update->service, service->name);
    return true;
}

/* These start their children in other cgroups, or as other users. */
static bool is_launcher(int32_t pid)
{
    static const char *const names[] = {
        "systemd", "containerd-shim", "runc", "crun", "conmon", "sshd",
        "cron",    "crond",           "sudo", "su"};
    struct task_status status = {0};
    procfs_status(pid, pid, &status);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(status.name, names[i]) == 0)
            return true;
    return false;
}

static bool read_process(struct process_details *details, const struct details_request *request,
                         struct process_update *update)
{
    int32_t pid = request->pids[0];
    *update = (struct process_update){.process = request->process};
    if (read_owner(details, pid, update)) {
        if (details->with_titles)
            procfs_command_line(pid, update->title, sizeof update->title);
        update->resident_bytes = procfs_resident_bytes(pid);
        return true;
    }
    update->is_inherited = true;
    for (size_t i = 1; i < COUNT_OF(request->pids) && request->pids[i]; i++)
        if (read_owner(details, request->pids[i], update))
            return !is_launcher(request->pids[i]);
    return false;
}

static void keep_result(struct process_details *details, struct process_update *update)
{
    struct detailed_process *process = map_get_pointer(&details->processes, update->process);
    /* A process that has exited has neither memory nor a command line, and its cgroup may be reset.
     */
    if (!process || (process->last && (update->is_inherited || !update->resident_bytes)))
        return;
    if (!process->last)
        process->last = mem_zalloc(1, sizeof *process->last);
    *process->last = *update;
    vec_push(&details->ready, *update);
}

static void *read_requests(void *context)
{
    struct process_details *details = context;
    pthread_mutex_lock(&details->lock);
    while (!details->must_end) {
        if (!(details->is_reading = details->requests.count)) {
            pthread_cond_broadcast(&details->changed);
            pthread_cond_wait(&details->changed, &details->lock);
            continue;
        }
        /* The newest is the likeliest to be still there. */
        struct details_request request = details->requests.items[--details->requests.count];
        struct process_update update;
        pthread_mutex_unlock(&details->lock);
        bool is_read = read_process(details, &request, &update);
        pthread_mutex_lock(&details->lock);
        if (is_read)
            keep_result(details, &update);
    }
    pthread_mutex_unlock(&details->lock);
    return NULL;
}

struct process_details *process_details_new(bool with_titles)
{
    struct process_details *details = mem_zalloc(1, sizeof *details);
    details->with_titles = with_titles;
    pthread_mutex_init(&details->lock, NULL);
    pthread_cond_init(&details->changed, NULL);
    details->has_thread =
        thread_start(&details->thread, "symtop-procs", read_requests, details) == 0;
    return details;
}

static void free_process(struct detailed_process *process)
{
    free(process->last);
    free(process);
}

void process_details_free(struct process_details *details)
{
    pthread_mutex_lock(&details->lock);
    details->must_end = true;
    pthread_cond_broadcast(&details->changed);
    pthread_mutex_unlock(&details->lock);
    if (details->has_thread)
        pthread_join(details->thread, NULL);
    map_each (slot, &details->processes)
        free_process((struct detailed_process *)(uintptr_t)slot->value);
    map_each (slot, &details->user_names)
        free((char *)(uintptr_t)slot->value);
    map_free(&details->user_names);
    map_free(&details->processes);
    map_free(&details->process_of);
    vec_free(&details->ended);
    vec_free(&details->requests);
    vec_free(&details->ready);
    pthread_cond_destroy(&details->changed);
    pthread_mutex_destroy(&details->lock);
    free(details);
}

static void forget_ended(struct process_details *details, uint64_t now)
{
    size_t done = 0;
    for (; done < details->ended.count && details->ended.items[done].time + FORGET_AFTER_NS < now;
         done++) {
        uint32_t thread = details->ended.items[done].thread;
        uint64_t serial = map_get(&details->process_of, thread) >> 1;
        struct detailed_process *process = map_get_pointer(&details->processes, serial);
        map_remove(&details->process_of, thread);
        if (--process->threads == 0) {
            map_remove(&details->processes, serial);
            free_process(process);
        }
    }
    details->ended.count -= done;
    if (done)
        memmove(details->ended.items, details->ended.items + done,
                details->ended.count * sizeof *details->ended.items);
}

static void note_thread(struct process_details *details, const struct thread_update *update,
                        uint64_t now)
{
    uint64_t known = map_get(&details->process_of, update->thread);
    bool has_ended = update->ended != TIME_NEVER;
    if (update->pid <= 0 || !update->process || known & 1)
        return;
    uint64_t serial = known ? known >> 1 : update->process;
    struct detailed_process *process = map_get_pointer(&details->processes, serial);
    if (!process) {
        process = mem_zalloc(1, sizeof *process);
        *process = (struct detailed_process){.pid = update->pid, .parent = update->parent_process};
        map_put_pointer(&details->processes, serial, process);
    }
    process->threads += !known;
    map_put(&details->process_of, update->thread, serial << 1 | has_ended);
    if (has_ended)
        vec_push(&details->ended, (struct ended_serial){now, update->thread});
    else if (known && update->tid == update->pid) /* perhaps an exec */
        process->due = 0;
}

static void request_read(struct process_details *details, uint32_t serial,
                         const struct detailed_process *process)
{
    struct details_request request = {.process = serial};
    for (size_t i = 0; process && i < COUNT_OF(request.pids); i++) {
        request.pids[i] = process->pid;
        process = map_get_pointer(&details->processes, process->parent);
    }
    if (details->has_thread && details->requests.count < MAX_REQUESTS)
        vec_push(&details->requests, request);
}

static void note_sample(struct process_details *details, const struct batch_sample *sample)
{
    uint32_t serial = (uint32_t)(map_get(&details->process_of, sample->thread) >> 1);
    struct detailed_process *process = map_get_pointer(&details->processes, serial);
    if (!process)
        return;
    if (process->told_in != details->round && process->last)
        vec_push(&details->ready, *process->last);
    process->told_in = details->round;
    if (sample->time < process->due)
        return;
    process->delay = process->delay ? REREAD_NS : FIRST_REREAD_NS;
    process->due = sample->time + process->delay;
    request_read(details, serial, process);
}

void process_details_exchange(struct process_details *details, struct batch *batch)
{
    uint64_t now = batch->threads.count ? clock_now() : 0;
    pthread_mutex_lock(&details->lock);
    forget_ended(details, now);
    vec_each (update, &batch->threads)
        note_thread(details, update, now);
    vec_each (sample, &batch->samples)
        note_sample(details, sample);
    vec_each (update, &details->ready)
        vec_push(&batch->processes, *update);
    details->ready.count = 0;
    if (details->requests.count && !details->is_reading)
        pthread_cond_broadcast(&details->changed);
    pthread_mutex_unlock(&details->lock);
}

void process_details_await(struct process_details *details)
{
    struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + LONGEST_WAIT_NS);
    pthread_mutex_lock(&details->lock);
    while ((details->requests.count || details->is_reading) &&
           pthread_cond_timedwait(&details->changed, &details->lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&details->lock);
}

void process_details_repeat(struct process_details *details)
{
    pthread_mutex_lock(&details->lock);
    details->round++;
    pthread_mutex_unlock(&details->lock);
}
