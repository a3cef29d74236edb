/* The supervisor's care for the thread map: whatever needs a scan of procfs, and so is too slow for
 * a round. */
#include "live_internal.h"

static void rescan(struct live *live, bool only_new_processes)
{
    struct id_list seeds = {0};
    struct process_list found = {0}, wanted = {0};
    pthread_rwlock_wrlock(&live->map_lock);
    attach_list_known(live, &live->follow.survivors, &seeds);
    size_t survivors = live->follow.survivors.count;
    live->follow.survivors.count = 0;
    live->follow.wants_rescan = false;
    pthread_rwlock_unlock(&live->map_lock);

    target_find(&live->target, &seeds, &found);

    pthread_rwlock_wrlock(&live->map_lock);
    vec_each (process, &found)
        if (!only_new_processes || survivors || !tasks_find_process(live->tasks, process->pid))
            vec_push(&wanted, *process);
    attach_more(live, &wanted);
    follow_publish(live);
    pthread_rwlock_unlock(&live->map_lock);
    vec_free(&wanted);
    vec_free(&found);
    vec_free(&seeds);
}

static void forget_dead_unreachables(struct map *unreachable)
{
    struct id_list dead = {0};
    map_each (slot, unreachable) {
        struct task_status status;
        if (!procfs_process_lives((int32_t)slot->key, &status) ||
            status.started > slot->value + START_TIME_JITTER_NS)
            vec_push(&dead, (int32_t)slot->key);
    }
    vec_each (pid, &dead)
        map_remove(unreachable, (uint32_t)*pid);
    vec_free(&dead);
}

bool upkeep_target_lives(struct live *live)
{
    struct follow *follow = &live->follow;
    pthread_rwlock_rdlock(&live->map_lock);
    bool must_rescan = follow->wants_rescan || follow->survivors.count;
    bool has_threads = follow->live;
    pthread_rwlock_unlock(&live->map_lock);
    if (must_rescan)
        rescan(live, false);
    if (has_threads || target_is_open_ended(&live->target))
        return true;

    pthread_rwlock_wrlock(&live->map_lock);
    forget_dead_unreachables(&follow->unreachable);
    bool lives = follow->live || follow->survivors.count || follow->unreachable.count;
    pthread_rwlock_unlock(&live->map_lock);
    return lives;
}

void upkeep_periodic(struct live *live)
{
    pthread_rwlock_wrlock(&live->map_lock);
    if (live->follow.saw_exit)
        capture_sweep(live->capture);
    live->follow.saw_exit = false;
    forget_dead_unreachables(&live->follow.unreachable);
    pthread_rwlock_unlock(&live->map_lock);

    /* A JIT map may be gone by the time that the files are written. */
    object_store_poll(live->engine.store);

    /* A process can become the user's, or be moved into the cgroup, with no record of it. */
    if (target_is_open_ended(&live->target) && live->target.kind != TARGET_MACHINE)
        rescan(live, true);
}
