#include "history_lock.h"

#include "history/compaction.h"

#include <symtop/thread_start.h>

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define QUICK_INBOX_BYTES (UINT64_C(256) << 10)
#define MIN_INBOX_BYTES (UINT64_C(8) << 20)

struct pause_change {
    uint64_t time;
    size_t event; /* or ALL_EVENTS */
    bool paused;
};

struct inbox {
    struct batch batch;
    VEC(struct pause_change) pauses;
};

struct profile {
    /* Read without a lock, as are the history's fixed parts once event_count is set. */
    atomic_size_t event_count;
    _Atomic uint64_t length, memory;
    atomic_bool evicted_callers, evicted_functions, compaction_due;

    struct profile_pager pager;

    pthread_mutex_t inbox_lock;
    struct inbox inbox;
    pthread_cond_t compactor_wake;
    pthread_t compactor; /* does the slow compaction; started when there first is some */
    bool compactor_started, compactor_called, closing;

    pthread_mutex_t lock;
    struct history history;
};

struct profile *profile_new(struct object_store *store, uint64_t max_memory)
{
    struct profile *profile = mem_zalloc(1, sizeof *profile);
    pthread_mutex_init(&profile->lock, NULL);
    pthread_mutex_init(&profile->inbox_lock, NULL);
    pthread_cond_init(&profile->compactor_wake, NULL);
    history_init(&profile->history, store, max_memory);
    return profile;
}

static void free_inbox(struct inbox *inbox)
{
    batch_free(&inbox->batch);
    vec_free(&inbox->pauses);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    pthread_mutex_lock(&profile->inbox_lock);
    profile->closing = true;
    pthread_cond_signal(&profile->compactor_wake);
    pthread_mutex_unlock(&profile->inbox_lock);
    if (profile->compactor_started)
        pthread_join(profile->compactor, NULL);
    free_inbox(&profile->inbox);
    history_free(&profile->history);
    pthread_cond_destroy(&profile->compactor_wake);
    pthread_mutex_destroy(&profile->inbox_lock);
    pthread_mutex_destroy(&profile->lock);
    free(profile);
}

void profile_begin(struct profile *profile, uint64_t origin, const struct event_info *events,
                   size_t event_count)
{
    event_count = MIN(event_count, MAX_EVENTS);
    pthread_mutex_lock(&profile->lock);
    history_begin(&profile->history, origin, events, event_count);
    profile->event_count = event_count;
    pthread_mutex_unlock(&profile->lock);
}

static void lengthen(struct profile *profile, uint64_t length)
{
    uint64_t known = profile->length;
    while (known < length && !atomic_compare_exchange_weak(&profile->length, &known, length))
        continue;
}

static void merge_inbox(struct profile *profile)
{
    if (!profile->event_count)
        return;
    pthread_mutex_lock(&profile->inbox_lock);
    profile->history.length = profile->length;
    struct inbox inbox = profile->inbox;
    profile->inbox = (struct inbox){0};
    pthread_mutex_unlock(&profile->inbox_lock);
    vec_each (change, &inbox.pauses)
        run_pauses_set(&profile->history.pauses, change->event, change->paused,
                       history_since_origin(&profile->history, change->time));
    history_add(&profile->history, &inbox.batch);
    free_inbox(&inbox);
}

struct history *profile_lock(struct profile *profile)
{
    pthread_mutex_lock(&profile->lock);
    merge_inbox(profile);
    if (profile->compaction_due || compact_quickly(&profile->history))
        compact_fully(&profile->history);
    profile->compaction_due = false;
    return &profile->history;
}

void profile_unlock(struct profile *profile)
{
    profile->memory = history_memory(&profile->history);
    profile->evicted_callers = profile->history.evicted_callers;
    profile->evicted_functions = profile->history.evicted_functions;
    pthread_mutex_unlock(&profile->lock);
}

static void *run_compactor(void *context)
{
    struct profile *profile = context;
    pthread_mutex_lock(&profile->inbox_lock);
    while (!profile->closing) {
        if (!profile->compactor_called) {
            pthread_cond_wait(&profile->compactor_wake, &profile->inbox_lock);
            continue;
        }
        profile->compactor_called = false;
        pthread_mutex_unlock(&profile->inbox_lock);
        profile_lock(profile);
        profile_unlock(profile);
        pthread_mutex_lock(&profile->inbox_lock);
    }
    pthread_mutex_unlock(&profile->inbox_lock);
    return NULL;
}

/* If the thread cannot start, the next query or a full inbox gets the compaction done. */
static void call_compactor(struct profile *profile)
{
    profile->compaction_due = true;
    pthread_mutex_lock(&profile->inbox_lock);
    if (!profile->compactor_started)
        profile->compactor_started =
            thread_start(&profile->compactor, "symtop-history", run_compactor, profile) == 0;
    profile->compactor_called = true;
    pthread_cond_signal(&profile->compactor_wake);
    pthread_mutex_unlock(&profile->inbox_lock);
}

/* Returns whether the inbox is full. */
static bool set_aside(struct profile *profile, const struct batch *batch)
{
    struct batch *waiting = &profile->inbox.batch;
    pthread_mutex_lock(&profile->inbox_lock);
    batch_append(waiting, batch);
    uint64_t bytes = waiting->frames.count * sizeof(struct frame) +
                     waiting->samples.count * sizeof(struct batch_sample) +
                     waiting->threads.count * sizeof(struct thread_update) +
                     waiting->processes.count * sizeof(struct process_update);
    pthread_mutex_unlock(&profile->inbox_lock);
    /* Merging this much would hold up whichever round next gets the lock. */
    if (bytes > QUICK_INBOX_BYTES && !profile->compaction_due)
        call_compactor(profile);
    return bytes > MAX(profile->history.max_memory / 8, MIN_INBOX_BYTES);
}

static void lengthen_for(struct profile *profile, const struct batch *batch)
{
    uint64_t latest = 0;
    vec_each (sample, &batch->samples)
        latest = MAX(latest, sample->time);
    vec_each (loss, &batch->losses)
        latest = MAX(latest, loss->time);
    if (batch->samples.count || batch->losses.count)
        lengthen(profile, history_since_origin(&profile->history, latest) + 1);
}

void profile_add(struct profile *profile, const struct batch *batch)
{
    if (!profile->event_count || batch_is_empty(batch))
        return;
    lengthen_for(profile, batch);
    if (!profile->compaction_due && pthread_mutex_trylock(&profile->lock) == 0) {
        merge_inbox(profile);
        history_add(&profile->history, batch);
        if (compact_quickly(&profile->history))
            call_compactor(profile);
        profile_unlock(profile);
    } else if (set_aside(profile, batch)) {
        profile_lock(profile);
        profile_unlock(profile);
    }
}

void profile_add_tree(struct profile *profile, const struct batch *batch,
                      const struct stack_tree *tree)
{
    if (!profile->event_count || batch_is_empty(batch))
        return;
    lengthen_for(profile, batch);
    history_add_tree(profile_lock(profile), batch, tree);
    profile_unlock(profile);
}

void profile_clear(struct profile *profile)
{
    history_clear(profile_lock(profile));
    profile_unlock(profile);
}

void profile_set_bucket(struct profile *profile, uint64_t from, uint64_t to)
{
    struct history *history = profile_lock(profile);
    bucket_list_append(&history->buckets,
                       (history_since_origin(history, from) + BUCKET_NS / 2) / BUCKET_NS,
                       (history_since_origin(history, to) + BUCKET_NS / 2) / BUCKET_NS);
    profile_unlock(profile);
}

void profile_set_pager(struct profile *profile, struct profile_pager pager)
{
    profile->pager = pager;
}

const struct profile_pager *profile_pager(const struct profile *profile)
{
    return profile->pager.hold ? &profile->pager : NULL;
}

void profile_hold(struct profile *profile, const struct query *query)
{
    if (profile_pager(profile))
        profile->pager.hold(profile->pager.context, query);
}

void profile_release(struct profile *profile)
{
    if (profile_pager(profile))
        profile->pager.release(profile->pager.context);
}

void profile_abandon(struct profile *profile)
{
    if (profile_pager(profile))
        profile->pager.abandon(profile->pager.context);
}

void profile_match_functions(struct profile *profile, enum function_match mode)
{
    profile_lock(profile)->symbolizer.functions.matching.mode = mode;
    profile_unlock(profile);
}

void profile_note_side(struct profile *profile, const struct batch *batch, bool is_baseline)
{
    struct history *history = profile_lock(profile);
    if (function_matching_note(&history->symbolizer.functions.matching, batch, is_baseline))
        history_forget_derived(history);
    profile_unlock(profile);
}

void profile_advance(struct profile *profile, uint64_t time)
{
    if (profile->event_count)
        lengthen(profile, history_since_origin(&profile->history, time));
}

void profile_set_event_paused(struct profile *profile, size_t event, bool paused, uint64_t time)
{
    pthread_mutex_lock(&profile->inbox_lock);
    vec_push(&profile->inbox.pauses, (struct pause_change){time, event, paused});
    pthread_mutex_unlock(&profile->inbox_lock);
}

void profile_set_paused(struct profile *profile, bool paused, uint64_t time)
{
    profile_set_event_paused(profile, ALL_EVENTS, paused, time);
}

size_t profile_event_pauses(struct profile *profile, size_t event, struct window **pauses)
{
    profile_lock(profile);
    size_t count = pause_log_list(run_pauses_of(&profile->history.pauses, event), pauses);
    profile_unlock(profile);
    return count;
}

size_t profile_pauses(struct profile *profile, struct window **pauses)
{
    return profile_event_pauses(profile, ALL_EVENTS, pauses);
}

static void add_notice(struct run_facts *facts, struct notice notice)
{
    for (size_t i = 0; i < facts->notice_count; i++)
        if (strcmp(facts->notices[i].code, notice.code) == 0)
            return;
    if (facts->notice_count < MAX_NOTICES)
        facts->notices[facts->notice_count++] = notice;
}

void profile_notices(struct profile *profile, struct run_facts *facts)
{
    /* Once functions are given up, it is no longer true that self shares are right. */
    if (profile->evicted_functions)
        add_notice(facts, notice_make(NOTICE_FUNCTIONS_EVICTED));
    else if (profile->evicted_callers)
        add_notice(facts, notice_make(NOTICE_CALLERS_EVICTED));
}

struct object_store *profile_store(const struct profile *profile)
{
    return profile->history.store;
}

size_t profile_event_count(struct profile *profile)
{
    return profile->event_count;
}

const struct event_info *profile_event(struct profile *profile, size_t index)
{
    static const struct event_info none;
    return index < profile->event_count ? &profile->history.events[index] : &none;
}

uint64_t profile_origin(struct profile *profile)
{
    return profile->event_count ? profile->history.origin : 0;
}

uint64_t profile_length(struct profile *profile)
{
    return profile->length;
}

uint64_t profile_memory(struct profile *profile)
{
    return profile->memory;
}
