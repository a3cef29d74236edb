/* The readers' side: recognises runtimes in samples, splices the frames of notes, and queues the
 * samples that need more. */
#include "note.h"
#include "queue.h"
#include "registry.h"

#include <symtop/clock.h>
#include <symtop/runtimes.h>

#define MAX_CHECKED_OBJECTS 4096
#define NO_RUNTIME 1
#define MAX_KNOWN_ROOTS 16384
#define ROOT_FRAME_BYTES 1024

/* Rounds are frequent while frames are being read from outside, and fairly so for a while after,
 * so that a server's occasional request is still running when it is read. */
#define BUSY_ROUND_NS (2 * NS_PER_MS)
#define BUSY_FOR_NS (200 * NS_PER_MS)
#define ALERT_ROUND_NS (10 * NS_PER_MS)
#define STACK_ROUNDS_FOR_NS (2 * NS_PER_S)
#define ALERT_FOR_NS (60 * NS_PER_S)
/* Until a runtime is seen its samples cannot be exact, so a run's first rounds come early. */
#define FIRST_ROUNDS_FOR_NS (100 * NS_PER_MS)

struct runtimes {
    struct exact *exact;
    struct images *images;
    struct functions *functions;
    struct queue *queue;
    atomic_bool has_seen_any;
    /* The last sample that the helper had no hope of noting, and the last of any without a note. */
    _Atomic uint64_t last_approximate, last_late;
    /* The last sample of a stack runtime, and how soon that wants its rounds. */
    _Atomic uint64_t last_on_stack, stack_round_ns;
};

struct runtime_reader {
    struct runtimes *runtimes;
    uint64_t created_at;
    struct map checked;   /* by object id: its runtime, or NO_RUNTIME */
    struct image *ruling; /* whose rules the unwinder has */
    VEC(struct queued_sample *) queued;
    /* By tid, of threads that a stack runtime has unwound whole. Their next samples need no first
     * walk through generated code, and no copy of what lies above the root. */
    struct map roots;
    uint64_t root; /* of the thread that was prepared for, or 0 */
    enum stack_cut (*observe)(void *context, const struct late_unwinding *unwinding);
    void *context;

    struct chain chain;
    uint32_t places[MAX_SCRIPT_FRAMES];
    struct spliced_stack spliced;
    struct batch held;
};

struct runtimes *runtimes_new(const struct runtimes_options *options)
{
    struct runtimes *runtimes = mem_zalloc(1, sizeof *runtimes);
    runtimes->exact = exact_new(options);
    runtimes->images = images_new(options, runtimes->exact);
    runtimes->functions = functions_new(options->store);
    runtimes->queue = queue_new(runtimes->images, runtimes->functions, options->store);
    return runtimes;
}

void runtimes_free(struct runtimes *runtimes)
{
    if (!runtimes)
        return;
    /* A thread that is stuck may yet use the rest. */
    if (!queue_free(runtimes->queue))
        return;
    exact_free(runtimes->exact);
    images_free(runtimes->images);
    functions_free(runtimes->functions);
    free(runtimes);
}

void runtimes_add_rings(struct runtimes *runtimes, size_t ring_set,
                        const struct perf_event_attr *attr, const struct ring *rings, size_t count)
{
    exact_add_rings(runtimes->exact, ring_set, attr, rings, count);
}

void runtimes_forget_thread(struct runtimes *runtimes, const struct thread *thread)
{
    if (runtimes->has_seen_any && thread->pid == thread->tid)
        images_forget_process(runtimes->images, thread->process_serial);
}

void runtimes_facts(struct runtimes *runtimes, struct run_facts *facts)
{
    images_facts(runtimes->images, facts);
}

struct runtime_reader *runtime_reader_new(struct runtimes *runtimes)
{
    struct runtime_reader *reader = mem_zalloc(1, sizeof *reader);
    reader->runtimes = runtimes;
    reader->created_at = clock_now();
    return reader;
}

void runtime_reader_free(struct runtime_reader *reader)
{
    if (!reader)
        return;
    vec_each (queued, &reader->queued)
        queue_take(reader->runtimes->queue, *queued, true, 0, NULL, &(struct late_unwinding){0});
    vec_free(&reader->queued);
    image_unref(reader->ruling);
    map_free(&reader->checked);
    map_free(&reader->roots);
    vec_free(&reader->chain.frames);
    vec_free(&reader->spliced.frames);
    batch_free(&reader->held);
    free(reader);
}

static struct process_name process_of(const struct thread *thread, uint64_t time)
{
    return (struct process_name){thread->process_serial, thread->pid,
                                 thread_space_at(thread, time)};
}

void runtime_reader_set_observer(struct runtime_reader *reader,
                                 enum stack_cut (*observe)(void *context,
                                                           const struct late_unwinding *unwinding),
                                 void *context)
{
    reader->observe = observe;
    reader->context = context;
}

/* That cut keeps the unwinder from trying the kernel's chain. */
static enum owned_result end_walk(void *context, struct owned_frame *frame)
{
    (void)context;
    frame->cut = CUT_TOO_DEEP;
    return OWNED_END;
}

void runtime_reader_prepare(struct runtime_reader *reader, struct unwinder *unwinder,
                            const struct thread *thread, uint64_t time)
{
    if (!reader->runtimes->has_seen_any)
        return;
    reader->root = map_get(&reader->roots, (uint32_t)thread->tid);
    unwinder_set_owner(unwinder, reader->root ? end_walk : NULL, NULL);
    struct process_name process = process_of(thread, time);
    struct image *image = images_with_jit_rules(reader->runtimes->images, &process, time);
    unwinder_set_jit_rules(unwinder, image ? image->runtime->jit_rule : NULL,
                           image ? &image->interpreter : NULL);
    image_unref(reader->ruling);
    reader->ruling = image;
}

static const struct runtime *runtime_in(struct runtime_reader *reader, struct object *object)
{
    uint64_t known = map_get(&reader->checked, object_id(object));
    if (!known) {
        const struct runtime *runtime =
            object_kind(object) == OBJECT_ELF ? runtime_of_object(object) : NULL;
        if (reader->checked.count >= MAX_CHECKED_OBJECTS)
            map_clear(&reader->checked);
        known = runtime ? (uintptr_t)runtime : NO_RUNTIME;
        map_put(&reader->checked, object_id(object), known);
    }
    return known == NO_RUNTIME ? NULL : (const struct runtime *)(uintptr_t)known;
}

static bool find_runtime(struct runtime_reader *reader, const struct unwound_stack *stack,
                         struct runtime_sighting *sighting)
{
    const struct object *previous = NULL;
    for (size_t i = stack->kernel_depth; i < stack->depth; i++) {
        if (stack->frames[i].object == previous)
            continue;
        const struct runtime *runtime = runtime_in(reader, stack->frames[i].object);
        if (runtime && !runtime->stack) {
            *sighting = (struct runtime_sighting){runtime, stack->frames[i], stack->addresses[i]};
            return true;
        }
        previous = stack->frames[i].object;
    }
    return false;
}

/* Such a runtime's own file is often in no frame, since the stack was cut in generated code. */
static bool find_stack_runtime(struct runtime_reader *reader, const struct address_space *space,
                               struct runtime_sighting *sighting)
{
    size_t count;
    const struct mapping *mappings = address_space_mappings(space, &count);
    for (const struct mapping *at = mappings; count--; at++) {
        const struct runtime *runtime = at->object ? runtime_in(reader, at->object) : NULL;
        if (runtime && runtime->stack) {
            *sighting =
                (struct runtime_sighting){runtime, {at->object, at->start - at->bias}, at->start};
            return true;
        }
    }
    return false;
}

static bool enqueue(struct runtime_reader *reader, const struct read_request *request)
{
    struct queued_sample *queued = queue_add(reader->runtimes->queue, request);
    if (queued)
        vec_push(&reader->queued, queued);
    return queued;
}

static bool enqueue_up_to_root(struct runtime_reader *reader, struct read_request request)
{
    struct sample_record record;
    const uint8_t *root = request.record && reader->root
                              ? sample_stack_at(request.record, reader->root, ROOT_FRAME_BYTES)
                              : NULL;
    if (root) {
        record = *request.record;
        record.stack_size = (uint64_t)(root - record.stack) + ROOT_FRAME_BYTES;
        request.record = &record;
    }
    return enqueue(reader, &request);
}

/* These three return whether the sample was queued. */

static bool splice_note(struct runtime_reader *reader, const struct read_request *request,
                        struct captures *captures, struct unwound_stack *stack)
{
    const struct image *image = request->image;
    struct functions *functions = reader->runtimes->functions;
    struct function_source source = {image, request->process.pid, &reader->chain, &captures->remote,
                                     &captures->has_missed};
    image->counts->noted++;
    if (reader->runtimes->last_approximate)
        reader->runtimes->last_approximate = 0;
    if (!functions_learn(functions, &source) && enqueue(reader, request))
        return true;
    struct splice splice = {.interpreter = &image->interpreter,
                            .sample = request->record,
                            .native = stack,
                            .frames = reader->chain.frames.items,
                            .count = reader->chain.frames.count,
                            .end = reader->chain.end,
                            .is_exact = true,
                            .places = reader->places};
    image_place(image, &splice);
    functions_splice(functions, image, &splice, &reader->held, &reader->spliced);
    image_count_sample(image, stack, reader->spliced.has_names);
    stack->frames = reader->spliced.frames.items;
    stack->depth = reader->spliced.frames.count;
    stack->stack_pointers = stack->addresses = NULL;
    return false;
}

static bool read_from_outside(struct runtime_reader *reader, struct read_request *request)
{
    struct runtimes *runtimes = reader->runtimes;
    uint64_t time = request->fields->time;
    runtimes->has_seen_any = true;
    struct image *image = request->image = images_of_process(runtimes->images, &request->process);
    if (image && image->interpreter.object != request->sighting.frame.object)
        return false; /* a second runtime in one process */
    if (request->record && (!image || image->is_readable)) {
        runtimes->last_late = time;
        if (image && image->exact_since == TIME_NEVER)
            runtimes->last_approximate = time;
    }
    if ((!image || image->is_readable) && enqueue(reader, request))
        return true;
    if (image)
        image_count_sample(image, request->native, false);
    return false;
}

static bool unwind_later(struct runtime_reader *reader, struct read_request *request)
{
    struct runtimes *runtimes = reader->runtimes;
    const struct process_name *process = &request->process;
    if (!find_stack_runtime(reader, process->space, &request->sighting) ||
        object_has_jit_map(address_space_jit(process->space), process->pid, false))
        return false;
    runtimes->has_seen_any = true;
    struct image *image = request->image = images_of_process(runtimes->images, process);
    if (image && image->runtime != request->sighting.runtime)
        return false;
    if (!image || image->is_readable) {
        runtimes->last_on_stack = request->fields->time;
        runtimes->stack_round_ns = request->sighting.runtime->stack->round_ns;
        if (enqueue_up_to_root(reader, *request))
            return true;
    }
    if (image)
        image->counts->samples++;
    return false;
}

bool runtime_reader_splice(struct runtime_reader *reader, const struct runtime_sample *sample,
                           struct unwound_stack *stack)
{
    struct runtime_note *note = sample->note;
    uint64_t time = sample->fields.time;
    struct read_request request = {.thread = sample->thread,
                                   .fields = &sample->fields,
                                   .record = sample->record ? &sample->record->sample : NULL,
                                   .is_wait = sample->is_wait,
                                   .native = stack,
                                   .copy_end = sample->copy_end};
    struct captures captures;
    bool is_queued = false, is_unfinished = reader->root && stack->lacks_cfi;
    if (is_unfinished)
        stack->cut = CUT_NO_RULE;
    if (note && note->bytes.count && sample->record && note->tid == sample->record->tid) {
        uint32_t id = note_decode(note->bytes.items, note->bytes.count, &reader->chain, &captures);
        request.process = process_of(sample->thread, time);
        request.image = images_of_note(reader->runtimes->images, id, &request.process, time);
    }
    if (request.image) {
        request.note = note->bytes.items;
        request.note_size = note->bytes.count;
        is_queued = splice_note(reader, &request, &captures, stack);
    } else if (find_runtime(reader, stack, &request.sighting)) {
        request.process = process_of(sample->thread, time);
        is_queued = read_from_outside(reader, &request);
    } else if (stack->lacks_cfi) {
        request.process = process_of(sample->thread, time);
        request.misc = sample->record ? sample->record->misc : 0;
        is_queued = unwind_later(reader, &request);
        is_unfinished &= !is_queued;
    }
    if (is_unfinished)
        map_remove(&reader->roots, (uint32_t)sample->thread->tid);
    image_unref(request.image);
    if (note)
        note->bytes.count = 0;
    return !is_queued;
}

static void take_unwinding(struct runtime_reader *reader, const struct late_unwinding *unwinding,
                           struct batch_sample *sample)
{
    if (reader->roots.count == MAX_KNOWN_ROOTS)
        map_clear(&reader->roots);
    if (unwinding->cut == STACK_WHOLE && unwinding->root)
        map_put(&reader->roots, (uint32_t)unwinding->tid, unwinding->root);
    else
        map_remove(&reader->roots, (uint32_t)unwinding->tid);
    if (reader->observe)
        sample->cut = (uint8_t)reader->observe(reader->context, unwinding);
}

void runtime_reader_collect(struct runtime_reader *reader, bool all, struct batch *batch)
{
    batch_clear(&reader->held);
    if (!reader->queued.count)
        return;
    struct queue *queue = reader->runtimes->queue;
    if (all)
        queue_flush(queue);
    uint64_t now = clock_now();
    queue_end_round(queue, now);
    size_t kept = 0;
    vec_each (queued, &reader->queued) {
        struct late_unwinding unwinding;
        if (!queue_take(queue, *queued, all, now, batch, &unwinding))
            reader->queued.items[kept++] = *queued;
        else if (unwinding.tid)
            take_unwinding(reader, &unwinding, &batch->samples.items[batch->samples.count - 1]);
    }
    reader->queued.count = kept;
}

uint64_t runtime_reader_oldest(const struct runtime_reader *reader)
{
    uint64_t oldest = TIME_NEVER;
    vec_each (queued, &reader->queued)
        oldest = MIN(oldest, queued_sample_time(*queued));
    return oldest;
}

uint64_t runtime_reader_deadline(const struct runtime_reader *reader, uint64_t now)
{
    const struct runtimes *runtimes = reader->runtimes;
    uint64_t late = runtimes->last_late, approximate = runtimes->last_approximate;
    if (late && now < late + BUSY_FOR_NS)
        return now + BUSY_ROUND_NS;
    uint64_t on_stack = runtimes->last_on_stack;
    if (on_stack && now < on_stack + STACK_ROUNDS_FOR_NS)
        return now + runtimes->stack_round_ns;
    if (reader->queued.count || (approximate && now < approximate + ALERT_FOR_NS) ||
        now < reader->created_at + FIRST_ROUNDS_FOR_NS)
        return now + ALERT_ROUND_NS;
    return TIME_NEVER;
}
