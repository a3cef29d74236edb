/* A running target changes while it is being attached. The side band is therefore live before
 * procfs is read, and passes over procfs repeat until one finds nothing that the side band had not
 * told. A thread that is covered twice as a result is counted once by the readers. */
#include "live_internal.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#define MAX_PASSES 8
/* A thread that is stuck in its exit would otherwise be chased for ever. */
#define MAX_CHASES 64
#define THREADS_BETWEEN_DRAINS 64
#define REPAIR_INTERVAL_NS (250 * NS_PER_MS)

struct attach {
    struct live *live;
    bool repairs; /* threads that the map lacks have inherited their counters */
    int failure;  /* the first that should end a first attach */
    int32_t failed_id;
    int32_t refused_pid;
    bool saw_escape; /* a thread went before it was covered, and may have left heirs */
};

static void drain(struct live *live)
{
    side_band_apply(live, clock_now());
    if (live->origin != TIME_NEVER)
        return;
    /* The run begins when all threads are covered. Until then, keep the rings from overflowing. */
    for (size_t i = 0; i < live->plan.event_count; i++)
        vec_each (ring, &live->plan.lanes[i].rings)
            if (!live->plan.lanes[i].ring.backward)
                ring_discard(ring);
}

static void read_mappings(struct live *live, const struct thread *thread, uint64_t since)
{
    int result = address_space_read_procfs(thread_space_at(thread, TIME_NEVER), since);
    if (result == -EACCES || result == -EPERM)
        engine_notice(&live->engine, permissions_remedy(),
                      "the mappings of %s (%d) cannot be read, so its code has no names",
                      thread_name_at(thread, TIME_NEVER), thread->pid);
}

static void note_failure(struct attach *attach, int32_t pid, int32_t tid,
                         const struct task_status *status, int failure)
{
    struct live *live = attach->live;
    int32_t id = live->target.kind == TARGET_THREADS ? tid : pid;
    bool is_refusal = failure == -EACCES || failure == -EPERM;
    if (live->origin == TIME_NEVER && (!is_refusal || target_requires(&live->target, id))) {
        attach->failure = failure;
        attach->failed_id = pid;
        return;
    }
    attach->refused_pid = pid;
    map_put(&live->follow.unreachable, (uint32_t)pid, status->started);
    follow_report_refusal(live, pid, status->name, failure);
}

/* Returns false where the rest of the process need not be tried. */
static bool attach_thread(struct attach *attach, int32_t pid, int32_t tid)
{
    struct live *live = attach->live;
    if (tasks_find_live(live->tasks, tid))
        return true;
    struct task_status status;
    uint64_t now = clock_now();
    bool is_first = !tasks_find_process(live->tasks, pid);
    int result = procfs_status(pid, tid, &status) && !status.exiting
                     ? follow_found_thread(live, pid, tid, &status, attach->repairs, now)
                     : -ESRCH;
    attach->saw_escape |= result == -ESRCH && tid != pid && !tasks_find(live->tasks, tid, now);
    if (result == 0 && is_first)
        read_mappings(live, tasks_find_live(live->tasks, tid), 0);
    if (result == 0 || result == -ESRCH)
        return true;
    note_failure(attach, pid, tid, &status, result);
    return false;
}

static void attach_process(struct attach *attach, int32_t pid)
{
    struct live *live = attach->live;
    if (map_get(&live->follow.unreachable, (uint32_t)pid))
        return;
    struct id_list tids = {0};
    procfs_threads(pid, &tids);
    /* Draining after the listing makes the heirs on the list known. */
    for (size_t i = 0; i < tids.count; i++) {
        if (i % THREADS_BETWEEN_DRAINS == 0)
            drain(live);
        if (!attach_thread(attach, pid, tids.items[i]))
            break;
    }
    vec_free(&tids);
}

static void list_process(void *context, struct thread *thread)
{
    if (thread->tid > 0 && thread->ended == TIME_NEVER && !thread->previous_in_process)
        vec_push((struct id_list *)context, thread->pid);
}

void attach_list_known(struct live *live, const struct id_list *extra, struct id_list *pids)
{
    tasks_each(live->tasks, list_process, pids);
    vec_each (pid, extra)
        vec_push(pids, *pid);
}

static void attach_listed(struct attach *attach, const struct process_list *found)
{
    vec_each (process, found)
        if (!attach->failure)
            attach_process(attach, process->pid);
    struct live *live = attach->live;
    if (attach->saw_escape && live->plan.side_band->reach != REACH_CPU &&
        live->follow.chases++ < MAX_CHASES)
        live->follow.wants_rescan = true;
    attach->saw_escape = false;
}

static void make_pass(struct attach *attach, const struct id_list *extra)
{
    struct id_list seeds = {0};
    struct process_list found = {0};
    attach_list_known(attach->live, extra, &seeds);
    target_find(&attach->live->target, &seeds, &found);
    attach_listed(attach, &found);
    drain(attach->live);
    vec_free(&found);
    vec_free(&seeds);
}

static void reread_mappings(struct live *live, uint64_t since)
{
    struct id_list pids = {0};
    tasks_each(live->tasks, list_process, &pids);
    vec_each (pid, &pids) {
        if (live->origin == TIME_NEVER)
            drain(live);
        const struct thread *thread = tasks_find_process(live->tasks, *pid);
        if (thread)
            read_mappings(live, thread, since);
    }
    vec_free(&pids);
}

static int explain_failure(const struct attach *attach, struct error *error)
{
    const struct live *live = attach->live;
    int code = -attach->failure;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (code == EMFILE)
        return error_set(error, code,
                         "the hard limit of %llu open files is too low, as each thread needs "
                         "counters on each CPU; raise it (ulimit -Hn, or nofile in "
                         "/etc/security/limits.conf), or %suse --scope cpu",
                         (unsigned long long)limit.rlim_max,
                         live->permissions.machine ? "" : "run symtop as root and ");
    if (code == EACCES || code == EPERM)
        return error_set(error, code,
                         "process %d is not your process, or is setuid or protected from "
                         "debuggers; run symtop as its owner, or as root",
                         attach->failed_id);
    return error_set(error, code,
                     "cannot open counters on process %d: %s; try --scope cpu, as root",
                     attach->failed_id, strerror(code));
}

int attach_target(struct live *live, struct error *error)
{
    struct attach attach = {.live = live};
    struct follow *follow = &live->follow;
    if (live->target.kind == TARGET_COMMAND) {
        attach_process(&attach, live->command.pid);
    } else {
        for (int pass = 0; pass < MAX_PASSES && !attach.failure; pass++) {
            uint64_t opens_before = follow->direct_opens;
            follow->wants_rescan = false;
            make_pass(&attach, &live->target.roots);
            follow->wants_rescan |= follow->direct_opens != opens_before;
            if (!follow->wants_rescan)
                break;
        }
        /* A thread that had no counters yet has mapped code unseen. */
        if (live->plan.side_band->reach != REACH_CPU && !attach.failure)
            reread_mappings(live, 0);
    }
    if (!attach.failure && !follow->direct_opens && attach.refused_pid) {
        attach.failure = -EACCES;
        attach.failed_id = attach.refused_pid;
    }
    drain(live);
    /* Any sooner, a record would bring in a busy process before procfs had told of it. */
    if (live->target.kind == TARGET_MACHINE)
        tasks_admit_all(live->tasks);
    return attach.failure ? explain_failure(&attach, error) : 0;
}

void attach_more(struct live *live, const struct process_list *found)
{
    attach_listed(&(struct attach){.live = live}, found);
}

static void check_thread(void *context, struct thread *thread)
{
    struct live *live = context;
    struct task_status status;
    if (thread->tid <= 0 || thread->ended != TIME_NEVER)
        return;
    if (procfs_status(thread->pid, thread->tid, &status) && !status.exiting &&
        status.started <= thread->known_since + START_TIME_JITTER_NS)
        tasks_rename(live->tasks, thread, status.name, live->side_band.applied_until);
    else
        tasks_end(live->tasks, thread, clock_now());
}

void attach_repair_if_due(struct live *live)
{
    struct side_band *side = &live->side_band;
    uint64_t since = side->damaged_since, start = clock_now();
    if (since == TIME_NEVER || start < side->next_repair)
        return;
    side->damaged_since = TIME_NEVER;
    tasks_each(live->tasks, check_thread, live);
    reread_mappings(live, since);
    make_pass(&(struct attach){.live = live, .repairs = true}, &(struct id_list){0});
    /* Repairs hold up the rounds, so they get a tenth of the time at most. */
    side->next_repair = start + MAX(REPAIR_INTERVAL_NS, 10 * (clock_now() - start));
    engine_notice(&live->engine, "give symtop more CPU time, and do not stop it",
                  "news of threads and mappings was lost and read again from procfs; workers that "
                  "came and went meanwhile are missing or unnamed");
}
