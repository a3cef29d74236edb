#include "kept_outline.h"
#include "profile_internal.h"

#include <symtop/thread_start.h>

#include <string.h>

#define QUICK_INBOX_BYTES (UINT64_C(256) << 10)
#define MIN_INBOX_BYTES (UINT64_C(8) << 20)

struct profile *profile_new(struct object_store *store, uint64_t max_memory)
{
    struct profile *profile = mem_zalloc(1, sizeof *profile);
    profile->store = store;
    /* Beyond this, 32 bits would not number the stacks. */
    profile->max_memory = MIN(max_memory, UINT64_C(64) << 30);
    profile->reach = FULL_REACH;
    pthread_mutex_init(&profile->lock, NULL);
    pthread_mutex_init(&profile->inbox_lock, NULL);
    pthread_cond_init(&profile->keeper_wake, NULL);
    stack_trie_init(&profile->trie);
    profile->kept_outline = mem_zalloc(1, sizeof *profile->kept_outline);
    roster_init(&profile->roster);
    naming_init(&profile->naming, &profile->trie, store, max_memory / 8);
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
    pthread_cond_signal(&profile->keeper_wake);
    pthread_mutex_unlock(&profile->inbox_lock);
    if (profile->keeper_started)
        pthread_join(profile->keeper, NULL);
    free_inbox(&profile->inbox);
    scratch_release(&profile->scratch, 0);
    kept_outline_clear(profile->kept_outline);
    free(profile->kept_outline);
    kept_stack_tests_free(&profile->kept_tests);
    name_filter_free(&profile->filter);
    naming_free(&profile->naming);
    run_pauses_free(&profile->pauses);
    bucket_list_free(&profile->buckets);
    roster_free(&profile->roster);
    stack_trie_free(&profile->trie);
    pthread_cond_destroy(&profile->keeper_wake);
    pthread_mutex_destroy(&profile->inbox_lock);
    pthread_mutex_destroy(&profile->lock);
    free(profile);
}

void profile_begin(struct profile *profile, uint64_t origin, const struct event_info *events,
                   size_t event_count)
{
    event_count = MIN(event_count, MAX_EVENTS);
    pthread_mutex_lock(&profile->lock);
    profile->origin = origin;
    for (size_t i = 0; i < event_count; i++)
        profile->events[i] = events[i];
    profile->buckets.event_count = profile->pauses.event_count = event_count;
    profile->event_count = event_count;
    pthread_mutex_unlock(&profile->lock);
}

static void lengthen(struct profile *profile, uint64_t length)
{
    uint64_t known = profile->length;
    while (known < length && !atomic_compare_exchange_weak(&profile->length, &known, length))
        continue;
}

static void merge_sample(struct profile *profile, const struct batch_sample *sample,
                         const struct frame *frames)
{
    if (sample->event >= profile->buckets.event_count || sample->state >= THREAD_STATE_COUNT ||
        (!sample->count && !sample->weight))
        return;
    enum mark root = sample->depth ? MARK_ROOT : MARK_UNKNOWN;
    unsigned cut = sample->cut < STACK_CUT_COUNT ? sample->cut : CUT_IMPORTED;
    if (sample->cut == CUT_EVICTED) {
        root = MARK_EVICTED;
        *(sample->depth ? &profile->evicted_callers : &profile->evicted_functions) = true;
        cut = STACK_WHOLE;
    } else if (cut) {
        root = MARK_TRUNCATED;
    }
    struct tally tally = {
        .key.stack = stack_trie_add(&profile->trie, root, frames, sample->depth, sample->state),
        .key.actor = roster_actor(&profile->roster, sample),
        .key.cpu = (uint16_t)MIN(sample->cpu, TALLY_NO_CPU),
        .key.event = sample->event,
        .key.state = sample->state & 3U,
        .key.kernel = sample->depth && object_kind(frames[0].object) == OBJECT_KERNEL,
        .key.cut = cut & 31U,
        .samples = sample->count,
        .weight = sample->weight,
    };
    uint64_t tick = profile_since_origin(profile, sample->time) / BUCKET_NS;
    bucket_list_count(&profile->buckets, tick, &tally);
}

/* Long spans are rare, and not worth a bucket for each tick. */
#define MAX_CPU_TIME_PARTS 64

static void merge_cpu_time(struct profile *profile, const struct batch_cpu_time *cpu_time)
{
    uint64_t from = profile_since_origin(profile, cpu_time->from);
    uint64_t to = MAX(profile_since_origin(profile, cpu_time->to), from + 1);
    uint64_t stride = (1 + (to - from) / BUCKET_NS / MAX_CPU_TIME_PARTS) * BUCKET_NS, given = 0;
    for (uint64_t at = from, end; at < to && cpu_time->cpu_ns; at = end) {
        end = MIN(at / BUCKET_NS * BUCKET_NS + stride, to);
        uint64_t due = scale(cpu_time->cpu_ns, end - from, to - from);
        bucket_list_at(&profile->buckets, at / BUCKET_NS)->cpu_ns += due - given;
        given = due;
    }
}

static void merge_batch(struct profile *profile, const struct batch *batch)
{
    vec_each (update, &batch->threads)
        roster_note(&profile->roster, update);
    vec_each (sample, &batch->samples)
        merge_sample(profile, sample,
                     sample->depth ? batch->frames.items + sample->first_frame : NULL);
    vec_each (loss, &batch->losses) {
        uint64_t tick = profile_since_origin(profile, loss->time) / BUCKET_NS;
        bucket_list_at(&profile->buckets, tick)->lost += loss->count;
    }
    vec_each (cpu_time, &batch->cpu_times)
        merge_cpu_time(profile, cpu_time);
}

static void merge_inbox(struct profile *profile)
{
    if (!profile->event_count)
        return;
    pthread_mutex_lock(&profile->inbox_lock);
    profile->merged_length = profile->length;
    struct inbox inbox = profile->inbox;
    profile->inbox = (struct inbox){0};
    pthread_mutex_unlock(&profile->inbox_lock);
    vec_each (change, &inbox.pauses)
        run_pauses_set(&profile->pauses, change->event, change->paused,
                       profile_since_origin(profile, change->time));
    merge_batch(profile, &inbox.batch);
    free_inbox(&inbox);
}

void profile_lock(struct profile *profile)
{
    pthread_mutex_lock(&profile->lock);
    merge_inbox(profile);
    if (profile->upkeep_due || upkeep_quick(profile))
        upkeep_slow(profile);
    profile->upkeep_due = false;
}

void profile_unlock(struct profile *profile)
{
    profile->memory = upkeep_memory(profile);
    pthread_mutex_unlock(&profile->lock);
}

static void *keep(void *context)
{
    struct profile *profile = context;
    pthread_mutex_lock(&profile->inbox_lock);
    while (!profile->closing) {
        if (!profile->keeper_called) {
            pthread_cond_wait(&profile->keeper_wake, &profile->inbox_lock);
            continue;
        }
        profile->keeper_called = false;
        pthread_mutex_unlock(&profile->inbox_lock);
        profile_lock(profile);
        profile_unlock(profile);
        pthread_mutex_lock(&profile->inbox_lock);
    }
    pthread_mutex_unlock(&profile->inbox_lock);
    return NULL;
}

/* If the thread cannot start, the next query or a full inbox gets the upkeep done. */
static void call_keeper(struct profile *profile)
{
    profile->upkeep_due = true;
    pthread_mutex_lock(&profile->inbox_lock);
    if (!profile->keeper_started)
        profile->keeper_started =
            thread_start(&profile->keeper, "symtop-history", keep, profile) == 0;
    profile->keeper_called = true;
    pthread_cond_signal(&profile->keeper_wake);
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
                     waiting->threads.count * sizeof(struct thread_update);
    pthread_mutex_unlock(&profile->inbox_lock);
    /* Merging this much would hold up whichever round next gets the lock. */
    if (bytes > QUICK_INBOX_BYTES && !profile->upkeep_due)
        call_keeper(profile);
    return bytes > MAX(profile->max_memory / 8, MIN_INBOX_BYTES);
}

void profile_add(struct profile *profile, const struct batch *batch)
{
    if (!profile->event_count || batch_is_empty(batch))
        return;
    uint64_t latest = 0;
    vec_each (sample, &batch->samples)
        latest = MAX(latest, sample->time);
    vec_each (loss, &batch->losses)
        latest = MAX(latest, loss->time);
    if (batch->samples.count || batch->losses.count)
        lengthen(profile, profile_since_origin(profile, latest) + 1);

    if (!profile->upkeep_due && pthread_mutex_trylock(&profile->lock) == 0) {
        merge_inbox(profile);
        merge_batch(profile, batch);
        if (upkeep_quick(profile))
            call_keeper(profile);
        profile_unlock(profile);
    } else if (set_aside(profile, batch)) {
        profile_lock(profile);
        profile_unlock(profile);
    }
}

void profile_advance(struct profile *profile, uint64_t time)
{
    if (profile->event_count)
        lengthen(profile, profile_since_origin(profile, time));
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
    size_t count = pause_log_list(run_pauses_of(&profile->pauses, event), pauses);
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
    if (profile->evicted_callers)
        add_notice(facts, notice_make(NOTICE_CALLERS_EVICTED));
    if (profile->evicted_functions)
        add_notice(facts, notice_make(NOTICE_FUNCTIONS_EVICTED));
}

struct object_store *profile_store(const struct profile *profile)
{
    return profile->store;
}

size_t profile_event_count(struct profile *profile)
{
    return profile->event_count;
}

const struct event_info *profile_event(struct profile *profile, size_t index)
{
    static const struct event_info none;
    return index < profile->event_count ? &profile->events[index] : &none;
}

uint64_t profile_origin(struct profile *profile)
{
    return profile->event_count ? profile->origin : 0;
}

uint64_t profile_length(struct profile *profile)
{
    return profile->length;
}

uint64_t profile_memory(struct profile *profile)
{
    return profile->memory;
}
