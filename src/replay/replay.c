/* The thread that reads a replay's inputs: once to survey them, if need be, and once to load them.
 */
#include <symtop/replay.h>

#include "inputs.h"
#include "merger.h"
#include "survey.h"

#include <symtop/clock.h>
#include <symtop/engine_source.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

/* Of the time that a load with a survey takes. */
#define SURVEY_SHARE 0.25

struct replay {
    struct engine *engine;
    struct replay_options options;
    struct input_list inputs;
    struct merger *merger;
    bool needs_survey, reads_pipe;
    uint64_t size;
    pthread_t loader;
    bool running;
    atomic_bool abandoned;

    pthread_mutex_t lock; /* guards what follows, up to the result */
    struct recording *reading;
    double progress, share; /* before the recording being read, and what it will add */
    bool loaded;

    int result; /* the loader's own, until it is joined */
    struct error error;
};

static void give_facts(void *source, struct run_facts *facts)
{
    struct replay *replay = source;
    pthread_mutex_lock(&replay->lock);
    merger_facts(replay->merger, facts);
    facts->state = replay->loaded ? RUN_RECORDED : RUN_LOADING;
    facts->progress = replay->loaded ? 1 : replay->reads_pipe ? -1 : replay->progress;
    if (replay->reading && !replay->reads_pipe)
        facts->progress += replay->share * recording_progress(replay->reading);
    pthread_mutex_unlock(&replay->lock);
}

static void set_reading(struct replay *replay, struct recording *recording, double share)
{
    pthread_mutex_lock(&replay->lock);
    replay->progress += replay->share;
    replay->reading = recording;
    replay->share = share;
    if (recording && replay->abandoned)
        recording_abandon(recording);
    pthread_mutex_unlock(&replay->lock);
}

static void read_store(struct replay *replay, const struct replay_input *input,
                       const struct recording_sink *sink)
{
    /* The sink's clock starts well above zero, which would mean no time at all. */
    struct store_request request = {{input->span},
                                    replay->options.store_steps,
                                    .realtime_offset = input->span.from - NS_PER_DAY,
                                    .is_abandoned = &replay->abandoned};
    store_reader_load(input->store, &request, sink);
}

static int read_input(struct replay *replay, struct replay_input *input,
                      const struct recording_sink *sink, double share)
{
    if (input->store) {
        read_store(replay, input, sink);
        return 0;
    }
    struct recording *recording = input_open(input, &replay->error);
    if (!recording)
        return -EIO;
    set_reading(replay, recording, share * (double)input->size / (double)MAX(replay->size, 1));
    int result = recording_load(recording, sink, &replay->error);
    set_reading(replay, NULL, 0);
    input_close(input, recording);
    return result;
}

static int survey_inputs(struct replay *replay)
{
    for (size_t i = 0; i < replay->inputs.all.count; i++) {
        struct replay_input *input = &replay->inputs.all.items[i];
        struct survey survey = {.parts = merger_parts(replay->merger),
                                .next = {.input = i, .is_baseline = input->is_baseline}};
        struct recording_sink sink = survey_sink(&survey);
        int result = read_input(replay, input, &sink, SURVEY_SHARE);
        if (result < 0 || replay->abandoned)
            return result;
    }
    return merger_arrange(replay->merger, &replay->error);
}

static int load_input(struct replay *replay, size_t index)
{
    struct replay_input *input = &replay->inputs.all.items[index];
    struct recording_sink sink = merger_open_input(replay->merger, index, input->given);
    int result = read_input(replay, input, &sink, replay->needs_survey ? 1 - SURVEY_SHARE : 1);
    int refusal = merger_close_input(replay->merger, &replay->error);
    return refusal < 0 ? refusal : result;
}

static int compare_places(const void *left, const void *right)
{
    const struct part *a = *(const struct part *const *)left,
                      *b = *(const struct part *const *)right;
    return a->place != b->place ? ORDER(a->place, b->place) : ORDER(a->input, b->input);
}

/* Oldest first, and only those that reach into the slice. */
static int load_surveyed_inputs(struct replay *replay)
{
    VEC(const struct part *) order = {0};
    vec_each (part, merger_parts(replay->merger))
        if (part_is_kept(part))
            vec_push(&order, part);
    vec_sort(&order, compare_places);
    bool *is_loaded = mem_zalloc(replay->inputs.all.count, sizeof *is_loaded);
    int result = 0;
    for (size_t i = 0; i < order.count && result == 0 && !replay->abandoned; i++) {
        size_t input = order.items[i]->input;
        if (!is_loaded[input])
            result = load_input(replay, input);
        is_loaded[input] = true;
    }
    free(is_loaded);
    vec_free(&order);
    return result;
}

static void *load(void *context)
{
    struct replay *replay = context;
    if (replay->inputs.skipped)
        engine_notice(replay->engine, NOTICE_FILES_SKIPPED, replay->inputs.skipped,
                      replay->inputs.skipped_names);
    int result = replay->needs_survey ? survey_inputs(replay) : load_input(replay, 0);
    if (result == 0 && replay->needs_survey && !replay->abandoned)
        result = load_surveyed_inputs(replay);
    if (result == 0 && !replay->abandoned)
        result = merger_finish(replay->merger, &replay->error);
    replay->result = result;
    pthread_mutex_lock(&replay->lock);
    replay->loaded = true;
    pthread_mutex_unlock(&replay->lock);
    engine_notify(replay->engine, result < 0 ? NOTIFY_STATE | NOTIFY_QUIT : NOTIFY_STATE);
    return NULL;
}

static void release(struct replay *replay)
{
    inputs_free(&replay->inputs);
    merger_free(replay->merger);
    engine_free(replay->engine);
    pthread_mutex_destroy(&replay->lock);
    free(replay);
}

static int open_inputs(struct replay *replay, struct error *error)
{
    struct replay_options *options = &replay->options;
    struct input_list *inputs = &replay->inputs;
    replay->needs_survey = replay_compares(options) || options->source.path_count > 1 ||
                           (slice_is_set(&options->source.slice) && !options->source.store);
    int result = inputs_add(inputs, &options->baseline, true, true, error);
    if (result < 0 ||
        (result = inputs_add(inputs, &options->source, false, replay->needs_survey, error)) < 0)
        return result;
    /* The store has been cut already, at the edges of its buckets. */
    if (options->source.store)
        options->source.slice = (struct slice){0};
    if (options->baseline.store)
        options->baseline.slice = (struct slice){0};
    const struct recording *first = inputs->all.items[0].held;
    replay->needs_survey |= inputs->all.count > 1 || (first && recording_has_sequel(first));
    replay->reads_pipe = first && recording_progress(first) < 0;
    vec_each (input, &inputs->all)
        replay->size += input->size;
    return 0;
}

struct engine *replay_start(const struct replay_options *options, struct error *error)
{
    static const struct engine_operations operations = {.facts = give_facts};
    struct replay *replay = mem_zalloc(1, sizeof *replay);
    replay->options = *options;
    pthread_mutex_init(&replay->lock, NULL);
    struct object_store_options store_options = {.symfs = options->symfs, .recorded = true};
    if (open_inputs(replay, error) == 0)
        replay->engine =
            engine_new(&operations, replay, &store_options, options->max_memory, error);
    if (replay->engine) {
        replay->merger = merger_new(replay->engine, &replay->options, replay_abandon);
        int result = thread_start(&replay->loader, "symtop-load", load, replay);
        replay->running = result == 0;
        if (replay->running)
            return replay->engine;
        thread_start_failure(result, error);
    }
    release(replay);
    return NULL;
}

bool replay_reads_pipe(struct engine *engine)
{
    return ((struct replay *)engine_source(engine))->reads_pipe;
}

void replay_abandon(struct engine *engine)
{
    struct replay *replay = engine_source(engine);
    pthread_mutex_lock(&replay->lock);
    replay->abandoned = true;
    if (replay->reading)
        recording_abandon(replay->reading);
    pthread_mutex_unlock(&replay->lock);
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
