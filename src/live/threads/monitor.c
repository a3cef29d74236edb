#include "monitor.h"

#include "../stacks/copy_size.h"
#include "attach.h"
#include "cgroup_counters.h"
#include "process_details.h"

#include <symtop/clock.h>
#include <symtop/text.h>

#include <pthread.h>
#include <sys/eventfd.h>

/* A sample's time is taken a moment before it appears in the ring. */
#define HORIZON_MARGIN_NS (500 * NS_PER_MS)
/* Ended processes hold their files until they are pruned, even when no record follows. */
#define PRUNE_INTERVAL_NS (250 * NS_PER_MS)
/* A program that is deleted as soon as it has run must be opened while it runs. */
#define SHORT_LIVED_INTERVAL_NS NS_PER_MS
#define SHORT_LIVED_WATCH_NS (3 * NS_PER_S)

struct monitor {
    struct engine *engine;
    const struct target *target;
    struct plan *plan;
    struct runtimes *runtimes;
    struct stack_copier *copier;
    struct copy_size *copy_size;
    struct accounting *accounting;
    struct process_details *details;
    struct outputs *outputs;
    int wake_fd;
    _Atomic uint64_t end;
    uint64_t short_lived_files, polls_fast_until; /* the first reader's own */
    _Atomic bool has_paused;

    pthread_rwlock_t lock; /* guards what follows */
    struct capture *capture;
    struct bystander_filter *filter;
    bool is_closed;
    struct pause_state *pauses;
    struct tracker *tracker;
    struct tasks *tasks; /* the tracker's */
    struct side_rings *side;
    struct attach *attach;
    struct cgroup_counters *cgroups;
    struct batch changes;
    char ending[sizeof((struct run_facts *)0)->ending];
};

static void raise_notice(void *context, const struct notice *notice)
{
    struct monitor *monitor = context;
    engine_add_notice(monitor->engine, *notice);
}

static int attach_program(void *context, size_t ring_set, int program_fd)
{
    struct monitor *monitor = context;
    pthread_rwlock_wrlock(&monitor->lock);
    int result = bystander_filter_chain(monitor->filter, ring_set, program_fd);
    pthread_rwlock_unlock(&monitor->lock);
    return result;
}

static int chain_program(void *context, size_t ring_set, int program_fd)
{
    struct monitor *monitor = context;
    return stack_copier_chain(monitor->copier, ring_set, program_fd);
}

static struct runtimes *new_runtimes(struct monitor *monitor, bool no_bpf)
{
    struct runtimes *runtimes =
        runtimes_new(&(struct runtimes_options){.store = engine_store(monitor->engine),
                                                .no_bpf = no_bpf,
                                                .context = monitor,
                                                .raise = raise_notice,
                                                .attach = chain_program});
    for (size_t i = 0; i < monitor->plan->set_count; i++) {
        const struct ring_set *set = &monitor->plan->sets[i];
        if (set->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
            runtimes_add_rings(runtimes, i, &set->attr, set->rings.items, set->rings.count);
    }
    return runtimes;
}

struct monitor *monitor_new(const struct monitor_setup *setup, struct capture *capture)
{
    struct monitor *monitor = mem_zalloc(1, sizeof *monitor);
    /* Readers that overlap would otherwise keep the side band waiting for ever. */
    pthread_rwlockattr_t prefers_writers;
    pthread_rwlockattr_init(&prefers_writers);
    pthread_rwlockattr_setkind_np(&prefers_writers, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    *monitor = (struct monitor){.engine = setup->engine,
                                .target = setup->target,
                                .plan = setup->plan,
                                .details = process_details_new(!setup->sampling->no_titles),
                                .outputs = setup->outputs,
                                .wake_fd = setup->wake_fd,
                                .end = TIME_NEVER,
                                .copy_size = copy_size_new(setup->plan),
                                .capture = capture};
    pthread_rwlock_init(&monitor->lock, &prefers_writers);
    /* A process may join an open-ended target some time before symtop learns of it. */
    monitor->filter =
        bystander_filter_new(setup->plan, capture,
                             setup->plan->samples_bystanders && setup->plan->permissions.bpf &&
                                 !setup->sampling->no_bpf && !target_is_open_ended(setup->target));
    monitor->copier =
        stack_copier_new(&(struct stack_copier_setup){.plan = setup->plan,
                                                      .may_use_bpf = !setup->sampling->no_bpf,
                                                      .wake_fd = setup->wake_fd,
                                                      .attach = attach_program,
                                                      .context = monitor});
    monitor->runtimes = new_runtimes(monitor, setup->sampling->no_bpf);
    monitor->accounting =
        setup->new_accounting(&(struct accounting_setup){.engine = setup->engine,
                                                         .sampling = setup->sampling,
                                                         .plan = setup->plan,
                                                         .runtimes = monitor->runtimes});
    monitor->pauses = pause_state_new(setup->plan, capture, monitor->accounting, setup->outputs);
    monitor->tracker = tracker_new(&(struct tracker_setup){
        setup->engine, setup->target, setup->plan, capture, monitor->accounting, monitor->pauses,
        monitor->runtimes, monitor->copier, monitor->filter});
    monitor->cgroups = cgroup_counters_new(setup->engine, setup->target, capture);
    monitor->tasks = tracker_tasks(monitor->tracker);
    monitor->side = side_rings_new(setup->plan, monitor->tracker, monitor->accounting);
    monitor->attach =
        attach_new(setup->engine, setup->target, setup->plan, monitor->tracker, monitor->side);
    return monitor;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    process_details_free(monitor->details);
    attach_free(monitor->attach);
    side_rings_free(monitor->side);
    tracker_free(monitor->tracker);
    pause_state_free(monitor->pauses);
    monitor->accounting->destroy(monitor->accounting);
    runtimes_free(monitor->runtimes);
    stack_copier_free(monitor->copier);
    copy_size_free(monitor->copy_size);
    capture_free(monitor->capture);
    bystander_filter_free(monitor->filter);
    cgroup_counters_free(monitor->cgroups);
    batch_free(&monitor->changes);
    pthread_rwlock_destroy(&monitor->lock);
    free(monitor);
}

static void begin_change(struct monitor *monitor)
{
    pthread_rwlock_wrlock(&monitor->lock);
}

static void publish(struct monitor *monitor)
{
    uint64_t time = side_rings_applied_until(monitor->side);
    if (tracker_publish(monitor->tracker, time, &monitor->changes))
        eventfd_write(monitor->wake_fd, 1);
    process_details_exchange(monitor->details, &monitor->changes);
    outputs_add(monitor->outputs, &monitor->changes);
    batch_clear(&monitor->changes);
}

static void end_change(struct monitor *monitor)
{
    publish(monitor);
    pthread_rwlock_unlock(&monitor->lock);
}

int monitor_attach(struct monitor *monitor, struct error *error)
{
    /* No other thread has the monitor yet, and the outputs have not begun. */
    int result = cgroup_counters_open(monitor->cgroups, error);
    if (result == 0)
        result = attach_target(monitor->attach, error);
    if (result == 0)
        monitor->accounting->read_states(monitor->accounting);
    return result;
}

void monitor_begin(struct monitor *monitor, uint64_t origin, bool paused)
{
    begin_change(monitor);
    tracker_begin(monitor->tracker, origin);
    monitor->has_paused = paused;
    pause_state_begin(monitor->pauses, origin, paused);
    end_change(monitor);
}

uint64_t monitor_end(struct monitor *monitor)
{
    begin_change(monitor);
    pause_state_end(monitor->pauses);
    monitor->end = pause_state_end_time(monitor->pauses);
    end_change(monitor);
    return monitor->end;
}

uint64_t monitor_end_time(const struct monitor *monitor)
{
    return monitor->end;
}

struct stack_copier *monitor_stack_copier(const struct monitor *monitor)
{
    return monitor->copier;
}

struct runtimes *monitor_runtimes(const struct monitor *monitor)
{
    return monitor->runtimes;
}

uint64_t monitor_poll_interval(struct monitor *monitor, uint64_t now, uint64_t usual)
{
    uint64_t short_lived_files = object_store_short_lived_files(engine_store(monitor->engine));
    if (short_lived_files != monitor->short_lived_files)
        monitor->polls_fast_until = now + SHORT_LIVED_WATCH_NS;
    monitor->short_lived_files = short_lived_files;
    if (now < monitor->polls_fast_until)
        usual = MIN(usual, SHORT_LIVED_INTERVAL_NS);
    return monitor->accounting->poll_interval(now, usual);
}

uint64_t monitor_unwatched_interval(const struct monitor *monitor)
{
    uint32_t shrunk = copy_size_shrunk(monitor->copy_size);
    return shrunk ? plan_unwatched_interval(monitor->plan, shrunk) : 0;
}

void monitor_close(struct monitor *monitor)
{
    begin_change(monitor);
    monitor->accounting->finish(monitor->accounting, monitor->end, &monitor->changes);
    publish(monitor);
    process_details_await(monitor->details);
    publish(monitor);
    capture_close_counters(monitor->capture);
    monitor->is_closed = true;
    pthread_rwlock_unlock(&monitor->lock);
    outputs_advance(monitor->outputs, monitor->end);
}

void monitor_forget_ended(struct monitor *monitor)
{
    begin_change(monitor);
    tasks_prune(monitor->tasks, clock_now());
    tasks_release_files(monitor->tasks, clock_now());
    end_change(monitor);
}

static void apply_side_band(struct monitor *monitor, uint64_t now, uint64_t done_until)
{
    side_rings_apply(monitor->side, now);
    attach_repair_if_due(monitor->attach);
    monitor->accounting->tick(monitor->accounting, side_rings_applied_until(monitor->side),
                              &monitor->changes);
    publish(monitor);
    uint64_t horizon = done_until - MIN(done_until, HORIZON_MARGIN_NS);
    tasks_prune(monitor->tasks, horizon);
    tasks_release_files(monitor->tasks, done_until);
    pause_state_prune(monitor->pauses, horizon);
}

void monitor_update(struct monitor *monitor, uint64_t done_until)
{
    uint64_t now = clock_now();
    pthread_rwlock_rdlock(&monitor->lock);
    bool has_work = monitor->accounting->needs_ticks || side_rings_has_records(monitor->side) ||
                    side_rings_lost_since(monitor->side) != TIME_NEVER ||
                    now > side_rings_applied_until(monitor->side) + PRUNE_INTERVAL_NS;
    pthread_rwlock_unlock(&monitor->lock);
    if (!has_work)
        return;
    begin_change(monitor);
    if (!monitor->is_closed)
        apply_side_band(monitor, now, done_until);
    pthread_rwlock_unlock(&monitor->lock);
}

void monitor_lock_samples(struct monitor *monitor)
{
    pthread_rwlock_rdlock(&monitor->lock);
}

void monitor_unlock_samples(struct monitor *monitor)
{
    pthread_rwlock_unlock(&monitor->lock);
}

/* The sample is the target's, yet the side band never told of its thread. */
static const struct thread *add_sampled_thread(struct monitor *monitor, const struct record *sample)
{
    monitor_unlock_samples(monitor);
    begin_change(monitor);
    if (!tasks_find(monitor->tasks, sample->tid, sample->time))
        tracker_add_sampled(monitor->tracker, sample->pid, sample->tid, sample->time);
    end_change(monitor);
    monitor_lock_samples(monitor);
    return tasks_find(monitor->tasks, sample->tid, sample->time);
}

const struct thread *monitor_sampled_thread(struct monitor *monitor, size_t event,
                                            const struct record *sample)
{
    if (!pause_state_admits(monitor->pauses, event, sample->time) ||
        (sample->tid == 0 && monitor->plan->drops_idle[event]))
        return NULL;
    const struct thread *thread = tasks_find(monitor->tasks, sample->tid, sample->time);
    if (!thread && !monitor->plan->samples_bystanders)
        thread = add_sampled_thread(monitor, sample);
    return thread && sample->time >= thread->counts_from ? thread : NULL;
}

static void grow_copies(struct monitor *monitor)
{
    uint32_t bytes = plan_largest_copy(monitor->plan, tracker_counts(monitor->tracker).live);
    if (bytes && tracker_resize_copies(monitor->tracker, bytes))
        engine_notice(monitor->engine, NOTICE_LARGER_STACK_COPIES, bytes);
}

void monitor_fit_copies(struct monitor *monitor)
{
    uint32_t fitting = copy_size_take_fitting(monitor->copy_size);
    /* Going back comes first, as the copier takes a while to load. */
    if (!fitting &&
        (stack_copier_start(monitor->copier) || !copy_size_take_growth(monitor->copy_size)))
        return;
    begin_change(monitor);
    side_rings_apply(monitor->side, clock_now());
    if (fitting)
        tracker_resize_copies(monitor->tracker, fitting);
    else
        grow_copies(monitor);
    end_change(monitor);
    stack_copier_start(monitor->copier);
}

void monitor_deliver(struct monitor *monitor, struct batch *batch, uint64_t deepest)
{
    if (copy_size_observe(monitor->copy_size, batch, deepest))
        eventfd_write(monitor->wake_fd, 1);
    monitor->accounting->take_samples(monitor->accounting, batch);
    process_details_exchange(monitor->details, batch);
    outputs_add(monitor->outputs, batch);
    batch_clear(batch);
}

bool monitor_set_paused(struct monitor *monitor, size_t event, bool paused)
{
    begin_change(monitor);
    monitor->has_paused = monitor->has_paused || paused;
    bool changed = pause_state_set(monitor->pauses, event, paused);
    end_change(monitor);
    engine_notify(monitor->engine, NOTIFY_STATE);
    return changed;
}

bool monitor_has_paused(const struct monitor *monitor)
{
    return monitor->has_paused;
}

static void scan_procfs(struct monitor *monitor, bool only_new_processes)
{
    struct id_list seeds = {0};
    struct process_list found = {0}, wanted = {0};
    begin_change(monitor);
    tracker_begin_scan(monitor->tracker, &seeds);
    bool has_survivors = seeds.count;
    tracker_list_processes(monitor->tracker, &seeds);
    bool is_empty = !tracker_counts(monitor->tracker).live;
    end_change(monitor);

    /* Reading every command line is worth it only while nothing is being sampled. */
    target_find_named(monitor->target, is_empty, &seeds);
    target_find(monitor->target, &seeds, &found);

    begin_change(monitor);
    vec_each (process, &found)
        if (!only_new_processes || has_survivors ||
            !tasks_find_process(monitor->tasks, process->pid))
            vec_push(&wanted, *process);
    attach_more(monitor->attach, &wanted);
    end_change(monitor);
    vec_free(&wanted);
    vec_free(&found);
    vec_free(&seeds);
}

bool monitor_target_lives(struct monitor *monitor)
{
    pthread_rwlock_rdlock(&monitor->lock);
    bool needs_scan = tracker_needs_scan(monitor->tracker);
    bool has_threads = tracker_counts(monitor->tracker).live;
    pthread_rwlock_unlock(&monitor->lock);
    if (needs_scan)
        scan_procfs(monitor, false);
    if (has_threads || target_is_open_ended(monitor->target))
        return true;

    begin_change(monitor);
    bool lives = attach_count_refused(monitor->attach) || tracker_counts(monitor->tracker).live ||
                 tracker_needs_scan(monitor->tracker);
    end_change(monitor);
    return lives;
}

void monitor_run_periodic(struct monitor *monitor)
{
    copy_size_tick(monitor->copy_size);
    begin_change(monitor);
    tracker_end_missed_exits(monitor->tracker);
    tracker_close_unused_counters(monitor->tracker);
    cgroup_counters_check(monitor->cgroups);
    attach_count_refused(monitor->attach); /* forgets those that have ended */
    end_change(monitor);

    /* A process can become the user's, be moved into the cgroup or take a name, with no record of
     * it. */
    if (target_is_open_ended(monitor->target) && monitor->target->kind != TARGET_MACHINE)
        scan_procfs(monitor, true);
}

void monitor_list_processes(struct monitor *monitor, struct id_list *pids)
{
    pthread_rwlock_rdlock(&monitor->lock);
    tracker_list_processes(monitor->tracker, pids);
    pthread_rwlock_unlock(&monitor->lock);
}

void monitor_set_ending(struct monitor *monitor, const char *ending)
{
    pthread_rwlock_wrlock(&monitor->lock);
    text_copy(monitor->ending, sizeof monitor->ending, ending);
    pthread_rwlock_unlock(&monitor->lock);
}

struct counter_totals monitor_totals(struct monitor *monitor, size_t ring_set)
{
    pthread_rwlock_rdlock(&monitor->lock);
    struct counter_totals totals = capture_totals(monitor->capture, &monitor->plan->sets[ring_set]);
    pthread_rwlock_unlock(&monitor->lock);
    return totals;
}

uint64_t monitor_unopened_time(struct monitor *monitor)
{
    pthread_rwlock_rdlock(&monitor->lock);
    uint64_t unopened = tracker_counts(monitor->tracker).unopened_ns;
    pthread_rwlock_unlock(&monitor->lock);
    return unopened;
}

struct segment *monitor_switch_segment(struct monitor *monitor, struct segment *next, uint64_t from,
                                       void (*between)(void *context), void *context)
{
    process_details_await(monitor->details);
    begin_change(monitor);
    publish(monitor);
    process_details_repeat(monitor->details);
    pause_state_tell_segment(monitor->pauses, next, from);
    between(context);
    struct segment *before = outputs_swap_segment(monitor->outputs, next);
    if (next)
        tracker_mark_all_changed(monitor->tracker);
    end_change(monitor);
    return before;
}

void monitor_describe(struct monitor *monitor, struct run_facts *facts)
{
    pthread_rwlock_rdlock(&monitor->lock);
    facts->state = monitor->is_closed                      ? RUN_ENDED
                   : pause_state_is_total(monitor->pauses) ? RUN_PAUSED
                                                           : RUN_SAMPLING;
    facts->stack_bytes = plan_stack_bytes(monitor->plan);
    text_copy(facts->ending, sizeof facts->ending, monitor->ending);
    struct tracker_counts counts = tracker_counts(monitor->tracker);
    facts->threads.live = counts.live;
    facts->threads.started = counts.started;
    facts->threads.exited = counts.exited;
    facts->live_processes = counts.live_processes;
    for (size_t i = 0; i < monitor->plan->event_count; i++) {
        facts->counters.opened += monitor->plan->sets[i].opened;
        facts->counters.closed += monitor->plan->sets[i].closed;
    }
    runtimes_facts(monitor->runtimes, facts);
    pthread_rwlock_unlock(&monitor->lock);
}
