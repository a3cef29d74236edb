#include "queue.h"

#include "late_frames.h"
#include "note.h"
#include "stack_frames.h"

#include <symtop/thread_start.h>

#include <errno.h>
#include <string.h>

#define MAX_QUEUED_BYTES (16U << 20)
/* Samples are kept for reuse, since allocating their parts costs a fifth of a JIT's sample. */
#define MAX_SPARE_BYTES (4U << 20)
/* Most of a JIT's cost is to check, after each group of samples, that their code is still there.
 * Groups are therefore made larger while few frames go unnamed. */
#define CALM_GROUP_NS (120 * NS_PER_MS)
#define CALM_GROUP_BYTES (4U << 20)
#define CALM_SAMPLES 1000
#define GAP_PENALTY 100 /* so, while under one sample in this many has a gap */
#define MAX_WAIT_NS (500 * NS_PER_MS)
#define RETRY_FOR_NS (200 * NS_PER_MS)
#define FLUSH_NS (120 * NS_PER_MS)
#define STOP_SECONDS 1
#define EXPIRY_NS (5 * NS_PER_S)

enum queued_state {
    QUEUED_WAITING,
    QUEUED_IN_HAND, /* the thread is writing its result */
    QUEUED_DONE,
};

struct queued_sample {
    struct queued_sample *next;
    enum queued_state state;
    bool is_taken; /* the reader has let go, so the thread frees it */
    uint64_t added_at, read_at, retry_at;
    size_t size, capacity; /* in use, and allocated */

    struct batch_sample fields;
    struct process_name process;
    uint32_t thread;
    int32_t tid;
    struct runtime_sighting sighting;
    struct unwound_stack native;
    struct sample_record record;
    bool has_record, is_wait;
    const uint8_t *note;
    size_t note_size;
    struct address_space *space; /* a snapshot, for a stack runtime; else NULL */
    uint16_t misc;
    uint32_t copy_end;

    struct image *image;
    struct batch held;
    struct spliced_stack result; /* empty where the native frames stay alone */
    enum stack_cut result_cut;   /* of a stack runtime */
    uint64_t copies[];
};

struct sample_list {
    struct queued_sample *first, *last;
};

struct queue {
    struct images *images;
    struct functions *functions;
    struct object_store *store;

    pthread_mutex_t lock;
    pthread_cond_t has_work, is_idle;
    pthread_t thread;
    bool has_thread, is_working, is_stopping;
    struct sample_list fresh, retries;
    _Atomic size_t bytes;
    _Atomic uint64_t woken_at;
    _Atomic int calm;           /* grows with each sample that is named, and falls with each gap */
    pthread_mutex_t spare_lock; /* guards the next two */
    struct queued_sample *spare;
    size_t spare_bytes;

    /* The thread's own. */
    struct process_memory *memory;
    struct late_frames *late;
    struct stack_frames *stacks;
    struct chain chain;
    uint32_t places[MAX_SCRIPT_FRAMES];
};

struct queue *queue_new(struct images *images, struct functions *functions,
                        struct object_store *store)
{
    struct queue *queue = mem_zalloc(1, sizeof *queue);
    queue->images = images;
    queue->store = store;
    queue->functions = functions;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->has_work, &monotonic);
    pthread_cond_init(&queue->is_idle, &monotonic);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_mutex_init(&queue->spare_lock, NULL);
    return queue;
}

static void push(struct sample_list *list, struct queued_sample *queued)
{
    queued->next = NULL;
    *(list->first ? &list->last->next : &list->first) = queued;
    list->last = queued;
}

static struct queued_sample *pop(struct sample_list *list)
{
    struct queued_sample *queued = list->first;
    if (queued)
        list->first = queued->next;
    return queued;
}

static void free_storage(struct queued_sample *queued)
{
    batch_free(&queued->held);
    vec_free(&queued->result.frames);
    free(queued);
}

static size_t storage_size(const struct queued_sample *queued)
{
    return queued->capacity +
           (queued->held.frames.capacity + queued->result.frames.capacity) * sizeof(struct frame);
}

static void free_sample(struct queue *queue, struct queued_sample *queued)
{
    queue->bytes -= queued->size;
    image_unref(queued->image);
    address_space_free(queued->space);
    batch_clear(&queued->held);
    pthread_mutex_lock(&queue->spare_lock);
    bool is_kept = queue->spare_bytes + storage_size(queued) <= MAX_SPARE_BYTES;
    if (is_kept) {
        queue->spare_bytes += storage_size(queued);
        queued->next = queue->spare;
        queue->spare = queued;
    }
    pthread_mutex_unlock(&queue->spare_lock);
    if (!is_kept)
        free_storage(queued);
}

/* Only its capacity, `held` and the result's frames are set. */
static struct queued_sample *new_storage(struct queue *queue, size_t size)
{
    pthread_mutex_lock(&queue->spare_lock);
    struct queued_sample *queued = queue->spare;
    if (queued) {
        queue->spare = queued->next;
        queue->spare_bytes -= storage_size(queued);
    }
    pthread_mutex_unlock(&queue->spare_lock);
    if (queued && queued->capacity >= size)
        return queued;
    bool is_new = !queued;
    queued = mem_resize(queued, size, 1);
    if (is_new)
        *queued = (struct queued_sample){0};
    queued->capacity = size;
    return queued;
}

bool queue_free(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_stopping = true;
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->lock);
    if (queue->has_thread) {
        struct timespec limit = {.tv_sec = time(NULL) + 1 + STOP_SECONDS};
        if (pthread_timedjoin_np(queue->thread, NULL, &limit) != 0) {
            process_memory_abandon(queue->memory);
            stack_frames_abandon(queue->stacks);
            return false;
        }
    }
    for (struct queued_sample *queued;
         (queued = pop(&queue->fresh)) || (queued = pop(&queue->retries));)
        free_sample(queue, queued);
    for (struct queued_sample *spare; (spare = queue->spare); free_storage(spare))
        queue->spare = spare->next;
    if (queue->late)
        late_frames_free(queue->late);
    stack_frames_free(queue->stacks);
    process_memory_free(queue->memory);
    vec_free(&queue->chain.frames);
    pthread_cond_destroy(&queue->has_work);
    pthread_cond_destroy(&queue->is_idle);
    pthread_mutex_destroy(&queue->lock);
    pthread_mutex_destroy(&queue->spare_lock);
    free(queue);
    return true;
}

/* The note's frames are exact, but its captures do not name them all. */
static void name_noted_frames(struct queue *queue, struct queued_sample *queued)
{
    struct captures captures;
    note_decode(queued->note, queued->note_size, &queue->chain, &captures);
    struct function_source source = {
        .image = queued->image,
        .pid = queued->process.pid,
        .chain = &queue->chain,
        .memory = process_memory_open(queue->memory, queued->process.pid, queued->tid)};
    if (!functions_learn(queue->functions, &source)) {
        source.memory = &captures.remote;
        functions_learn(queue->functions, &source);
    }
    struct splice splice = {.interpreter = &queued->image->interpreter,
                            .sample = &queued->record,
                            .native = &queued->native,
                            .frames = queue->chain.frames.items,
                            .count = queue->chain.frames.count,
                            .end = queue->chain.end,
                            .is_exact = true,
                            .places = queue->places};
    image_place(queued->image, &splice);
    functions_splice(queue->functions, queued->image, &splice, &queued->held, &queued->result);
}

static void unwind_again(struct queue *queue, struct queued_sample *queued)
{
    struct record record = {.type = PERF_RECORD_SAMPLE,
                            .misc = queued->misc,
                            .time = queued->fields.time,
                            .sample = queued->record};
    struct stack_sample sample = {.image = queued->image,
                                  .process = queued->process.serial,
                                  .pid = queued->process.pid,
                                  .tid = queued->tid,
                                  .time = record.time,
                                  .space = queued->space,
                                  .record = queued->has_record ? &record : NULL,
                                  .snapshot = &queued->native.snapshot};
    queued->result_cut =
        stack_frames_unwind(queue->stacks, &sample, &queued->held, &queued->result);
    int calm = queue->calm + (queued->result.lacks_names ? -GAP_PENALTY : 1);
    queue->calm = MAX(MIN(calm, 2 * CALM_SAMPLES), 0);
}

/* Returns whether it is worth a retry. */
static bool read_frames(struct queue *queue, struct queued_sample *queued)
{
    if (queued->note) {
        name_noted_frames(queue, queued);
        return false;
    }
    if (queued->space &&
        object_has_jit_map(address_space_jit(queued->space), queued->process.pid, true))
        return false;
    if (!queued->image)
        queued->image = images_open(queue->images, &queued->process, queued->tid, &queued->sighting,
                                    queue->memory);
    if (!queued->image || !queued->image->is_readable)
        return false;
    if (queued->image->runtime->stack) {
        if (queued->space)
            unwind_again(queue, queued);
        return false;
    }
    struct late_sample sample = {.image = queued->image,
                                 .thread = queued->thread,
                                 .pid = queued->process.pid,
                                 .tid = queued->tid,
                                 .time = queued->fields.time,
                                 .record = queued->has_record ? &queued->record : NULL,
                                 .native = &queued->native,
                                 .is_wait = queued->is_wait,
                                 .is_retry = queued->retry_at != 0};
    if (sample.record && !sample.is_retry)
        images_count_late_sample(queue->images, sample.image, sample.time);
    int result = late_frames_splice(queue->late, &sample, &queued->held, &queued->result);
    if (result == -EPERM)
        images_report_refusal(queue->images, queued->image->runtime, sample.pid);
    queued->read_at = clock_now();
    return result == -EAGAIN && !sample.is_wait &&
           queued->read_at < queued->added_at + RETRY_FOR_NS;
}

/* Called with the lock held, which it lets go meanwhile. */
static void work_on(struct queue *queue, struct queued_sample *queued)
{
    bool wants_retry = false;
    if (!queued->is_taken) {
        queued->state = QUEUED_IN_HAND;
        queue->is_working = true;
        pthread_mutex_unlock(&queue->lock);
        wants_retry = read_frames(queue, queued);
        pthread_mutex_lock(&queue->lock);
        queue->is_working = false;
    }
    queued->state = wants_retry ? QUEUED_WAITING : QUEUED_DONE;
    if (queued->is_taken) {
        free_sample(queue, queued);
    } else if (wants_retry) {
        queued->retry_at = clock_now() + LATE_RETRY_NS;
        push(&queue->retries, queued);
    }
}

static void *work(void *argument)
{
    struct queue *queue = argument;
    uint64_t expiry = clock_now() + EXPIRY_NS;
    pthread_mutex_lock(&queue->lock);
    while (!queue->is_stopping) {
        uint64_t now = clock_now();
        const struct queued_sample *retry = queue->retries.first;
        if (now >= expiry) {
            pthread_mutex_unlock(&queue->lock);
            images_expire(queue->images);
            functions_expire(queue->functions, now);
            stack_frames_expire(queue->stacks, now);
            expiry = now + EXPIRY_NS;
            pthread_mutex_lock(&queue->lock);
        } else if (retry && retry->retry_at <= now) {
            work_on(queue, pop(&queue->retries));
        } else if (queue->fresh.first) {
            work_on(queue, pop(&queue->fresh));
        } else {
            pthread_cond_broadcast(&queue->is_idle);
            struct timespec until = clock_timespec(retry ? MIN(retry->retry_at, expiry) : expiry);
            pthread_cond_timedwait(&queue->has_work, &queue->lock, &until);
        }
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static size_t in_words(size_t size)
{
    return (size + 7) / 8;
}

static const void *copy_to(uint64_t **cursor, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    void *copy = memcpy(*cursor, bytes, size);
    *cursor += in_words(size);
    return copy;
}

static struct queued_sample *copy_request(struct queue *queue, const struct read_request *request)
{
    const struct unwound_stack *native = request->native;
    struct sample_record record = request->record ? *request->record : (struct sample_record){0};
    size_t depth = native->depth,
           register_bytes = (size_t)__builtin_popcountll(record.register_mask) * 8;
    bool unwinds_again = request->sighting.runtime && request->sighting.runtime->stack;
    size_t chain_bytes = unwinds_again ? record.callchain_length * 8 : 0;
    size_t snapshot_bytes = unwinds_again ? native->snapshot.size : 0;
    size_t size = chain_bytes + 8 * in_words(snapshot_bytes) + sizeof(struct queued_sample) +
                  depth * sizeof *native->frames + (2 * depth + 1) * 8 + register_bytes +
                  8 * (in_words(record.stack_size) + in_words(request->note_size));
    if (queue->bytes + size > MAX_QUEUED_BYTES)
        return NULL;
    queue->bytes += size;

    struct queued_sample *queued = new_storage(queue, size);
    queued->result.frames.count = 0;
    *queued = (struct queued_sample){.capacity = queued->capacity,
                                     .held = queued->held,
                                     .result.frames = queued->result.frames,
                                     .added_at = clock_now(),
                                     .size = size,
                                     .fields = *request->fields,
                                     .process = request->process,
                                     .thread = request->thread->serial,
                                     .tid = request->thread->tid,
                                     .sighting = request->sighting,
                                     .native = *native,
                                     .record = record,
                                     .has_record = request->record != NULL,
                                     .is_wait = request->is_wait,
                                     .note_size = request->note_size,
                                     .image = image_ref(request->image)};
    queued->fields.cut = (uint8_t)native->cut;
    uint64_t *cursor = queued->copies;
    queued->native.frames = copy_to(&cursor, native->frames, depth * sizeof *native->frames);
    queued->native.addresses = copy_to(&cursor, native->addresses, depth * 8);
    queued->native.stack_pointers = copy_to(&cursor, native->stack_pointers, (depth + 1) * 8);
    queued->record.registers = copy_to(&cursor, record.registers, register_bytes);
    queued->record.stack = copy_to(&cursor, record.stack, record.stack_size);
    queued->record.counts = queued->record.raw = NULL;
    queued->record.callchain = copy_to(&cursor, record.callchain, chain_bytes);
    queued->record.callchain_length = chain_bytes / 8;
    queued->native.snapshot.bytes = copy_to(&cursor, native->snapshot.bytes, snapshot_bytes);
    queued->misc = request->misc;
    queued->copy_end = request->copy_end;
    if (unwinds_again)
        queued->space = address_space_snapshot(request->process.space);
    queued->note = copy_to(&cursor, request->note, request->note_size);
    batch_add_sample(&queued->held, &queued->fields, native->frames, depth);
    return queued;
}

static bool start_thread(struct queue *queue)
{
    if (!queue->memory) {
        queue->memory = process_memory_new();
        queue->late = late_frames_new(queue->functions, queue->memory);
        queue->stacks = stack_frames_new(queue->store);
    }
    queue->has_thread = thread_start(&queue->thread, "symtop-scripts", work, queue) == 0;
    return queue->has_thread;
}

struct queued_sample *queue_add(struct queue *queue, const struct read_request *request)
{
    struct queued_sample *queued = copy_request(queue, request);
    if (!queued)
        return NULL;
    /* A new process may not live long. */
    if (queued->space && !queued->image)
        queue->calm = 0;
    bool can_wait = queued->space && !queued->is_wait;
    pthread_mutex_lock(&queue->lock);
    if (queue->has_thread || start_thread(queue))
        push(&queue->fresh, queued);
    else
        queued->state = QUEUED_DONE;
    pthread_mutex_unlock(&queue->lock);
    if (!can_wait)
        pthread_cond_signal(&queue->has_work);
    return queued;
}

void queue_end_round(struct queue *queue, uint64_t now)
{
    if (queue->calm >= CALM_SAMPLES && now < queue->woken_at + CALM_GROUP_NS &&
        queue->bytes < CALM_GROUP_BYTES)
        return;
    queue->woken_at = now;
    pthread_cond_signal(&queue->has_work);
}

uint64_t queued_sample_time(const struct queued_sample *queued)
{
    return queued->fields.time;
}

void queue_flush(struct queue *queue)
{
    struct timespec until = clock_timespec(clock_now() + FLUSH_NS);
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_lock(&queue->lock);
    while ((queue->fresh.first || queue->retries.first || queue->is_working) &&
           pthread_cond_timedwait(&queue->is_idle, &queue->lock, &until) == 0)
        continue;
    pthread_mutex_unlock(&queue->lock);
}

static void deliver(const struct queued_sample *queued, struct batch *batch,
                    struct late_unwinding *unwinding)
{
    struct batch_sample fields = queued->fields;
    bool is_settled = queued->state != QUEUED_IN_HAND;
    if (queued->space) {
        const struct spliced_stack *result = &queued->result;
        bool has_result = is_settled && result->frames.count;
        *unwinding =
            (struct late_unwinding){queued->tid, queued->copy_end, has_result ? result->root : 0,
                                    has_result ? queued->result_cut : fields.cut};
        if (is_settled && queued->image &&
            (result->has_names || result->lacks_names || !result->frames.count)) {
            queued->image->counts->samples++;
            queued->image->counts->resolved += result->has_names && !result->lacks_names;
        }
    } else if (is_settled && queued->image)
        image_count_sample(queued->image, &queued->native, queued->result.has_names);
    if (!is_settled || !queued->result.frames.count) {
        batch_add_sample(batch, &fields, queued->native.frames, queued->native.depth);
        return;
    }
    if (queued->space)
        fields.cut = (uint8_t)queued->result_cut;
    else if (!queued->has_record)
        fields.weight = queued->read_at - fields.time;
    batch_add_sample(batch, &fields, queued->result.frames.items, queued->result.frames.count);
}

bool queue_take(struct queue *queue, struct queued_sample *queued, bool at_once, uint64_t now,
                struct batch *batch, struct late_unwinding *unwinding)
{
    unwinding->tid = 0;
    pthread_mutex_lock(&queue->lock);
    bool is_done = queued->state == QUEUED_DONE;
    bool takes = is_done || at_once || now >= queued->added_at + MAX_WAIT_NS;
    if (takes && !is_done) {
        if (batch)
            deliver(queued, batch, unwinding);
        queued->is_taken = true;
    }
    pthread_mutex_unlock(&queue->lock);
    if (is_done) {
        if (batch)
            deliver(queued, batch, unwinding);
        free_sample(queue, queued);
    }
    return takes;
}
