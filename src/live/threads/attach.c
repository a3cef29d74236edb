#include "attach.h"

#include <symtop/clock.h>

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#define MAX_PASSES 8
/* A thread that is stuck in its exit would otherwise cause scans for ever. */
#define MAX_EXTRA_SCANS 64
#define THREADS_BETWEEN_DRAINS 64
#define REPAIR_INTERVAL_NS (250 * NS_PER_MS)

struct attach {
    struct engine *engine;
    const struct target *target;
    const struct plan *plan;
    struct tracker *tracker;
    struct tasks *tasks;
    struct side_rings *side;
    struct map refused; /* pid -> start time, of live processes that cannot be sampled */
    uint64_t extra_scans, next_repair;

    bool is_repairing;  /* threads that the map lacks have inherited their counters */
    bool missed_thread; /* one ended before it was covered, and may have left children */
    /* Of the first attach. */
    int failure;
    int32_t failed_pid, refused_pid;
};

struct attach *attach_new(struct engine *engine, const struct target *target,
                          const struct plan *plan, struct tracker *tracker, struct side_rings *side)
{
    struct attach *attach = mem_zalloc(1, sizeof *attach);
    *attach = (struct attach){.engine = engine,
                              .target = target,
                              .plan = plan,
                              .tracker = tracker,
                              .tasks = tracker_tasks(tracker),
                              .side = side};
    return attach;
}

void attach_free(struct attach *attach)
{
    map_free(&attach->refused);
    free(attach);
}

static void drain(struct attach *attach)
{
    side_rings_apply(attach->side, clock_now());
    if (tracker_has_begun(attach->tracker))
        return;
    /* The run begins when all threads are covered. Until then, keep the rings from overflowing. */
    for (size_t i = 0; i < attach->plan->event_count; i++)
        vec_each (ring, &attach->plan->sets[i].rings)
            if (!attach->plan->sets[i].ring.backward)
                ring_discard(ring);
}

static void read_mappings(struct attach *attach, const struct thread *thread, uint64_t since)
{
    int result = address_space_read_procfs(thread_space_at(thread, TIME_NEVER), since);
    if (result == -EACCES || result == -EPERM)
        engine_notice(attach->engine, NOTICE_UNREADABLE_MAPPINGS,
                      thread_name_at(thread, TIME_NEVER), thread->pid, permissions_remedy());
}

static void note_failure(struct attach *attach, int32_t pid, int32_t tid,
                         const struct task_status *status, int failure)
{
    int32_t id = attach->target->kind == TARGET_THREADS ? tid : pid;
    bool is_refusal = failure == -EACCES || failure == -EPERM;
    if (!tracker_has_begun(attach->tracker) &&
        (!is_refusal || target_requires(attach->target, id))) {
        attach->failure = failure;
        attach->failed_pid = pid;
        return;
    }
    attach->refused_pid = pid;
    map_put(&attach->refused, (uint32_t)pid, status->started);
    tracker_report_refusal(attach->tracker, pid, status->name, failure);
}

/* Returns false where the rest of the process need not be tried. */
static bool attach_thread(struct attach *attach, int32_t pid, int32_t tid)
{
    if (tasks_find_live(attach->tasks, tid))
        return true;
    struct task_status status = {0};
    uint64_t now = clock_now();
    bool is_first = !tasks_find_process(attach->tasks, pid);
    int result = -ESRCH;
    errno = 0;
    if (procfs_status(pid, tid, &status) && !status.exiting)
        result = tracker_add_found(attach->tracker, pid, tid, &status, attach->is_repairing, now);
    else if (errno == EMFILE) /* the counters have taken the last descriptor */
        result = -EMFILE;
    attach->missed_thread |= result == -ESRCH && tid != pid && !tasks_find(attach->tasks, tid, now);
    if (result == 0 && is_first)
        read_mappings(attach, tasks_find_live(attach->tasks, tid), 0);
    if (result == 0 || result == -ESRCH)
        return true;
    note_failure(attach, pid, tid, &status, result);
    return false;
}

static void attach_process(struct attach *attach, int32_t pid)
{
    if (map_get(&attach->refused, (uint32_t)pid))
        return;
    struct id_list tids = {0};
    procfs_threads(pid, &tids);
    /* Draining after the listing makes known the listed threads that inherited their counters. */
    for (size_t i = 0; i < tids.count; i++) {
        if (i % THREADS_BETWEEN_DRAINS == 0)
            drain(attach);
        if (!attach_thread(attach, pid, tids.items[i]))
            break;
    }
    vec_free(&tids);
}

void attach_more(struct attach *attach, const struct process_list *found)
{
    vec_each (process, found)
        if (!attach->failure)
            attach_process(attach, process->pid);
    if (attach->missed_thread && attach->plan->side_band->mode != COUNTERS_PER_CPU &&
        attach->extra_scans++ < MAX_EXTRA_SCANS)
        tracker_request_scan(attach->tracker);
    attach->missed_thread = false;
}

static void make_pass(struct attach *attach, const struct id_list *roots)
{
    struct id_list seeds = {0};
    struct process_list found = {0};
    if (!attach->is_repairing)
        tracker_begin_scan(attach->tracker, &seeds);
    tracker_list_processes(attach->tracker, &seeds);
    vec_each (pid, roots)
        vec_push(&seeds, *pid);
    target_find(attach->target, &seeds, &found);
    attach_more(attach, &found);
    drain(attach);
    vec_free(&found);
    vec_free(&seeds);
}

static void reread_mappings(struct attach *attach, uint64_t since)
{
    struct id_list pids = {0};
    tracker_list_processes(attach->tracker, &pids);
    vec_each (pid, &pids) {
        if (!tracker_has_begun(attach->tracker))
            drain(attach);
        const struct thread *thread = tasks_find_process(attach->tasks, *pid);
        if (thread)
            read_mappings(attach, thread, since);
    }
    vec_free(&pids);
}

static int explain_failure(const struct attach *attach, struct error *error)
{
    int code = -attach->failure;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (code == EMFILE)
        return error_set(error, code,
                         "the hard limit of %llu open files is too low, as each thread needs "
                         "counters on each CPU; raise it (ulimit -Hn, or nofile in "
                         "/etc/security/limits.conf), or %suse --scope cpu",
                         (unsigned long long)limit.rlim_max,
                         attach->plan->permissions.machine ? "" : "run symtop as root and ");
    if (code == EACCES || code == EPERM)
        return error_set(error, code,
                         "process %d is not your process, or is setuid or protected from "
                         "debuggers; run symtop as its owner, or as root",
                         attach->failed_pid);
    return error_set(error, code,
                     "cannot open counters on process %d: %s; try --scope cpu, as root",
                     attach->failed_pid, strerror(code));
}

static void attach_running_target(struct attach *attach)
{
    for (int pass = 0; pass < MAX_PASSES && !attach->failure; pass++) {
        uint64_t opens_before = tracker_counts(attach->tracker).direct_opens;
        make_pass(attach, &attach->target->roots);
        if (tracker_counts(attach->tracker).direct_opens != opens_before)
            tracker_request_scan(attach->tracker);
        if (!tracker_needs_scan(attach->tracker))
            break;
    }
    /* A thread that had no counters yet has mapped code unseen. */
    if (attach->plan->side_band->mode != COUNTERS_PER_CPU && !attach->failure)
        reread_mappings(attach, 0);
}

int attach_target(struct attach *attach, struct error *error)
{
    if (attach->target->kind == TARGET_COMMAND)
        attach_process(attach, attach->target->roots.items[0]);
    else
        attach_running_target(attach);
    if (!attach->failure && !tracker_counts(attach->tracker).direct_opens && attach->refused_pid) {
        attach->failure = -EACCES;
        attach->failed_pid = attach->refused_pid;
    }
    drain(attach);
    /* Any sooner, a record would bring in a busy process before procfs had told of it. */
    if (attach->target->kind == TARGET_MACHINE)
        tasks_admit_all(attach->tasks);
    return attach->failure ? explain_failure(attach, error) : 0;
}

static void check_thread(void *context, struct thread *thread)
{
    struct attach *attach = context;
    struct task_status status;
    if (thread->tid <= 0 || thread->ended != TIME_NEVER)
        return;
    if (procfs_status(thread->pid, thread->tid, &status) && !status.exiting &&
        status.started <= thread->known_since + START_TIME_JITTER_NS)
        tasks_rename(attach->tasks, thread, status.name, side_rings_applied_until(attach->side));
    else
        tasks_end(attach->tasks, thread, clock_now());
}

void attach_repair_if_due(struct attach *attach)
{
    uint64_t since = side_rings_lost_since(attach->side), start = clock_now();
    if (since == TIME_NEVER || start < attach->next_repair)
        return;
    side_rings_clear_loss(attach->side);
    tasks_each(attach->tasks, check_thread, attach);
    reread_mappings(attach, since);
    attach->is_repairing = true;
    make_pass(attach, &(struct id_list){0});
    attach->is_repairing = false;
    /* Repairs hold up the rounds, so they get a tenth of the time at most. */
    attach->next_repair = start + MAX(REPAIR_INTERVAL_NS, 10 * (clock_now() - start));
    engine_notice(attach->engine, NOTICE_LOST_SIDE_BAND);
}

size_t attach_count_refused(struct attach *attach)
{
    struct id_list ended = {0};
    map_each (slot, &attach->refused) {
        struct task_status status;
        if (!procfs_process_lives((int32_t)slot->key, &status) ||
            status.started > slot->value + START_TIME_JITTER_NS)
            vec_push(&ended, (int32_t)slot->key);
    }
    vec_each (pid, &ended)
        map_remove(&attach->refused, (uint32_t)*pid);
    vec_free(&ended);
    return attach->refused.count;
}
