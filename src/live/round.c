#include "round.h"

#include "../engine/resolve.h"
#include "outputs.h"
#include "readers.h"
#include "wall.h"

/* Either of a thread's two streams is whole, so forgetting which one counts costs nothing. */
#define MAX_REMEMBERED_STREAMS 32768
/* A sample's time is taken a moment before it appears in the ring. */
#define HORIZON_MARGIN_NS (500 * NS_PER_MS)
/* Keeps a batch in the cache, and small however large the rings are. */
#define MAX_BATCH_FRAMES 2048
/* About the size of what precedes the stack bytes. */
#define SAMPLE_FIELDS_SIZE 256

void round_init(struct round *round, struct live *live, const struct cpus *cpus)
{
    round->live = live;
    round->unwinder = unwinder_new(live->engine.store, live->options->sampling.unwinder);
    for (size_t event = 0; event < live->plan.event_count; event++) {
        const struct lane *lane = &live->plan.lanes[event];
        vec_each (ring, &lane->rings)
            if (cpus_has(cpus, ring->cpu))
                vec_push(&round->sources, (struct source){.ring = ring,
                                                          .event = event,
                                                          .layout = record_layout_of(&lane->attr)});
    }
}

void round_release(struct round *round)
{
    vec_each (source, &round->sources) {
        map_free(&source->first_ids);
        free(source->copy.bytes);
    }
    vec_free(&round->sources);
    unwinder_free(round->unwinder);
    batch_free(&round->batch);
}

static void forget_the_past(struct live *live)
{
    uint64_t done = readers_done_until(live->readers);
    uint64_t horizon = done - MIN(done, HORIZON_MARGIN_NS);
    tasks_prune(live->tasks, horizon);
    tasks_release_files(live->tasks, done);
    for (size_t i = 0; i < live->plan.event_count; i++)
        event_pauses_prune(&live->pauses[i], horizon);
}

static void update_thread_map(struct live *live, uint64_t until)
{
    pthread_rwlock_rdlock(&live->map_lock);
    bool has_work =
        live->wall || live->side_band.damaged_since != TIME_NEVER || side_band_has_records(live);
    pthread_rwlock_unlock(&live->map_lock);
    if (!has_work)
        return;
    pthread_rwlock_wrlock(&live->map_lock);
    side_band_apply(live, until);
    attach_repair_if_due(live);
    if (live->wall)
        wall_tick(live->wall, live->side_band.applied_until, &live->follow.news);
    follow_publish(live);
    forget_the_past(live);
    pthread_rwlock_unlock(&live->map_lock);
}

static const struct thread *sampled_thread(struct live *live, const struct record *record)
{
    const struct thread *thread = tasks_find(live->tasks, record->tid, record->time);
    if (thread || (live->plan.scope == SCOPE_CPU && !target_owns_every_sample(&live->target)))
        return thread;
    /* The sample is the target's, yet the side band never told of its thread. */
    pthread_rwlock_unlock(&live->map_lock);
    pthread_rwlock_wrlock(&live->map_lock);
    if (!tasks_find(live->tasks, record->tid, record->time)) {
        follow_stray(live, record->pid, record->tid, record->time);
        follow_publish(live);
    }
    pthread_rwlock_unlock(&live->map_lock);
    pthread_rwlock_rdlock(&live->map_lock);
    return tasks_find(live->tasks, record->tid, record->time);
}

/* A thread that both inherited a counter and had one opened has two full streams. */
static bool is_second_stream(struct source *source, const struct thread *thread, uint64_t id)
{
    uint64_t first = map_get(&source->first_ids, thread->serial);
    if (first)
        return first != id;
    if (source->first_ids.count == MAX_REMEMBERED_STREAMS)
        map_clear(&source->first_ids);
    map_put(&source->first_ids, thread->serial, id);
    return false;
}

static void take_sample(struct round *round, struct source *source, const struct record *record)
{
    struct live *live = round->live;
    const struct lane *lane = &live->plan.lanes[source->event];
    uint64_t weight = lane->attr.freq ? record->sample.period : lane->attr.sample_period;
    source->bytes_used = SAMPLE_FIELDS_SIZE;
    if (source->event == 0)
        count_add(&round->counts.delivered_weight, weight);
    if (record->time > live->end || event_pauses_cover(&live->pauses[source->event], record->time))
        return;
    const struct thread *thread = sampled_thread(live, record);
    if (!thread || record->time < thread->counts_from ||
        (lane->reach == REACH_FAMILY && is_second_stream(source, thread, record->id)))
        return;
    source->bytes_used += record->sample.stack_size;
    resolve_sample(round->unwinder, record, thread, source->event, weight, &round->batch);
    count_add(&round->counts.samples, 1);
    count_add(&round->counts.cuts[round->batch.samples.items[round->batch.samples.count - 1].cut],
              1);
}

static void deliver(struct round *round)
{
    struct live *live = round->live;
    if (live->wall)
        wall_take_running(live->wall, &round->batch);
    outputs_add(live->outputs, &round->batch);
    batch_clear(&round->batch);
}

static void take_record(struct round *round, struct source *source,
                        const struct perf_event_header *bytes, uint64_t from)
{
    struct record record;
    count_add(&round->counts.bytes, bytes->size);
    if (record_decode(&source->layout, bytes, bytes->size, &record) < 0 || record.time < from)
        return;
    record.cpu = (uint32_t)source->ring->cpu;
    if (record.type == PERF_RECORD_SAMPLE) {
        take_sample(round, source, &record);
    } else if (record.type == PERF_RECORD_LOST || record.type == PERF_RECORD_LOST_SAMPLES) {
        count_add(&round->counts.lost[source->event], record.lost);
        vec_push(&round->batch.losses, (struct batch_loss){record.time, record.lost, record.cpu});
    } else if (record.type == PERF_RECORD_THROTTLE) {
        count_add(&round->counts.throttles, 1);
    }
    if (round->batch.frames.count > MAX_BATCH_FRAMES)
        deliver(round);
}

static void drain(struct round *round, struct source *source)
{
    if (ring_backlog(source->ring) + RECORD_MAX_SIZE > source->ring->size)
        count_add(&round->counts.full_rings, 1);
    for (const struct perf_event_header *bytes; (bytes = ring_peek(source->ring, source->head));
         ring_consume(source->ring, bytes)) {
        ring_prefetch_next(source->ring, bytes, source->head, source->bytes_used);
        take_record(round, source, bytes, round->live->origin);
    }
}

/* Once a backward ring has gone round since a mark, no dump will reach back before that mark. */
static void watch_overwriting(struct round *round, uint64_t now)
{
    vec_each (source, &round->sources) {
        if (source->marked_head - source->head < source->ring->size)
            continue;
        round->counts.done_until = MAX(round->counts.done_until, source->marked_time);
        source->marked_head = source->head;
        source->marked_time = now;
    }
}

/* A mapping's record is written before any sample inside it. Noting the heads first therefore
 * makes the thread map complete for the samples up to them. */
void round_run(struct round *round)
{
    struct live *live = round->live;
    uint64_t start = clock_now();
    vec_each (source, &round->sources)
        source->head = ring_head(source->ring);
    update_thread_map(live, clock_now());
    if (live->options->sampling.overwrite) {
        watch_overwriting(round, start);
        return;
    }

    pthread_rwlock_rdlock(&live->map_lock);
    vec_each (source, &round->sources)
        drain(round, source);
    deliver(round);
    round->counts.done_until = MIN(start, live->end);
    outputs_advance(live->outputs, readers_done_until(live->readers));
    pthread_rwlock_unlock(&live->map_lock);
}

static const struct perf_event_header *next_in_copy(const struct ring_copy *copy, size_t *offset)
{
    if (*offset >= copy->size)
        return NULL;
    const struct perf_event_header *bytes = (const void *)(copy->bytes + *offset);
    *offset += bytes->size;
    return bytes;
}

void round_copy_rings(struct round *round)
{
    vec_each (source, &round->sources)
        source->copy = ring_copy_backward(source->ring);
    round->copies_cover_from = 0;
    vec_each (source, &round->sources) {
        const struct perf_event_header *oldest = NULL;
        size_t offset = 0;
        while (source->copy.overwritten && offset < source->copy.size)
            oldest = next_in_copy(&source->copy, &offset);
        struct record record;
        if (oldest && record_decode(&source->layout, oldest, oldest->size, &record) == 0)
            round->copies_cover_from = MAX(round->copies_cover_from, record.time);
    }
    update_thread_map(round->live, clock_now());
}

void round_unwind_copies(struct round *round, uint64_t from)
{
    pthread_rwlock_rdlock(&round->live->map_lock);
    vec_each (source, &round->sources) {
        size_t offset = 0;
        for (const struct perf_event_header *bytes; (bytes = next_in_copy(&source->copy, &offset));)
            take_record(round, source, bytes, from);
        free(source->copy.bytes);
        source->copy = (struct ring_copy){0};
    }
    deliver(round);
    pthread_rwlock_unlock(&round->live->map_lock);
}
