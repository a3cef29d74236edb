#include <symtop/replay.h>

#include "event_choice.h"
#include "replay_samples.h"
#include "stale_objects.h"

#include <symtop/clock.h>
#include <symtop/engine.h>
#include <symtop/engine_source.h>
#include <symtop/recording.h>
#include <symtop/text.h>
#include <symtop/thread_start.h>

#include <stdatomic.h>
#include <string.h>

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
#define BATCH_ENTRIES 8192
#define NOTABLE_IDLE_PERCENT 1.0

struct replay {
    struct engine *engine;
    struct recording *recording;
    struct replay_options options; /* with a path of its own */
    pthread_t loader;
    bool running;
    atomic_bool abandoned;
    atomic_uint sampled_events; /* a bit for each */

    pthread_mutex_t lock; /* guards the two below */
    struct run_facts recorded;
    bool loaded;

    /* The loader's own, until it is joined. */
    struct replay_samples raw;
    struct stale_objects stale;
    struct event_choice choice;
    struct batch chosen;
    bool begun;
    uint64_t last_progress;
    int result;
    struct error error;
};

static void give_facts(void *source, struct run_facts *facts)
{
    struct replay *replay = source;
    pthread_mutex_lock(&replay->lock);
    *facts = replay->recorded;
    facts->state = replay->loaded ? RUN_RECORDED : RUN_LOADING;
    facts->progress = replay->loaded ? 1 : recording_progress(replay->recording);
    if (replay->loaded && replay->sampled_events)
        facts->default_event = (size_t)__builtin_ctz(replay->sampled_events);
    pthread_mutex_unlock(&replay->lock);
    if (!*facts->target)
        text_copy(facts->target, sizeof facts->target, replay->options.path);
}

static void add_to_history(struct replay *replay, const struct batch *batch)
{
    stale_objects_note(&replay->stale, batch);
    profile_add(engine_profile(replay->engine), batch);
    unsigned events = 0;
    vec_each (entry, &batch->samples)
        events |= 1U << entry->event;
    if (events && !atomic_fetch_or(&replay->sampled_events, events))
        engine_notify(replay->engine, NOTIFY_FIRST_SAMPLES);
    uint64_t now = clock_now();
    if (now - replay->last_progress >= PROGRESS_INTERVAL_NS) {
        replay->last_progress = now;
        engine_notify(replay->engine, NOTIFY_STATE);
    }
}

static void add(void *context, const struct batch *batch)
{
    struct replay *replay = context;
    if (!replay->begun)
        return;
    if (!replay->choice.changes_indices) {
        add_to_history(replay, batch);
        return;
    }
    struct batch *chosen = &replay->chosen;
    batch_append(chosen, batch);
    size_t kept = 0;
    vec_each (entry, &chosen->samples) {
        if (entry->event != WAKEUP_EVENT)
            entry->event = replay->choice.shown_as[entry->event];
        if (entry->event != EVENT_LEFT_OUT)
            chosen->samples.items[kept++] = *entry;
    }
    chosen->samples.count = kept;
    add_to_history(replay, chosen);
    batch_clear(chosen);
}

static void add_raw_batch(struct replay *replay, size_t least)
{
    struct batch *batch = &replay->raw.batch;
    if (replay->begun && batch->frames.count + batch->threads.count >= least) {
        add_to_history(replay, batch);
        batch_clear(batch);
    }
}

static void begin(void *context, uint64_t origin, const struct event_info *events, size_t count)
{
    struct replay *replay = context;
    struct event_choice *choice = &replay->choice;
    replay->result = event_choice_make(choice, events, count, replay->options.events,
                                       replay->options.event_count, &replay->error);
    if (replay->result < 0) {
        replay_abandon(replay->engine);
        return;
    }
    profile_begin(engine_profile(replay->engine), origin, choice->events, choice->count);
    replay->begun = true;
}

static void set_paused(void *context, bool paused, uint64_t time)
{
    struct replay *replay = context;
    if (replay->begun)
        profile_set_paused(engine_profile(replay->engine), paused, time);
}

static void set_event_paused(void *context, size_t event, bool paused, uint64_t time)
{
    struct replay *replay = context;
    size_t shown = replay->choice.shown_as[event];
    if (replay->begun && shown != EVENT_LEFT_OUT)
        profile_set_event_paused(engine_profile(replay->engine), shown, paused, time);
}

static void advance(void *context, uint64_t time)
{
    struct replay *replay = context;
    add_raw_batch(replay, 1);
    if (replay->begun)
        profile_advance(engine_profile(replay->engine), time);
}

static void describe(void *context, const struct run_facts *facts)
{
    struct replay *replay = context;
    pthread_mutex_lock(&replay->lock);
    replay->recorded = *facts;
    replay_samples_count(&replay->raw, &replay->recorded);
    pthread_mutex_unlock(&replay->lock);
}

static void warn(void *context, const struct notice *notice)
{
    /* A converted recording tells which files were missing then, which is judged anew. */
    if (strcmp(notice->code, CODE_CHANGED_FILES) != 0)
        engine_add_notice(((struct replay *)context)->engine, *notice);
}

static void side_band(void *context, const struct record *record)
{
    struct replay *replay = context;
    replay_samples_side_band(&replay->raw, record);
    add_raw_batch(replay, BATCH_ENTRIES);
}

static void sample(void *context, const struct record *record, size_t event, uint64_t weight)
{
    struct replay *replay = context;
    size_t shown = replay->choice.shown_as[event];
    if (replay->begun && shown != EVENT_LEFT_OUT)
        replay_samples_add(&replay->raw, record, shown, weight);
    add_raw_batch(replay, BATCH_ENTRIES);
}

static void add_closing_notices(struct replay *replay)
{
    struct engine *engine = replay->engine;
    if (replay->stale.count)
        engine_add_notice(engine, stale_objects_notice(&replay->stale));
    if (!replay->sampled_events) {
        const char *which = replay->options.event_count ? " of the event that -e names" : "";
        engine_add_notice(engine, notice_make(NOTICE_NO_SAMPLES, which));
        return;
    }
    int event = __builtin_ctz(replay->sampled_events);
    double idle =
        100.0 * (double)replay->raw.idle_weight[event] / (double)MAX(replay->raw.weight[event], 1);
    if (idle >= NOTABLE_IDLE_PERCENT)
        engine_add_notice(
            engine, notice_make(NOTICE_IDLE_SAMPLES, idle, replay->choice.events[event].name));
}

static void *load(void *context)
{
    struct replay *replay = context;
    struct recording_sink sink = {.context = replay,
                                  .store = engine_store(replay->engine),
                                  .max_memory = replay->options.max_memory,
                                  .begin = begin,
                                  .add = add,
                                  .set_paused = set_paused,
                                  .set_event_paused = set_event_paused,
                                  .advance = advance,
                                  .describe = describe,
                                  .warn = warn,
                                  .side_band = side_band,
                                  .sample = sample};
    struct error error;
    int result = recording_load(replay->recording, &sink, &error);
    if (result < 0) {
        replay->result = result;
        replay->error = error;
    } else if (!replay->abandoned) {
        add_closing_notices(replay);
    }
    pthread_mutex_lock(&replay->lock);
    replay->loaded = true;
    pthread_mutex_unlock(&replay->lock);
    engine_notify(replay->engine, replay->result < 0 ? NOTIFY_STATE | NOTIFY_QUIT : NOTIFY_STATE);
    return NULL;
}

static void release(struct replay *replay)
{
    recording_close(replay->recording);
    replay_samples_release(&replay->raw);
    batch_free(&replay->chosen);
    stale_objects_free(&replay->stale);
    engine_free(replay->engine);
    pthread_mutex_destroy(&replay->lock);
    free((char *)replay->options.path);
    free(replay);
}

struct engine *replay_start(const struct replay_options *options, struct error *error)
{
    static const struct engine_operations operations = {.facts = give_facts};
    struct recording *recording = recording_open(options->path, error);
    if (!recording)
        return NULL;
    struct replay *replay = mem_zalloc(1, sizeof *replay);
    replay->recording = recording;
    replay->options = *options;
    replay->options.path = mem_strdup(options->path);
    pthread_mutex_init(&replay->lock, NULL);
    struct object_store_options store_options = {.symfs = options->symfs, .recorded = true};
    replay->engine = engine_new(&operations, replay, &store_options, options->max_memory, error);
    if (replay->engine) {
        replay_samples_init(&replay->raw, engine_store(replay->engine), options->unwinder);
        int result = thread_start(&replay->loader, "symtop-load", load, replay);
        replay->running = result == 0;
        if (replay->running)
            return replay->engine;
        error_set(error, -result, "cannot start a thread: %s", strerror(-result));
    }
    release(replay);
    return NULL;
}

bool replay_reads_pipe(struct engine *engine)
{
    return recording_progress(((struct replay *)engine_source(engine))->recording) < 0;
}

void replay_abandon(struct engine *engine)
{
    struct replay *replay = engine_source(engine);
    replay->abandoned = true;
    recording_abandon(replay->recording);
}

int replay_finish(struct engine *engine, bool abandon, struct error *error)
{
    struct replay *replay = engine_source(engine);
    if (abandon)
        replay_abandon(engine);
    if (replay->running)
        pthread_join(replay->loader, NULL);
    replay->running = false;
    if (replay->result < 0)
        *error = replay->error;
    return replay->result;
}

void replay_free(struct engine *engine)
{
    if (!engine)
        return;
    struct error ignored;
    replay_finish(engine, true, &ignored);
    release(engine_source(engine));
}
