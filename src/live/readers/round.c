#include "round.h"

#include "../stacks/stack_pages.h"

#include <symtop/resolve.h>

#include <symtop/clock.h>

#include <stdatomic.h>

/* Either of a thread's two streams is whole, so forgetting which one counts costs nothing. */
#define MAX_REMEMBERED_STREAMS 32768
/* Keeps a batch in the cache, and small however large the rings are. */
#define MAX_BATCH_FRAMES 2048
/* About the size of what precedes the stack bytes. */
#define SAMPLE_FIELDS_SIZE 256
#define RECENT_SAMPLES 1024

/* One event's ring on one CPU. */
struct sample_ring {
    struct ring *ring;
    const struct ring_set *set;
    size_t event;
    struct record_layout layout;
    uint64_t head;
    size_t bytes_used;    /* of the last sample */
    struct map first_ids; /* thread serial -> the counter whose samples count */
    struct runtime_note note;
    struct stack_extension extension;
    /* Lately. They tell how many of the lost samples would have been dropped anyway. */
    uint32_t seen, dropped;

    /* With --overwrite. */
    struct ring_copy copy;
    uint64_t marked_head, marked_time;
};

struct round {
    struct monitor *monitor;
    uint64_t origin;
    VEC(struct sample_ring) rings;
    struct unwinder *unwinder;
    struct stack_pages *stack_pages;
    struct runtime_reader *scripts;
    struct stack_copier *copier;
    struct batch batch;
    uint64_t deepest; /* the most bytes that a stack has needed of its copy */
    struct round_counts counts;
};

static void count_add(_Atomic uint64_t *count, uint64_t amount)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static enum stack_cut observe_late(void *copier, const struct late_unwinding *late)
{
    return stack_copier_observe(copier, late->tid, late->copy_end, late->root, late->cut);
}

struct round *round_new(struct monitor *monitor, const struct plan *plan, const struct cpus *cpus,
                        struct unwinder *unwinder)
{
    struct round *round = mem_zalloc(1, sizeof *round);
    round->monitor = monitor;
    round->unwinder = unwinder;
    round->copier = monitor_stack_copier(monitor);
    round->stack_pages = stack_pages_new();
    round->scripts = runtime_reader_new(monitor_runtimes(monitor));
    runtime_reader_set_observer(round->scripts, observe_late, round->copier);
    for (size_t event = 0; event < plan->event_count; event++) {
        const struct ring_set *set = &plan->sets[event];
        vec_each (ring, &set->rings)
            if (cpus_has(cpus, ring->cpu))
                vec_push(&round->rings,
                         (struct sample_ring){.ring = ring,
                                              .set = set,
                                              .event = event,
                                              .layout = record_layout_of(&set->attr)});
    }
    return round;
}

void round_free(struct round *round)
{
    vec_each (source, &round->rings) {
        map_free(&source->first_ids);
        runtime_note_free(&source->note);
        stack_extension_free(&source->extension);
        free(source->copy.bytes);
    }
    vec_free(&round->rings);
    batch_free(&round->batch);
    runtime_reader_free(round->scripts);
    unwinder_free(round->unwinder);
    stack_pages_free(round->stack_pages);
    free(round);
}

void round_begin(struct round *round, uint64_t origin)
{
    round->counts.done_until = round->origin = origin;
}

const struct round_counts *round_counts(const struct round *round)
{
    return &round->counts;
}

void round_count_wakeup(struct round *round)
{
    count_add(&round->counts.wakeups, 1);
}

uint64_t round_deadline(const struct round *round, uint64_t now)
{
    return runtime_reader_deadline(round->scripts, now);
}

/* A thread that both inherited a counter and had one opened has two full streams. */
static bool is_second_stream(struct sample_ring *source, const struct thread *thread, uint64_t id)
{
    /* Counters that replace others continue their stream. */
    uint64_t replaced = source->set->replaced_ids;
    uint64_t key = (uint64_t)thread->serial << 1 | (replaced && id > replaced);
    uint64_t first = map_get(&source->first_ids, key);
    if (first)
        return first != id;
    if (source->first_ids.count == MAX_REMEMBERED_STREAMS)
        map_clear(&source->first_ids);
    map_put(&source->first_ids, key, id);
    return false;
}

/* A copy goes on past the root, through the environment, which need not be fetched. */
static size_t walked_bytes(const struct unwound_stack *stack, size_t copied)
{
    if (stack->kernel_depth >= stack->depth)
        return 0;
    const uint64_t *pointers = stack->stack_pointers;
    return MIN(pointers[stack->depth - 1] - pointers[stack->kernel_depth], copied);
}

static void take_sample(struct round *round, struct sample_ring *source,
                        const struct record *record, bool is_extended)
{
    const struct ring_set *set = source->set;
    uint64_t weight = set->attr.freq ? record->sample.period : set->attr.sample_period;
    source->bytes_used = SAMPLE_FIELDS_SIZE;
    if (source->event == 0)
        count_add(&round->counts.delivered_weight, weight);
    const struct thread *thread = monitor_sampled_thread(round->monitor, source->event, record);
    if (++source->seen > RECENT_SAMPLES) {
        source->seen /= 2;
        source->dropped /= 2;
    }
    if (!thread ||
        (set->mode == COUNTERS_INHERITED && is_second_stream(source, thread, record->id))) {
        source->dropped++;
        count_add(&round->counts.dropped, 1);
        return;
    }

    runtime_reader_prepare(round->scripts, round->unwinder, thread, record->time);
    struct unwound_stack stack =
        unwind_sample(round->unwinder, record, thread_space_at(thread, record->time));
    size_t walked = walked_bytes(&stack, record->sample.stack_size);
    source->bytes_used += walked;
    bool is_known = stack.cut == STACK_WHOLE && !stack.lacks_cfi;
    round->deepest = MAX(round->deepest, is_known ? walked : record->sample.stack_size);
    atomic_store_explicit(&round->counts.last_tid, record->tid, memory_order_relaxed);
    uint32_t copy_end = is_extended ? source->extension.end : COPY_NOT_EXTENDED;
    stack.cut = stack_copier_observe(round->copier, record->tid, copy_end,
                                     stack.stack_pointers[stack.depth - 1], stack.cut);
    if (stack.absent_size)
        stack_pages_note(round->stack_pages, record->tid, stack.absent_address, stack.absent_size,
                         record->time);
    struct runtime_sample sample = {.thread = thread,
                                    .record = record,
                                    .note = &source->note,
                                    .copy_end = copy_end,
                                    .fields = sample_fields(record, thread, source->event, weight)};
    if ((set->attr.sample_type & PERF_SAMPLE_CALLCHAIN) &&
        !runtime_reader_splice(round->scripts, &sample, &stack))
        return;
    sample.fields.cut = (uint8_t)stack.cut;
    batch_add_sample(&round->batch, &sample.fields, stack.frames, stack.depth);
}

static void deliver(struct round *round)
{
    count_add(&round->counts.samples, round->batch.samples.count);
    vec_each (sample, &round->batch.samples)
        count_add(&round->counts.cuts[sample->cut], 1);
    monitor_deliver(round->monitor, &round->batch, round->deepest);
}

/* Ends a round: delivers its samples, and the earlier ones whose script frames have come. */
static void deliver_all(struct round *round, bool is_last)
{
    deliver(round);
    runtime_reader_collect(round->scripts, is_last, &round->batch);
    deliver(round);
}

static void take_record(struct round *round, struct sample_ring *source,
                        const struct perf_event_header *bytes, uint64_t from)
{
    struct record record;
    count_add(&round->counts.bytes, bytes->size);
    if (stack_extension_take(&source->extension, &source->layout, bytes) ||
        runtime_note_take(&source->note, &source->layout, bytes) ||
        record_decode(&source->layout, bytes, bytes->size, &record) < 0 || record.time < from)
        return;
    record.cpu = (uint32_t)source->ring->cpu;
    bool is_extended = stack_extension_join(&source->extension, &record);
    if (record.type == PERF_RECORD_SAMPLE) {
        take_sample(round, source, &record, is_extended);
    } else if (record.type == PERF_RECORD_LOST || record.type == PERF_RECORD_LOST_SAMPLES) {
        count_add(&round->counts.lost[source->event], record.lost);
        vec_push(
            &round->batch.losses,
            (struct batch_loss){.time = record.time,
                                .count = record.lost,
                                .cpu = record.cpu,
                                .has_event = true,
                                .event = (uint32_t)source->event,
                                .unwanted = record.lost * source->dropped / MAX(source->seen, 1)});
    } else if (record.type == PERF_RECORD_THROTTLE) {
        count_add(&round->counts.throttles, 1);
    }
    if (round->batch.frames.count > MAX_BATCH_FRAMES)
        deliver(round);
}

static void drain(struct round *round, struct sample_ring *source)
{
    uint64_t start = source->ring->position;
    for (const struct perf_event_header *bytes; (bytes = ring_peek(source->ring, source->head));
         ring_consume(source->ring, bytes)) {
        ring_prefetch_next(source->ring, bytes, source->head, source->bytes_used);
        take_record(round, source, bytes, round->origin);
    }
    /* Afterwards, as it may have filled while this reader was held up. */
    if (ring_head(source->ring) - start + RECORD_MAX_SIZE > source->ring->size)
        count_add(&round->counts.full_rings, 1);
    stack_copier_note_drained(round->copier, source->event, source->ring->cpu);
}

/* A mapping's record is written before any sample inside it. Noting the heads first therefore
 * makes the thread map complete for the samples up to them. Returns the round's start. */
static uint64_t note_heads(struct round *round, uint64_t all_done_until)
{
    uint64_t start = clock_now();
    vec_each (source, &round->rings)
        source->head = ring_head(source->ring);
    monitor_update(round->monitor, all_done_until);
    return start;
}

void round_drain(struct round *round, uint64_t all_done_until, bool is_last)
{
    uint64_t start = note_heads(round, all_done_until);
    monitor_lock_samples(round->monitor);
    vec_each (source, &round->rings)
        drain(round, source);
    deliver_all(round, is_last);
    uint64_t done = MIN(start, runtime_reader_oldest(round->scripts));
    round->counts.done_until = MIN(done, monitor_end_time(round->monitor));
    monitor_unlock_samples(round->monitor);
}

/* Once a backward ring has gone round since a mark, no dump will go back before that mark. */
void round_watch(struct round *round, uint64_t all_done_until, bool is_last)
{
    (void)is_last;
    uint64_t start = note_heads(round, all_done_until);
    vec_each (source, &round->rings) {
        if (source->marked_head - source->head < source->ring->size)
            continue;
        round->counts.done_until = MAX(round->counts.done_until, source->marked_time);
        source->marked_head = source->head;
        source->marked_time = start;
    }
}

struct record_list {
    const struct perf_event_header **items;
    size_t count, capacity;
};

static struct record_list list_newest_first(const struct ring_copy *copy)
{
    struct record_list list = {0};
    for (size_t offset = 0; offset < copy->size; offset += list.items[list.count - 1]->size)
        vec_push(&list, (const void *)(copy->bytes + offset));
    return list;
}

/* The time before which the ring has overwritten samples, or 0. */
static uint64_t overwritten_until(const struct sample_ring *source)
{
    struct record_list list = list_newest_first(&source->copy);
    struct record record = {0};
    if (source->copy.overwritten && list.count)
        record_decode(&source->layout, list.items[list.count - 1], list.items[list.count - 1]->size,
                      &record);
    vec_free(&list);
    return record.time;
}

uint64_t round_copy_rings(struct round *round, uint64_t all_done_until)
{
    vec_each (source, &round->rings)
        source->copy = ring_copy_backward(source->ring);
    uint64_t whole_from = 0;
    vec_each (source, &round->rings)
        whole_from = MAX(whole_from, overwritten_until(source));
    monitor_update(round->monitor, all_done_until);
    return whole_from;
}

void round_unwind_copies(struct round *round, uint64_t from)
{
    monitor_lock_samples(round->monitor);
    vec_each (source, &round->rings) {
        struct record_list list = list_newest_first(&source->copy);
        while (list.count)
            take_record(round, source, list.items[--list.count], from);
        vec_free(&list);
        free(source->copy.bytes);
        source->copy = (struct ring_copy){0};
    }
    deliver_all(round, true);
    monitor_unlock_samples(round->monitor);
}
