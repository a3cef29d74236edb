#include "wall.h"

#include "snapshot.h"
#include "wait_probes.h"
#include "wait_stack.h"
#include "wakers.h"
#include "wall_ledger.h"

#include <symtop/resolve.h>

#include <symtop/clock.h>
#include <symtop/engine.h>
#include <symtop/engine_source.h>
#include <symtop/map.h>
#include <symtop/procfs.h>

#include <errno.h>
#include <pthread.h>
#include <string.h>

#define POLL_NS (10 * NS_PER_MS)
/* A wait this long would have met a snapshot, so no other wait's stack can speak for it. */
#define LONG_WAIT_NS (10 * POLL_NS)
#define SNAPSHOTS_PER_POLL 128
#define SNAPSHOT_BYTES 32768
#define MAX_KNOWN_REASONS 16384
/* The readers may still hold CPU samples of a thread that ended this recently. */
#define LATE_SAMPLES_NS (2 * BUCKET_NS)

struct waiter {
    const struct thread *thread;
    enum thread_state state;
    uint64_t state_since, credited_until;
    uint32_t cpu;
    bool is_queued, was_tried; /* for a snapshot */

    /* Of the current wait or, while running, of the switch that is about to happen. */
    struct wait_stack stack;
    bool has_stack;
    enum wait_reason reason; /* WAIT_UNSTATED until the system call is read */
    double chance;           /* that it had to get a stack, once it has been woken; else 0 */
    uint64_t switch_period;  /* one switch in so many is sampled; 0 for a snapshot */
    uint64_t sp;             /* of its innermost user frame */
    uint64_t stack_time;     /* a snapshot is void if the thread woke before this */
    /* But one that began after the wake-up is of a later wait, and keeps its reason until then. */
    uint64_t snapshot_start;
    enum wait_reason later_reason;
    uint64_t awaited_time; /* of a stack that waits for its script frames, or 0 */

    struct ledger ledgers[THREAD_STATE_COUNT];
};

struct wall {
    struct accounting accounting;
    struct engine *engine;
    const struct event_info *event;
    bool has_switch_stacks, leaf_only, lost_switches;
    struct unwinder *unwinder;
    struct runtime_reader *scripts;
    struct wait_probes *probes;
    struct wakers *wakers;
    /* A sample at a switch lacks the system call, so it takes that of its stack's last snapshot. */
    struct map known_reasons;
    struct map waiters;  /* by thread serial */
    VEC(uint32_t) queue; /* the serials of threads that blocked without a stack */
    uint8_t *stack_bytes;
    size_t stack_capacity;
    uint64_t origin, counts_from, counts_until, next_poll, next_settlement;
    struct batch credits, spliced;
    pthread_mutex_t running_lock; /* between readers */
};

static struct wall *wall_of(struct accounting *accounting)
{
    return (struct wall *)accounting;
}

static struct waiter *waiter_at(const struct map_slot *slot)
{
    return (struct waiter *)(uintptr_t)slot->value;
}

static void free_waiter(struct waiter *waiter)
{
    for (size_t i = 0; i < THREAD_STATE_COUNT; i++)
        batch_free(&waiter->ledgers[i].samples);
    wait_stack_free(&waiter->stack);
    free(waiter);
}

static void wall_free(struct accounting *accounting)
{
    struct wall *wall = wall_of(accounting);
    map_each (slot, &wall->waiters)
        free_waiter(waiter_at(slot));
    map_free(&wall->waiters);
    map_free(&wall->known_reasons);
    wakers_free(wall->wakers);
    wait_probes_free(wall->probes);
    vec_free(&wall->queue);
    batch_free(&wall->credits);
    batch_free(&wall->spliced);
    runtime_reader_free(wall->scripts);
    unwinder_free(wall->unwinder);
    free(wall->stack_bytes);
    free(wall);
}

static struct batch_sample wait_sample(const struct waiter *waiter)
{
    struct batch_sample sample = thread_sample(waiter->thread, waiter->state_since);
    sample.cpu = waiter->cpu;
    sample.state = (uint8_t)waiter->state;
    if (waiter->state == STATE_BLOCKED)
        sample.reason = (uint8_t)(waiter->reason ? waiter->reason : WAIT_OTHER);
    sample.cut = (uint8_t)(waiter->has_stack ? waiter->stack.cut : CUT_NOT_CAPTURED);
    return sample;
}

/* A runnable thread waits for the scheduler alone, wherever in the kernel it stands. */
static struct unwound_stack stack_of(const struct waiter *waiter)
{
    return waiter->has_stack ? wait_stack_get(&waiter->stack, waiter->state == STATE_BLOCKED)
                             : (struct unwound_stack){0};
}

/* Books the time in the current state up to `time`. A short wait that goes on is left open, as it
 * may yet get a stack or a reason. */
static void book(struct wall *wall, struct waiter *waiter, uint64_t time, bool state_ends)
{
    uint64_t from = MAX(waiter->credited_until, wall->counts_from);
    uint64_t to = MIN(MIN(time, wall->counts_until), waiter->thread->ended);
    if (to <= from)
        return;
    bool is_wait = waiter->state != STATE_RUNNING;
    bool is_missed = waiter->state == STATE_BLOCKED
                         ? to - waiter->state_since > LONG_WAIT_NS && waiter->was_tried &&
                               (state_ends || !waiter->awaited_time)
                         : is_wait && !wall->has_switch_stacks;
    if (waiter->state == STATE_BLOCKED && waiter->is_queued && !state_ends && !waiter->was_tried)
        return;
    struct unwound_stack stack = stack_of(waiter);
    if (is_wait && (waiter->has_stack || is_missed))
        credit_over_time(&wall->credits, wait_sample(waiter), stack.frames, stack.depth, to - from,
                         wall->origin, from, to);
    else if (!is_wait || state_ends)
        ledger_owe(&waiter->ledgers[waiter->state], from, to);
    else
        return;
    waiter->credited_until = to;
}

static double chance_of_stack(const struct waiter *waiter, uint64_t end)
{
    if (waiter->chance > 0)
        return waiter->chance;
    double length = (double)(end - waiter->state_since);
    double by_snapshot = waiter->state == STATE_BLOCKED ? MIN(length / POLL_NS, 1) : 0;
    /* Never quite certain, since the ring of these stacks drops some by design. */
    double by_switch = waiter->switch_period ? 0.99 / (double)waiter->switch_period : 0;
    return 1 - (1 - by_snapshot) * (1 - by_switch);
}

/* A wait whose stack was caught with chance p stands for 1/p - 1 like it that were not. */
static void keep_as_sample(struct wall *wall, struct waiter *waiter, uint64_t end)
{
    if (waiter->state_since < wall->counts_from || end > wall->counts_until ||
        end <= waiter->state_since)
        return;
    struct batch_sample sample = wait_sample(waiter);
    sample.weight =
        (uint64_t)((double)(end - waiter->state_since) * (1 / chance_of_stack(waiter, end) - 1));
    struct unwound_stack stack = stack_of(waiter);
    if (sample.weight)
        batch_add_sample(&waiter->ledgers[waiter->state].samples, &sample, stack.frames,
                         stack.depth);
}

static void enter(struct wall *wall, struct waiter *waiter, enum thread_state state, uint64_t time)
{
    waiter->state = state;
    waiter->state_since = time;
    waiter->credited_until = MAX(waiter->credited_until, time);
    waiter->was_tried = false;
    if (state == STATE_BLOCKED && waiter->later_reason) {
        waiter->has_stack = time <= waiter->snapshot_start;
        waiter->reason = waiter->has_stack ? waiter->later_reason : WAIT_UNSTATED;
        waiter->later_reason = WAIT_UNSTATED;
    }
    if (state == STATE_BLOCKED && !(waiter->has_stack && waiter->reason) && !waiter->is_queued) {
        waiter->is_queued = true;
        vec_push(&wall->queue, waiter->thread->serial);
    }
}

static void learn_reason(struct wall *wall, const struct waiter *waiter)
{
    if (wall->known_reasons.count == MAX_KNOWN_REASONS)
        map_clear(&wall->known_reasons);
    map_put(&wall->known_reasons, wait_stack_user_hash(&waiter->stack), waiter->reason);
}

static void keep_stack(struct wall *wall, struct waiter *waiter, struct unwound_stack stack,
                       uint64_t switch_period, uint64_t time)
{
    wait_stack_set(&waiter->stack, stack, wall->leaf_only);
    waiter->has_stack = true;
    waiter->later_reason = WAIT_UNSTATED;
    waiter->switch_period = switch_period;
    waiter->stack_time = time;
    waiter->awaited_time = 0;
    if (waiter->reason)
        learn_reason(wall, waiter);
    else
        waiter->reason =
            (enum wait_reason)map_get(&wall->known_reasons, wait_stack_user_hash(&waiter->stack));
}

/* Keeps the stack once it has its script frames. The sample's weight is the switch period. */
static void splice_and_keep(struct wall *wall, struct waiter *waiter,
                            const struct runtime_sample *sample, struct unwound_stack stack)
{
    waiter->sp = stack.stack_pointers[stack.kernel_depth];
    if (wall->leaf_only || runtime_reader_splice(wall->scripts, sample, &stack))
        keep_stack(wall, waiter, stack, sample->fields.weight, sample->fields.time);
    else
        waiter->awaited_time = sample->fields.time;
}

static void collect_script_stacks(struct wall *wall, bool all)
{
    struct batch *spliced = &wall->spliced;
    runtime_reader_collect(wall->scripts, all, spliced);
    vec_each (sample, &spliced->samples) {
        struct waiter *waiter = map_get_pointer(&wall->waiters, sample->thread);
        if (!waiter || waiter->awaited_time != sample->time)
            continue;
        struct unwound_stack stack = {.frames = spliced->frames.items + sample->first_frame,
                                      .depth = sample->depth,
                                      .cut = sample->cut};
        /* A stack that was queued comes in time only if its wait spans a poll, as a snapshot does.
         */
        keep_stack(wall, waiter, stack, waiter->state == STATE_BLOCKED ? 0 : sample->weight,
                   sample->time + (sample->count ? 0 : sample->weight));
    }
    batch_clear(spliced);
}

static void end_wait(struct wall *wall, struct waiter *waiter, uint64_t time)
{
    if (waiter->awaited_time)
        collect_script_stacks(wall, false);
    waiter->awaited_time = 0;
    if (waiter->stack_time > time) {
        if (waiter->has_stack)
            waiter->later_reason = waiter->snapshot_start > time ? waiter->reason : WAIT_UNSTATED;
        waiter->has_stack = false;
        waiter->reason = WAIT_UNSTATED;
    }
    book(wall, waiter, time, true);
    if (waiter->has_stack)
        keep_as_sample(wall, waiter, time);
}

static void forget_wait(struct waiter *waiter)
{
    waiter->has_stack = false;
    waiter->awaited_time = waiter->stack.kernel_frames.count = 0;
    waiter->reason = WAIT_UNSTATED;
    waiter->chance = 0;
}

static void switch_in(struct wall *wall, struct waiter *waiter, uint64_t time)
{
    /* It was taken for running, at the attach, while it stood in the run queue. */
    if (waiter->state == STATE_RUNNING)
        waiter->state = STATE_RUNNABLE;
    end_wait(wall, waiter, time);
    forget_wait(waiter);
    enter(wall, waiter, STATE_RUNNING, time);
}

static void wall_wake(struct accounting *accounting, const struct wakeup *wakeup)
{
    struct wall *wall = wall_of(accounting);
    struct waiter *waiter = map_get_pointer(&wall->waiters, wakeup->woken->serial);
    if (!waiter || waiter->state != STATE_BLOCKED || wakeup->time <= waiter->state_since)
        return;
    end_wait(wall, waiter, wakeup->time);
    waiter->chance = waiter->has_stack ? chance_of_stack(waiter, wakeup->time) : 0;
    uint64_t from = MAX(waiter->state_since, wall->counts_from);
    if (waiter->has_stack && from < wakeup->time && wakeup->time < wall->counts_until) {
        struct batch_sample wait = wait_sample(waiter);
        wait.weight = (uint64_t)((double)(wakeup->time - from) / waiter->chance);
        wakers_add(wall->wakers, wakeup, wait, stack_of(waiter), &wall->credits);
    }
    enter(wall, waiter, STATE_RUNNABLE, wakeup->time);
}

static void wall_apply(struct accounting *accounting, const struct thread *thread,
                       const struct record *record, struct runtime_note *note)
{
    struct wall *wall = wall_of(accounting);
    struct waiter *waiter = map_get_pointer(&wall->waiters, thread->serial);
    if (!waiter)
        return;
    bool is_switch =
        record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    if (is_switch && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        switch_in(wall, waiter, record->time);
    } else if (waiter->state != STATE_RUNNING) {
        return; /* from a second counter on the thread */
    } else if (is_switch) {
        book(wall, waiter, record->time, true);
        waiter->cpu = record->cpu;
        enter(wall, waiter,
              record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_RUNNABLE : STATE_BLOCKED,
              record->time);
    } else if (record->type == PERF_RECORD_SAMPLE) {
        struct runtime_sample sample = {
            thread, record, note, sample_fields(record, thread, 0, MAX(record->sample.period, 1)),
            .is_wait = true};
        runtime_reader_prepare(wall->scripts, wall->unwinder, thread, record->time);
        splice_and_keep(
            wall, waiter, &sample,
            unwind_sample(wall->unwinder, record, thread_space_at(thread, record->time)));
    }
}

static void take_snapshot(struct wall *wall, struct waiter *waiter)
{
    const struct thread *thread = waiter->thread;
    struct blocked_call call;
    waiter->snapshot_start = clock_now();
    int result = procfs_blocked_at(thread->pid, thread->tid, &call);
    waiter->was_tried = true;
    if (result == -EACCES || result == -EPERM)
        engine_notice(wall->engine, NOTICE_UNREADABLE_WAIT_STACKS);
    if (result < 0)
        return;
    /* A kernel thread has no user registers. */
    enum wait_reason reason = call.pc ? snapshot_reason(thread, &call) : WAIT_OTHER;
    if (waiter->has_stack) {
        /* The thread may be in its next wait by now, which no record has told of yet. */
        if (waiter->sp == call.sp) {
            waiter->reason = reason;
            learn_reason(wall, waiter);
        }
        return;
    }
    waiter->reason = reason;
    struct sleeper_note sleeper;
    wait_probes_read_sleeper(wall->probes, thread->tid, &sleeper);
    struct object *kernel = object_store_kernel(engine_store(wall->engine));
    waiter->stack.kernel_frames.count = 0;
    for (size_t i = 0; i < sleeper.depth; i++)
        vec_push(&waiter->stack.kernel_frames, (struct frame){kernel, sleeper.addresses[i] - 1});
    if (!call.pc) {
        struct unwound_stack stack = {.frames = waiter->stack.kernel_frames.items,
                                      .depth = sleeper.depth};
        if (stack.depth)
            keep_stack(wall, waiter, stack, 0, clock_now());
        return;
    }
    struct stack_snapshot snapshot =
        snapshot_stack(thread, &call, wall->stack_bytes, wall->stack_capacity);
    snapshot.fp = sleeper.fp;
    uint64_t now = waiter->stack_time = clock_now();
    runtime_reader_prepare(wall->scripts, wall->unwinder, thread, now);
    splice_and_keep(wall, waiter,
                    &(struct runtime_sample){
                        .thread = thread, .fields = thread_sample(thread, now), .is_wait = true},
                    unwind_snapshot(wall->unwinder, &snapshot, thread_space_at(thread, now), now));
}

static void take_snapshots(struct wall *wall)
{
    size_t done = 0;
    for (size_t taken = 0; done < wall->queue.count && taken < SNAPSHOTS_PER_POLL; done++) {
        struct waiter *waiter = map_get_pointer(&wall->waiters, wall->queue.items[done]);
        if (!waiter)
            continue;
        waiter->is_queued = false;
        if (waiter->state == STATE_BLOCKED && !(waiter->has_stack && waiter->reason) &&
            waiter->thread->ended == TIME_NEVER) {
            take_snapshot(wall, waiter);
            taken++;
        }
    }
    wall->queue.count -= done;
    if (done)
        memmove(wall->queue.items, wall->queue.items + done,
                wall->queue.count * sizeof *wall->queue.items);
}

static void settle(struct wall *wall, struct waiter *waiter, uint64_t now, bool is_final)
{
    uint64_t ended = waiter->thread->ended;
    if (waiter->stack_time <= now || is_final)
        book(wall, waiter, now, is_final);
    struct settlement settlement = {
        .thread = waiter->thread,
        .origin = wall->origin,
        .now = MIN(MIN(now, ended), wall->counts_until),
        .slack_ns = 3 * wall->event->period,
        .is_final = is_final || (now > LATE_SAMPLES_NS &&
                                 MIN(ended, wall->counts_until) < now - LATE_SAMPLES_NS)};
    for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++) {
        settlement.state = state;
        settlement.is_partial = state == STATE_RUNNING && wall->event->user_only;
        ledger_settle(&waiter->ledgers[state], &settlement, &wall->credits);
    }
}

static void settle_all(struct wall *wall, uint64_t now, bool is_final, struct batch *credits)
{
    map_each (slot, &wall->waiters)
        settle(wall, waiter_at(slot), now, is_final);
    batch_append(credits, &wall->credits);
    batch_clear(&wall->credits);
}

static void read_state(struct wall *wall, struct waiter *waiter)
{
    struct task_status status = {0};
    procfs_status(waiter->thread->pid, waiter->thread->tid, &status);
    forget_wait(waiter);
    waiter->later_reason = WAIT_UNSTATED;
    enter(wall, waiter, status.state == 'R' ? STATE_RUNNING : STATE_BLOCKED, clock_now());
}

static void wall_add_thread(struct accounting *accounting, const struct thread *thread)
{
    struct wall *wall = wall_of(accounting);
    struct waiter *waiter = mem_zalloc(1, sizeof *waiter);
    waiter->thread = thread;
    map_put_pointer(&wall->waiters, thread->serial, waiter);
    wait_probes_add_thread(wall->probes, thread->tid);
    /* counts_from is the time of a launched command's exec. */
    if (thread->born || thread->counts_from) {
        enter(wall, waiter, thread->born ? STATE_RUNNABLE : STATE_RUNNING,
              MAX(thread->born, thread->counts_from));
    } else if (wall->origin) {
        read_state(wall, waiter);
    }
}

static void wall_end_thread(struct accounting *accounting, const struct thread *thread)
{
    struct wall *wall = wall_of(accounting);
    struct waiter *waiter = map_get_pointer(&wall->waiters, thread->serial);
    if (waiter)
        book(wall, waiter, thread->ended, true);
    wait_probes_remove_thread(wall->probes, thread->tid);
}

static void wall_forget_thread(struct accounting *accounting, const struct thread *thread)
{
    struct wall *wall = wall_of(accounting);
    struct waiter *waiter = map_get_pointer(&wall->waiters, thread->serial);
    if (!waiter)
        return;
    settle(wall, waiter, thread->ended, true);
    map_remove(&wall->waiters, thread->serial);
    free_waiter(waiter);
}

static void wall_read_states(struct accounting *accounting)
{
    struct wall *wall = wall_of(accounting);
    map_each (slot, &wall->waiters) {
        book(wall, waiter_at(slot), clock_now(), true);
        if (waiter_at(slot)->thread->ended == TIME_NEVER)
            read_state(wall, waiter_at(slot));
    }
}

static void wall_set_counting(struct accounting *accounting, bool counting, uint64_t time)
{
    struct wall *wall = wall_of(accounting);
    if (!wall->origin)
        wall->origin = time;
    if (counting)
        wall->counts_from = time;
    wait_probes_set_tracing(wall->probes, counting);
    wall->counts_until = counting ? TIME_NEVER : MIN(time, wall->counts_until);
}

static void wall_note_loss(struct accounting *accounting)
{
    struct wall *wall = wall_of(accounting);
    wall->lost_switches = true;
}

static void wall_take_running(struct accounting *accounting, struct batch *batch)
{
    struct wall *wall = wall_of(accounting);
    pthread_mutex_lock(&wall->running_lock);
    vec_each (sample, &batch->samples) {
        struct waiter *waiter = map_get_pointer(&wall->waiters, sample->thread);
        if (waiter)
            batch_add_sample(&waiter->ledgers[STATE_RUNNING].samples, sample,
                             batch->frames.items + sample->first_frame, sample->depth);
    }
    pthread_mutex_unlock(&wall->running_lock);
    batch->samples.count = batch->frames.count = 0;
}

static uint64_t wall_poll_interval(uint64_t now, uint64_t usual)
{
    /* Uneven, so that it cannot keep step with a periodic target. */
    return MIN(POLL_NS / 2 + hash_mix(now) % POLL_NS, usual);
}

static void wall_tick(struct accounting *accounting, uint64_t now, struct batch *credits)
{
    struct wall *wall = wall_of(accounting);
    if (wall->lost_switches) {
        wall->lost_switches = false;
        wall_read_states(accounting);
        engine_notice(wall->engine, NOTICE_LOST_SWITCHES);
    }
    collect_script_stacks(wall, false);
    wakers_collect(wall->wakers, false, &wall->credits);
    if (now >= wall->next_settlement) {
        settle_all(wall, now, false, credits);
        wall->next_settlement = now + MIN(POLL_NS + (now - wall->origin) / 2, BUCKET_NS);
    }
    if (now >= wall->next_poll && wall->counts_until == TIME_NEVER) {
        take_snapshots(wall);
        wall->next_poll = now + POLL_NS / 2;
    }
}

static void wall_finish(struct accounting *accounting, uint64_t end, struct batch *credits)
{
    struct wall *wall = wall_of(accounting);
    collect_script_stacks(wall, true);
    wakers_collect(wall->wakers, true, &wall->credits);
    settle_all(wall, end, true, credits);
}

struct accounting *wall_accounting_new(const struct accounting_setup *setup)
{
    const struct sampling_options *options = setup->sampling;
    struct wall *wall = mem_zalloc(1, sizeof *wall);
    *wall = (struct wall){.accounting = {.needs_ticks = true,
                                         .add_thread = wall_add_thread,
                                         .end_thread = wall_end_thread,
                                         .forget_thread = wall_forget_thread,
                                         .read_states = wall_read_states,
                                         .set_counting = wall_set_counting,
                                         .apply = wall_apply,
                                         .wake = wall_wake,
                                         .note_loss = wall_note_loss,
                                         .take_samples = wall_take_running,
                                         .tick = wall_tick,
                                         .finish = wall_finish,
                                         .poll_interval = wall_poll_interval,
                                         .destroy = wall_free},
                          .engine = setup->engine,
                          .event = &setup->plan->events[0],
                          .has_switch_stacks = setup->plan->wait_stacks,
                          .scripts = runtime_reader_new(setup->runtimes),
                          .leaf_only = options->call_graph == CALL_GRAPH_NONE,
                          .unwinder = unwinder_new(engine_store(setup->engine), options->unwinder),
                          .stack_capacity = options->call_graph == CALL_GRAPH_DWARF
                                                ? options->stack_bytes
                                                : SNAPSHOT_BYTES,
                          .running_lock = PTHREAD_MUTEX_INITIALIZER};
    wall->stack_bytes = mem_resize(NULL, wall->stack_capacity, 1);
    wall->wakers =
        wakers_new(engine_store(wall->engine), setup->runtimes, wall->unwinder, wall->leaf_only);
    struct error error;
    if (!wall->has_switch_stacks)
        engine_notice(wall->engine, NOTICE_WAIT_SNAPSHOTS);
    else if (options->no_bpf)
        engine_notice(wall->engine, NOTICE_NO_WAKERS, "--no-bpf was given");
    else if (!(wall->probes = wait_probes_new(setup->plan, &error)))
        engine_notice(wall->engine, NOTICE_NO_WAKERS, error.text);
    return &wall->accounting;
}
