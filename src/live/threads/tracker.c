#include "tracker.h"

#include <symtop/resolve.h>

#include <symtop/clock.h>

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

/* A clone that was under way while its parent's counters opened ends within this time. */
#define CLONE_IN_FLIGHT_NS NS_PER_S
/* Opening a child directly makes its own first child doubtful in turn; this ends the chain. */
#define MAX_DOUBTFUL_GENERATIONS 3

struct tracked_thread {
    struct counter_group *own_counters; /* those that are not inherited */
    uint64_t opened_at;                 /* when inheritable counters were opened on it, or 0 */
    unsigned generation;                /* how many of its line had them opened, itself included */
    bool was_gone;                      /* when those were to be opened */
    bool may_be_cloning;                /* since before they were open */
    bool is_target, is_changed, awaits_counters;
};

struct tracker {
    struct engine *engine;
    const struct target *target;
    struct plan *plan;
    struct capture *capture;
    struct accounting *accounting;
    struct pause_state *pauses;
    struct runtimes *runtimes;
    struct stack_copier *copier;
    struct bystander_filter *filter;
    struct tasks *tasks;
    uint64_t origin; /* TIME_NEVER during the attach */

    struct tracker_counts counts;
    size_t placeholders; /* processes in the map that stand for no real one */
    bool saw_fork, saw_exit, saw_last_exit, wants_scan;
    VEC(struct thread *) changed, opened_late;
    struct id_list emptied;   /* processes whose last thread has had its EXIT */
    struct id_list survivors; /* those of them that live on, after an exec took the counters */
};

static struct tracked_thread *tracked_of(const struct thread *thread)
{
    return thread->owner_data;
}

static void note_change(struct tracker *tracker, struct thread *thread)
{
    struct tracked_thread *tracked = tracked_of(thread);
    if (tracked->is_changed || thread->counts_from == TIME_NEVER)
        return;
    tracked->is_changed = true;
    vec_push(&tracker->changed, thread);
}

void tracker_report_refusal(struct tracker *tracker, int32_t pid, const char *name, int failure)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (failure == -EMFILE || failure == -ENFILE)
        engine_notice(tracker->engine, NOTICE_DESCRIPTOR_LIMIT, (unsigned long long)limit.rlim_max);
    else if (failure == -EACCES || failure == -EPERM)
        engine_notice(tracker->engine, NOTICE_NO_ACCESS, name, pid, permissions_remedy());
    else if (failure != -ESRCH)
        engine_notice(tracker->engine, NOTICE_CANNOT_SAMPLE, name, pid, strerror(-failure));
}

static bool has_side_band_on_cpus(const struct tracker *tracker)
{
    return tracker->plan->side_band->mode == COUNTERS_PER_CPU;
}

static int open_counters(struct tracker *tracker, enum counter_mode mode, int32_t tid,
                         struct counter_group **group)
{
    return capture_has_mode(tracker->capture, mode)
               ? capture_open_group(tracker->capture, mode, tid, group)
               : 0;
}

/* A FORK record does not prove that the child inherited: counters that opened while the parent was
 * inside clone get the record, but are not passed on. Only one clone per thread can be under way.
 */
static bool may_have_missed_inheritance(const struct thread *parent, uint64_t time)
{
    if (!parent || parent->ended != TIME_NEVER)
        return true;
    struct tracked_thread *tracked = tracked_of(parent);
    if (time <= tracked->opened_at)
        return true;
    bool was_cloning = tracked->may_be_cloning;
    tracked->may_be_cloning = false;
    return was_cloning && time - tracked->opened_at < CLONE_IN_FLIGHT_NS &&
           tracked->generation < MAX_DOUBTFUL_GENERATIONS;
}

/* No clone sleeps interruptibly, so a thread that does has none under way. */
static bool is_asleep(const struct thread *thread)
{
    struct task_status status;
    return procfs_status(thread->pid, thread->tid, &status) && status.state == 'S';
}

static void count_unopened(struct tracker *tracker, const struct thread *thread, uint64_t until)
{
    tracked_of(thread)->awaits_counters = false;
    if (thread->born >= tracker->origin && pause_state_admits(tracker->pauses, 0, thread->born))
        tracker->counts.unopened_ns += until - thread->born;
}

static void cover_new_thread(struct tracker *tracker, struct thread *thread,
                             const struct thread *parent)
{
    struct tracked_thread *tracked = tracked_of(thread);
    int result = 0;
    if (capture_has_mode(tracker->capture, COUNTERS_INHERITED) &&
        may_have_missed_inheritance(parent, thread->born)) {
        result = capture_open_group(tracker->capture, COUNTERS_INHERITED, thread->tid, NULL);
        tracked->may_be_cloning = result == 0 && !is_asleep(thread);
        tracked->opened_at = clock_now();
        tracked->was_gone = result == -ESRCH;
        tracked->generation = (parent ? tracked_of(parent)->generation : 0) + (result == 0);
        tracker->counts.direct_opens++;
        tracker->wants_scan = true;
        vec_push(&tracker->opened_late, thread);
    }
    if (result == 0 && tracked->is_target &&
        capture_has_mode(tracker->capture, COUNTERS_PER_THREAD)) {
        result = capture_open_group(tracker->capture, COUNTERS_PER_THREAD, thread->tid,
                                    &tracked->own_counters);
        tracked->awaits_counters = result == -ESRCH;
        if (result == 0)
            count_unopened(tracker, thread, clock_now());
    }
    if (result < 0)
        tracker_report_refusal(tracker, thread->pid, thread_name_at(thread, TIME_NEVER), result);
}

static bool is_target(const struct tracker *tracker, int32_t tid)
{
    if (tracker->target->kind == TARGET_THREADS)
        return tracker->origin == TIME_NEVER && target_requires(tracker->target, tid);
    return tracker->target->follows_children || tracker->origin == TIME_NEVER;
}

static void start_counting(struct tracker *tracker, struct thread *thread, uint64_t time)
{
    thread->counts_from = time;
    note_change(tracker, thread);
    if (thread->tid > 0)
        tracker->accounting->add_thread(tracker->accounting, thread);
}

static void read_missing_mappings(const struct thread *thread)
{
    struct address_space *space = thread_space_at(thread, TIME_NEVER);
    if (address_space_is_empty(space))
        address_space_read_procfs(space, 0);
}

static void on_added(void *context, struct thread *thread, struct thread *parent, uint64_t time)
{
    struct tracker *tracker = context;
    struct tracked_thread *tracked = thread->owner_data = mem_zalloc(1, sizeof *tracked);
    bool survives_exec = parent && parent->pid == thread->tid;
    tracked->is_target =
        is_target(tracker, thread->tid) || (survives_exec && tracked_of(parent)->is_target);
    thread->counts_from = TIME_NEVER;
    if (thread->born) {
        tracker->saw_fork = true;
        cover_new_thread(tracker, thread, parent);
    }
    /* With no known parent, it has nothing to inherit its mappings from. */
    if (thread->born && !parent)
        read_missing_mappings(thread);
    if (!tracked->is_target)
        return;
    bystander_filter_set_target(tracker->filter, thread->pid, true);
    if (thread->tid > 0)
        tracker->counts.live++;
    else
        tracker->placeholders++;
    tracker->counts.started += thread->born && time >= tracker->origin;
    /* Until its exec, a launched command is still a copy of symtop. */
    if (tracker->target->kind != TARGET_COMMAND || tracker->origin != TIME_NEVER)
        start_counting(tracker, thread, 0);
}

static void on_renamed(void *context, struct thread *thread, bool by_exec, uint64_t time)
{
    struct tracker *tracker = context;
    if (by_exec && tracked_of(thread)->is_target && thread->counts_from == TIME_NEVER)
        start_counting(tracker, thread, time);
    note_change(tracker, thread);
}

static void on_ended(void *context, struct thread *thread)
{
    struct tracker *tracker = context;
    struct tracked_thread *tracked = tracked_of(thread);
    capture_close_group(tracker->capture, tracked->own_counters);
    tracked->own_counters = NULL;
    stack_copier_forget(tracker->copier, thread->tid);
    tracker->saw_exit = true;
    if (!tracked->is_target)
        return;
    if (tracked->awaits_counters)
        count_unopened(tracker, thread, thread->ended);
    tracker->saw_last_exit |= --tracker->counts.live == 0;
    tracker->counts.exited += thread->ended >= tracker->origin;
    note_change(tracker, thread);
    tracker->accounting->end_thread(tracker->accounting, thread);
    if (!tasks_find_process(tracker->tasks, thread->pid))
        vec_push(&tracker->emptied, thread->pid);
}

static void on_forgotten(void *context, struct thread *thread)
{
    struct tracker *tracker = context;
    tracker->accounting->forget_thread(tracker->accounting, thread);
    runtimes_forget_thread(tracker->runtimes, thread);
    if (tracker->filter && !tasks_find_process(tracker->tasks, thread->pid))
        bystander_filter_set_target(tracker->filter, thread->pid, false);
    free(thread->owner_data);
}

struct tracker *tracker_new(const struct tracker_setup *setup)
{
    struct tracker *tracker = mem_zalloc(1, sizeof *tracker);
    *tracker = (struct tracker){.engine = setup->engine,
                                .target = setup->target,
                                .plan = setup->plan,
                                .capture = setup->capture,
                                .accounting = setup->accounting,
                                .pauses = setup->pauses,
                                .runtimes = setup->runtimes,
                                .copier = setup->copier,
                                .filter = setup->filter,
                                .origin = TIME_NEVER};
    struct task_callbacks callbacks = {.context = tracker,
                                       .added = on_added,
                                       .renamed = on_renamed,
                                       .ended = on_ended,
                                       .forgotten = on_forgotten};
    tracker->tasks =
        tasks_new(engine_store(setup->engine),
                  setup->target->follows_children ? TASKS_DESCENDANTS : TASKS_ADDED, &callbacks);
    return tracker;
}

void tracker_free(struct tracker *tracker)
{
    tracker->filter = NULL; /* the map cannot be asked while it is freed */
    tasks_free(tracker->tasks);
    vec_free(&tracker->changed);
    vec_free(&tracker->opened_late);
    vec_free(&tracker->emptied);
    vec_free(&tracker->survivors);
    free(tracker);
}

void tracker_begin(struct tracker *tracker, uint64_t origin)
{
    tracker->origin = origin;
}

bool tracker_has_begun(const struct tracker *tracker)
{
    return tracker->origin != TIME_NEVER;
}

struct tasks *tracker_tasks(const struct tracker *tracker)
{
    return tracker->tasks;
}

struct tracker_counts tracker_counts(const struct tracker *tracker)
{
    struct tracker_counts counts = tracker->counts;
    counts.live_processes = tasks_live_processes(tracker->tasks) - tracker->placeholders;
    return counts;
}

int tracker_add_found(struct tracker *tracker, int32_t pid, int32_t tid,
                      const struct task_status *status, bool inherited_already, uint64_t time)
{
    struct counter_group *own = NULL;
    int result =
        is_target(tracker, tid) ? open_counters(tracker, COUNTERS_PER_THREAD, tid, &own) : 0;
    if (result == 0 && !inherited_already)
        result = open_counters(tracker, COUNTERS_INHERITED, tid, NULL);
    if (result < 0) {
        capture_close_group(tracker->capture, own);
        return result;
    }
    struct thread *thread =
        tasks_add(tracker->tasks, pid, tid, status->parent_pid, status->name, time);
    thread->started = status->started;
    tracked_of(thread)->own_counters = own;
    /* A launched command waits at its gate, so it has no clone under way. */
    if (!inherited_already &&
        (tracker->target->kind != TARGET_COMMAND || tracker->origin != TIME_NEVER)) {
        tracked_of(thread)->opened_at = clock_now();
        tracked_of(thread)->may_be_cloning = true;
    }
    tracker->counts.direct_opens++;
    return 0;
}

void tracker_add_sampled(struct tracker *tracker, int32_t pid, int32_t tid, uint64_t time)
{
    /* The kernel gives 0 for the idle task and for tasks outside our pid namespace, and -1 for one
     * that has given up its id. */
    if (tid <= 0) {
        tasks_add(tracker->tasks, tid, tid, 0, tid ? "[exiting]" : "[no pid]", time);
        return;
    }
    struct task_status status = {.name = "[unknown]"};
    uint64_t now = clock_now();
    bool lives = procfs_status(pid, tid, &status) && !status.exiting;
    struct thread *thread =
        tasks_add(tracker->tasks, pid, tid, status.parent_pid, status.name, now);
    thread->started = status.started;
    read_missing_mappings(thread);
    if (!lives)
        tasks_end(tracker->tasks, thread, now);
}

/* A login's first process descends from no process of the user, nor a restarted server from the one
 * before, but they exec. */
static void adopt_exec(struct tracker *tracker, const struct record *record)
{
    const struct target *target = tracker->target;
    if (record->type != PERF_RECORD_COMM || !(record->misc & PERF_RECORD_MISC_COMM_EXEC) ||
        !target->follows_children || tasks_find(tracker->tasks, record->pid, record->time))
        return;
    struct task_status status;
    bool belongs = target->kind == TARGET_USER ? procfs_user(record->pid) == target->user
                                               : target_follows_name(target, record->comm);
    if (belongs && procfs_status(record->pid, record->pid, &status))
        tracker_add_found(tracker, record->pid, record->pid, &status, false, record->time);
}

void tracker_apply(struct tracker *tracker, const struct record *record)
{
    /* Tasks outside our pid namespace all have id 0. */
    if (record->tid <= 0)
        return;
    adopt_exec(tracker, record);
    tasks_apply(tracker->tasks, record);
}

/* An exec that makes a process undumpable removes its counters, with an EXIT record. */
static void find_survivors(struct tracker *tracker, uint64_t time)
{
    bool exec_will_tell = has_side_band_on_cpus(tracker) && tracker->counts.live;
    vec_each (pid, &tracker->emptied) {
        struct task_status status;
        if (exec_will_tell || tasks_find_process(tracker->tasks, *pid) ||
            (kill(*pid, 0) < 0 && errno == ESRCH))
            continue;
        const struct thread *leader = tasks_find(tracker->tasks, *pid, time);
        if (leader && procfs_status(*pid, *pid, &status) && !status.exiting &&
            status.started <= leader->started + START_TIME_JITTER_NS)
            vec_push(&tracker->survivors, *pid);
    }
    tracker->emptied.count = 0;
}

/* Until its counters opened, a thread may have mapped code, or exited, with no record. */
static void check_late_threads(struct tracker *tracker)
{
    vec_each (late, &tracker->opened_late) {
        struct thread *thread = *late;
        uint64_t now = clock_now();
        if (thread->ended != TIME_NEVER || has_side_band_on_cpus(tracker))
            continue;
        if (tracked_of(thread)->was_gone)
            tasks_end(tracker->tasks, thread, now);
        else if (thread->tid == thread->pid)
            address_space_read_procfs(thread_space_at(thread, now), now);
    }
    tracker->opened_late.count = 0;
}

bool tracker_publish(struct tracker *tracker, uint64_t time, struct batch *batch)
{
    check_late_threads(tracker);
    find_survivors(tracker, time);
    if (tracker->saw_fork)
        pause_state_reapply(tracker->pauses, time);
    tracker->saw_fork = false;

    vec_each (thread, &tracker->changed) {
        tracked_of(*thread)->is_changed = false;
        vec_push(&batch->threads, thread_update_of(*thread));
    }
    tracker->changed.count = 0;

    bool needs_attention = tracker->saw_last_exit || tracker_needs_scan(tracker);
    tracker->saw_last_exit = false;
    return needs_attention;
}

static void mark_changed(void *tracker, struct thread *thread)
{
    note_change(tracker, thread);
}

void tracker_mark_all_changed(struct tracker *tracker)
{
    tasks_each(tracker->tasks, mark_changed, tracker);
}

void tracker_request_scan(struct tracker *tracker)
{
    tracker->wants_scan = true;
}

bool tracker_needs_scan(const struct tracker *tracker)
{
    return tracker->wants_scan || tracker->survivors.count;
}

void tracker_begin_scan(struct tracker *tracker, struct id_list *survivors)
{
    vec_each (pid, &tracker->survivors)
        vec_push(survivors, *pid);
    tracker->survivors.count = 0;
    tracker->wants_scan = false;
}

static void list_process(void *context, struct thread *thread)
{
    if (thread->tid > 0 && thread->ended == TIME_NEVER && !thread->previous_in_process)
        vec_push((struct id_list *)context, thread->pid);
}

void tracker_list_processes(const struct tracker *tracker, struct id_list *pids)
{
    tasks_each(tracker->tasks, list_process, pids);
}

static void list_live_thread(void *tids, struct thread *thread)
{
    if (thread->tid > 0 && thread->ended == TIME_NEVER)
        vec_push((struct id_list *)tids, thread->tid);
}

/* As at the attach, a clone that is under way now misses the new counters. */
static void mark_opened(void *now, struct thread *thread)
{
    struct tracked_thread *tracked = tracked_of(thread);
    tracked->opened_at = *(uint64_t *)now;
    tracked->may_be_cloning = true;
    tracked->generation = 0;
}

bool tracker_resize_copies(struct tracker *tracker, uint32_t stack_bytes)
{
    struct plan *plan = tracker->plan;
    struct id_list tids = {0};
    tasks_each(tracker->tasks, list_live_thread, &tids);
    size_t done = 0;
    while (done < plan->event_count &&
           capture_resize_copies(tracker->capture, &plan->sets[done], stack_bytes, tids.items,
                                 tids.count) == 0)
        done++;
    vec_free(&tids);
    uint64_t now = clock_now();
    if (done && plan->sets[0].mode == COUNTERS_INHERITED)
        tasks_each(tracker->tasks, mark_opened, &now);
    pause_state_note_new_counters(tracker->pauses, now);
    return done;
}

/* A thread that inherited the counters of only some CPUs may end with no record. */
static void end_if_gone(void *context, struct thread *thread)
{
    struct tracker *tracker = context;
    struct task_status status;
    if (thread->tid > 0 && thread->ended == TIME_NEVER &&
        !tasks_find_live(tracker->tasks, thread->pid) &&
        !procfs_process_lives(thread->pid, &status))
        tasks_end(tracker->tasks, thread, clock_now());
}

void tracker_end_missed_exits(struct tracker *tracker)
{
    if (!has_side_band_on_cpus(tracker))
        tasks_each(tracker->tasks, end_if_gone, tracker);
}

void tracker_close_unused_counters(struct tracker *tracker)
{
    if (tracker->saw_exit)
        capture_sweep(tracker->capture);
    tracker->saw_exit = false;
}
