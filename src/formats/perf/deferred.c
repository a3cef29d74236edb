#include "deferred.h"

#include <symtop/cursor.h>

#define MAX_HELD_BYTES ((size_t)32 << 20)
#define MARK_AND_COOKIE 2

struct held_sample {
    struct record record; /* of its pointers, only the chain is set, and owned */
    size_t event;
    uint64_t weight;
};

struct deferring_thread {
    uint64_t cookie;
    VEC(struct held_sample) samples;
    /* Kept, since a sample can still come between the walk and the return to user space. */
    VEC(uint64_t) user_chain;
    size_t bytes;
};

static void *copy_chain(const void *chain, size_t length)
{
    return memcpy(mem_resize(NULL, length + 1, sizeof(uint64_t)), chain, length * sizeof(uint64_t));
}

static void extend(struct deferred_chains *chains, const void *addresses, size_t count)
{
    vec_reserve(&chains->joined, chains->joined.count + count);
    memcpy(chains->joined.items + chains->joined.count, addresses, count * sizeof(uint64_t));
    chains->joined.count += count;
}

static void release(struct deferred_chains *chains, const struct recording_sink *sink,
                    const struct deferring_thread *thread, struct held_sample held)
{
    struct sample_record *sample = &held.record.sample;
    const uint64_t *user = thread->user_chain.items;
    chains->joined.count = 0;
    extend(chains, sample->callchain, sample->callchain_length);
    if (thread->user_chain.count) {
        if (user[0] != (uint64_t)PERF_CONTEXT_USER)
            extend(chains, &(uint64_t){(uint64_t)PERF_CONTEXT_USER}, 1);
        extend(chains, user, thread->user_chain.count);
    } else {
        sample->lacks_user_chain = true;
        chains->incomplete++;
    }
    sample->callchain = chains->joined.items;
    sample->callchain_length = chains->joined.count;
    sink->sample(sink->context, &held.record, held.event, held.weight);
}

static void release_all(struct deferred_chains *chains, const struct recording_sink *sink,
                        struct deferring_thread *thread)
{
    vec_each (held, &thread->samples) {
        if (sink)
            release(chains, sink, thread, *held);
        free((void *)held->record.sample.callchain);
    }
    vec_free(&thread->samples);
    chains->bytes -= thread->bytes;
    thread->bytes = 0;
}

static void thread_free(struct deferred_chains *chains, const struct recording_sink *sink,
                        struct deferring_thread *thread)
{
    release_all(chains, sink, thread);
    vec_free(&thread->user_chain);
    free(thread);
}

void deferred_end_thread(struct deferred_chains *chains, const struct recording_sink *sink,
                         int32_t tid)
{
    struct deferring_thread *thread = map_get_pointer(&chains->threads, (uint32_t)tid);
    if (thread) {
        map_remove(&chains->threads, (uint32_t)tid);
        thread_free(chains, sink, thread);
    }
}

void deferred_flush(struct deferred_chains *chains, const struct recording_sink *sink)
{
    map_each (slot, &chains->threads)
        thread_free(chains, sink, (struct deferring_thread *)(uintptr_t)slot->value);
    map_free(&chains->threads);
    vec_free(&chains->joined);
}

static void charge(struct deferred_chains *chains, struct deferring_thread *thread, size_t bytes)
{
    thread->bytes += bytes;
    chains->bytes += bytes;
}

/* A new cookie means that the record for the last one was lost. */
static struct deferring_thread *thread_with(struct deferred_chains *chains,
                                            const struct recording_sink *sink, int32_t tid,
                                            uint64_t cookie)
{
    if (chains->bytes > MAX_HELD_BYTES)
        deferred_flush(chains, sink);
    struct deferring_thread *thread = map_get_pointer(&chains->threads, (uint32_t)tid);
    if (thread && thread->cookie == cookie)
        return thread;
    deferred_end_thread(chains, sink, tid);
    thread = mem_zalloc(1, sizeof *thread);
    thread->cookie = cookie;
    map_put_pointer(&chains->threads, (uint32_t)tid, thread);
    return thread;
}

static bool find_cookie(const struct sample_record *sample, uint64_t *cookie)
{
    if (sample->callchain_length < MARK_AND_COOKIE)
        return false;
    struct cursor chain = cursor_over(sample->callchain, sample->callchain_length * sizeof *cookie);
    cursor_take_array(&chain, sample->callchain_length - MARK_AND_COOKIE, sizeof *cookie);
    bool is_deferred = cursor_u64(&chain) == CONTEXT_USER_DEFERRED;
    *cookie = cursor_u64(&chain);
    return is_deferred;
}

void deferred_take_sample(struct deferred_chains *chains, const struct recording_sink *sink,
                          const struct record *record, size_t event, uint64_t weight)
{
    uint64_t cookie;
    if (!find_cookie(&record->sample, &cookie)) {
        sink->sample(sink->context, record, event, weight);
        return;
    }
    struct held_sample held = {*record, event, weight};
    struct sample_record *sample = &held.record.sample;
    sample->callchain_length -= MARK_AND_COOKIE;
    if (sample->registers && sample->stack_size) {
        sink->sample(sink->context, &held.record, event, weight);
        return;
    }
    *sample = (struct sample_record){
        .ip = sample->ip,
        .period = sample->period,
        .callchain = copy_chain(sample->callchain, sample->callchain_length),
        .callchain_length = sample->callchain_length,
    };
    struct deferring_thread *thread = thread_with(chains, sink, record->tid, cookie);
    if (thread->user_chain.count) {
        release(chains, sink, thread, held);
        free((void *)sample->callchain);
        return;
    }
    vec_push(&thread->samples, held);
    charge(chains, thread, 2 * sizeof held + sample->callchain_length * sizeof cookie);
}

void deferred_take_chain(struct deferred_chains *chains, const struct recording_sink *sink,
                         const struct record *record)
{
    struct deferring_thread *thread =
        thread_with(chains, sink, record->tid, record->deferred.cookie);
    size_t length = record->deferred.length;
    vec_reserve(&thread->user_chain, length);
    memcpy(thread->user_chain.items, record->deferred.chain, length * sizeof(uint64_t));
    thread->user_chain.count = length;
    release_all(chains, sink, thread);
    charge(chains, thread, sizeof *thread + thread->user_chain.capacity * sizeof(uint64_t));
}
