#include "queue.h"

#include "late_frames.h"
#include "note.h"
#include "stack_frames.h"

#include <symtop/thread_start.h>

#include <errno.h>
#include <string.h>

#define MAX_QUEUED_BYTES (16U << 20)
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
    size_t size;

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

static void free_sample(struct queue *queue, struct queued_sample *queued)
{
    queue->bytes -= queued->size;
    image_unref(queued->image);
    address_space_free(queued->space);
    batch_free(&queued->held);
    vec_free(&queued->result.frames);
    free(queued);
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
    if (queue->late)
        late_frames_free(queue->late);
    stack_frames_free(queue->stacks);
    process_memory_free(queue->memory);
    vec_free(&queue->chain.frames);
    pthread_cond_destroy(&queue->has_work);
    pthread_cond_destroy(&queue->is_idle);
    pthread_mutex_destroy(&queue->lock);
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

    struct queued_sample *queued = mem_resize(NULL, size, 1);
    *queued = (struct queued_sample){.added_at = clock_now(),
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
    pthread_mutex_lock(&queue->lock);
    if (queue->has_thread || start_thread(queue))
        push(&queue->fresh, queued);
    else
        queued->state = QUEUED_DONE;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->has_work);
    return queued;
}

uint64_t queued_sample_time(const struct queued_sample *queued)
{
    return queued->fields.time;
}

void queue_flush(struct queue *queue)
{
    struct timespec until = clock_timespec(clock_now() + FLUSH_NS);
    pthread_mutex_lock(&queue->lock);
    while ((queue->fresh.first || queue->retries.first || queue->is_working) &&
           pthread_cond_timedwait(&queue->is_idle, &queue->lock, &until) == 0)
        continue;
    pthread_mutex_unlock(&queue->lock);
}

static void deliver(const struct queued_sample *queued, struct batch *batch)
{
    struct batch_sample fields = queued->fields;
    bool is_settled = queued->state != QUEUED_IN_HAND;
    if (queued->space) {
        const struct spliced_stack *result = &queued->result;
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
                struct batch *batch)
{
    pthread_mutex_lock(&queue->lock);
    bool is_done = queued->state == QUEUED_DONE;
    bool takes = is_done || at_once || now >= queued->added_at + MAX_WAIT_NS;
    if (takes && !is_done) {
        if (batch)
            deliver(queued, batch);
        queued->is_taken = true;
    }
    pthread_mutex_unlock(&queue->lock);
    if (is_done) {
        if (batch)
            deliver(queued, batch);
        free_sample(queue, queued);
    }
    return takes;
}
