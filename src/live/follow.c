#include "../engine/resolve.h"
#include "live_internal.h"
#include "outputs.h"
#include "wall.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

/* A clone that was under way while its parent's counters opened ends within this time. */
#define CLONE_IN_FLIGHT_NS NS_PER_S
/* Opening a child directly makes its own first child doubtful in turn; this ends the chain. */
#define MAX_DOUBTFUL_GENERATIONS 3

struct followed {
    struct counter_group *own_counters; /* those that are not inherited */
    uint64_t opened_at;                 /* when inheritable counters were opened on it, or 0 */
    unsigned generation;
    bool was_gone; /* when those were to be opened */
    bool has_forked, is_target, is_changed, awaits_counters;
};

static struct followed *followed_of(const struct thread *thread)
{
    return thread->owner_data;
}

static void note_change(struct live *live, struct thread *thread)
{
    struct followed *followed = followed_of(thread);
    if (followed->is_changed || thread->counts_from == TIME_NEVER)
        return;
    followed->is_changed = true;
    vec_push(&live->follow.changed, thread);
}

void follow_report_refusal(struct live *live, int32_t pid, const char *name, int failure)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (failure == -EMFILE || failure == -ENFILE)
        engine_notice(&live->engine,
                      "raise it (ulimit -Hn), or run symtop as root with --scope cpu",
                      "some threads are not sampled, since the limit of %llu open files is reached",
                      (unsigned long long)limit.rlim_max);
    else if (failure == -EACCES || failure == -EPERM)
        engine_notice(&live->engine, permissions_remedy(),
                      "no access to %s (%d), which is setuid, protected or another user's", name,
                      pid);
    else if (failure != -ESRCH)
        engine_notice(&live->engine, "try --scope cpu, as root", "cannot sample %s (%d): %s", name,
                      pid, strerror(-failure));
}

static int open_counters(struct live *live, enum reach reach, int32_t tid,
                         struct counter_group **group)
{
    return capture_has_reach(live->capture, reach)
               ? capture_open_group(live->capture, reach, tid, group)
               : 0;
}

/* A FORK record does not prove that the child inherited: counters that opened while the parent was
 * inside clone get the record, but are not passed on. Only one clone per thread can be under way.
 */
static bool may_have_missed_inheritance(const struct thread *parent, uint64_t time)
{
    if (!parent || parent->ended != TIME_NEVER)
        return true;
    struct followed *followed = followed_of(parent);
    if (time <= followed->opened_at)
        return true;
    bool is_first = !followed->has_forked;
    followed->has_forked = true;
    return is_first && followed->opened_at && time - followed->opened_at < CLONE_IN_FLIGHT_NS &&
           followed->generation < MAX_DOUBTFUL_GENERATIONS;
}

static void count_unopened(struct live *live, const struct thread *thread, uint64_t until)
{
    followed_of(thread)->awaits_counters = false;
    if (thread->born >= live->origin && !event_pauses_cover(&live->pauses[0], thread->born))
        live->follow.unopened_ns += until - thread->born;
}

static void cover_newborn(struct live *live, struct thread *thread, const struct thread *parent)
{
    struct followed *followed = followed_of(thread);
    int result = 0;
    if (capture_has_reach(live->capture, REACH_FAMILY) &&
        may_have_missed_inheritance(parent, thread->born)) {
        result = capture_open_group(live->capture, REACH_FAMILY, thread->tid, NULL);
        followed->opened_at = clock_now();
        followed->was_gone = result == -ESRCH;
        followed->generation = parent ? followed_of(parent)->generation + 1 : 1;
        live->follow.direct_opens++;
        live->follow.wants_rescan = true;
        vec_push(&live->follow.opened_late, thread);
    }
    if (result == 0 && followed->is_target && capture_has_reach(live->capture, REACH_THREAD)) {
        result =
            capture_open_group(live->capture, REACH_THREAD, thread->tid, &followed->own_counters);
        followed->awaits_counters = result == -ESRCH;
        if (result == 0)
            count_unopened(live, thread, clock_now());
    }
    if (result < 0)
        follow_report_refusal(live, thread->pid, thread_name_at(thread, TIME_NEVER), result);
}

static bool is_target(const struct live *live, int32_t tid)
{
    if (live->target.kind == TARGET_THREADS)
        return live->origin == TIME_NEVER && target_requires(&live->target, tid);
    return live->target.follows_children || live->origin == TIME_NEVER;
}

static void start_counting(struct live *live, struct thread *thread, uint64_t time)
{
    thread->counts_from = time;
    note_change(live, thread);
    if (live->wall && thread->tid > 0)
        wall_add_thread(live->wall, thread);
}

static void on_added(void *context, struct thread *thread, struct thread *parent, uint64_t time)
{
    struct live *live = context;
    struct followed *followed = thread->owner_data = mem_zalloc(1, sizeof *followed);
    bool survives_exec = parent && parent->pid == thread->tid;
    followed->is_target =
        is_target(live, thread->tid) || (survives_exec && followed_of(parent)->is_target);
    thread->counts_from = TIME_NEVER;
    if (thread->born) {
        live->follow.saw_fork = true;
        cover_newborn(live, thread, parent);
    }
    /* With no known parent, it has nothing to inherit its mappings from. */
    struct address_space *space = thread_space_at(thread, TIME_NEVER);
    if (thread->born && !parent && address_space_is_empty(space))
        address_space_read_procfs(space, 0);
    if (!followed->is_target)
        return;
    if (thread->tid > 0)
        live->follow.live++;
    else
        live->follow.placeholders++;
    live->follow.started += thread->born && time >= live->origin;
    /* Until its exec, a launched command is still a copy of symtop. */
    if (live->target.kind != TARGET_COMMAND || live->origin != TIME_NEVER)
        start_counting(live, thread, 0);
}

static void on_renamed(void *context, struct thread *thread, bool by_exec, uint64_t time)
{
    struct live *live = context;
    if (by_exec && followed_of(thread)->is_target && thread->counts_from == TIME_NEVER)
        start_counting(live, thread, time);
    note_change(live, thread);
}

static void on_ended(void *context, struct thread *thread)
{
    struct live *live = context;
    struct followed *followed = followed_of(thread);
    capture_close_group(live->capture, followed->own_counters);
    followed->own_counters = NULL;
    live->follow.saw_exit = true;
    if (!followed->is_target)
        return;
    if (followed->awaits_counters)
        count_unopened(live, thread, thread->ended);
    live->follow.saw_last_exit |= --live->follow.live == 0;
    live->follow.exited += thread->ended >= live->origin;
    note_change(live, thread);
    if (live->wall)
        wall_end_thread(live->wall, thread);
    if (!tasks_find_process(live->tasks, thread->pid))
        vec_push(&live->follow.emptied, thread->pid);
}

static void on_forgotten(void *context, struct thread *thread)
{
    struct live *live = context;
    if (live->wall)
        wall_forget_thread(live->wall, thread);
    free(thread->owner_data);
}

struct tasks *follow_new_map(struct live *live)
{
    enum task_filter reach = live->target.follows_children || live->target.kind == TARGET_MACHINE
                                 ? TASKS_DESCENDANTS
                                 : TASKS_ADDED;
    return tasks_new(live->engine.store, reach,
                     &(struct task_callbacks){live, on_added, on_renamed, on_ended, on_forgotten});
}

int follow_found_thread(struct live *live, int32_t pid, int32_t tid,
                        const struct task_status *status, bool inherited_already, uint64_t time)
{
    struct counter_group *own = NULL;
    int result = is_target(live, tid) ? open_counters(live, REACH_THREAD, tid, &own) : 0;
    if (result == 0 && !inherited_already)
        result = open_counters(live, REACH_FAMILY, tid, NULL);
    if (result < 0) {
        capture_close_group(live->capture, own);
        return result;
    }
    struct thread *thread =
        tasks_add(live->tasks, pid, tid, status->parent_pid, status->name, time);
    thread->started = status->started;
    followed_of(thread)->own_counters = own;
    /* A launched command waits at its gate, so it has no clone under way. */
    if (!inherited_already && (live->target.kind != TARGET_COMMAND || live->origin != TIME_NEVER))
        followed_of(thread)->opened_at = clock_now();
    live->follow.direct_opens++;
    return 0;
}

void follow_stray(struct live *live, int32_t pid, int32_t tid, uint64_t time)
{
    /* The kernel gives 0 for the idle task and for tasks outside our pid namespace, and -1 for one
     * that has given up its id. */
    if (tid <= 0) {
        tasks_add(live->tasks, tid, tid, 0, tid ? "[exiting]" : "[no pid]", time);
        return;
    }
    struct task_status status = {.name = "[unknown]"};
    uint64_t now = clock_now();
    bool lives = procfs_status(pid, tid, &status) && !status.exiting;
    struct thread *thread = tasks_add(live->tasks, pid, tid, status.parent_pid, status.name, now);
    thread->started = status.started;
    struct address_space *space = thread_space_at(thread, TIME_NEVER);
    if (address_space_is_empty(space))
        address_space_read_procfs(space, 0);
    if (!lives)
        tasks_end(live->tasks, thread, now);
}

/* An exec that makes a process undumpable removes its counters, with an EXIT record. */
static void find_survivors(struct live *live)
{
    struct follow *follow = &live->follow;
    bool exec_will_tell = live->plan.side_band->reach == REACH_CPU && follow->live;
    vec_each (pid, &follow->emptied) {
        struct task_status status;
        if (exec_will_tell || tasks_find_process(live->tasks, *pid) ||
            (kill(*pid, 0) < 0 && errno == ESRCH))
            continue;
        const struct thread *leader = tasks_find(live->tasks, *pid, live->side_band.applied_until);
        if (leader && procfs_status(*pid, *pid, &status) && !status.exiting &&
            status.started <= leader->started + START_TIME_JITTER_NS)
            vec_push(&follow->survivors, *pid);
    }
    follow->emptied.count = 0;
}

/* Until its counters opened, a thread may have mapped code, or exited, with no record. */
static void check_late_threads(struct live *live)
{
    vec_each (late, &live->follow.opened_late) {
        struct thread *thread = *late;
        uint64_t now = clock_now();
        if (thread->ended != TIME_NEVER || live->plan.side_band->reach == REACH_CPU)
            continue;
        if (followed_of(thread)->was_gone)
            tasks_end(live->tasks, thread, now);
        else if (thread->tid == thread->pid)
            address_space_read_procfs(thread_space_at(thread, now), now);
    }
    live->follow.opened_late.count = 0;
}

void follow_publish(struct live *live)
{
    struct follow *follow = &live->follow;
    check_late_threads(live);
    find_survivors(live);
    if (follow->saw_fork)
        pausing_repeat(live);
    follow->saw_fork = false;

    vec_each (thread, &follow->changed) {
        followed_of(*thread)->is_changed = false;
        vec_push(&follow->news.threads, thread_update_of(*thread));
    }
    follow->changed.count = 0;
    outputs_add(live->outputs, &follow->news);
    batch_clear(&follow->news);

    if (follow->saw_last_exit || follow->survivors.count || follow->wants_rescan)
        supervisor_wake(live);
    follow->saw_last_exit = false;
}

static void announce(void *live, struct thread *thread)
{
    note_change(live, thread);
}

void follow_announce_all(struct live *live)
{
    tasks_each(live->tasks, announce, live);
}

void follow_release(struct follow *follow)
{
    vec_free(&follow->changed);
    vec_free(&follow->opened_late);
    vec_free(&follow->emptied);
    vec_free(&follow->survivors);
    map_free(&follow->unreachable);
    batch_free(&follow->news);
}
