#include "merger.h"

#include "merged_facts.h"
#include "part_loader.h"
#include "shared_events.h"
#include "survey.h"
#include "time_axis.h"

#include <symtop/clock.h>
#include <symtop/engine_source.h>
#include <symtop/text.h>

#include <errno.h>
#include <pthread.h>
#include <string.h>

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
#define NOTABLE_IDLE_PERCENT 1.0

struct merger {
    struct engine *engine;
    struct profile *profile;
    const struct replay_options *options;
    void (*abandon)(struct engine *engine);
    struct part_list parts;
    bool is_surveyed, has_begun;
    struct time_axis axis;
    struct shared_events events;
    struct part_loader loader;
    uint64_t last_progress;
    size_t loaded_parts;
    int result;
    struct error error;

    /* Of the input at hand. */
    size_t input, next_part;
    const char *name;
    struct part unsurveyed;
    struct run_facts current, finished;

    pthread_mutex_t lock;
    struct run_facts published;
};

struct merger *merger_new(struct engine *engine, const struct replay_options *options,
                          void (*abandon)(struct engine *engine))
{
    struct merger *merger = mem_zalloc(1, sizeof *merger);
    merger->engine = engine;
    merger->profile = engine_profile(engine);
    merger->options = options;
    merger->abandon = abandon;
    merger->loader = (struct part_loader){.profile = merger->profile,
                                          .unwinder = options->unwinder,
                                          .is_comparison = replay_compares(options)};
    pthread_mutex_init(&merger->lock, NULL);
    return merger;
}

void merger_free(struct merger *merger)
{
    if (!merger)
        return;
    part_loader_free(&merger->loader);
    vec_each (part, &merger->parts)
        vec_free(&part->pauses);
    vec_free(&merger->parts);
    pthread_mutex_destroy(&merger->lock);
    free(merger);
}

struct part_list *merger_parts(struct merger *merger)
{
    return &merger->parts;
}

static void publish(struct merger *merger)
{
    const struct time_axis *axis = &merger->axis;
    const struct part *part = merger->loader.part;
    struct run_facts *facts = &merger->published;
    pthread_mutex_lock(&merger->lock);
    *facts = merger->finished;
    if (part)
        merged_facts_add(facts, &merger->current, part->is_baseline);
    facts->realtime_offset = axis->after.realtime_offset;
    facts->skipped_ns = axis->after.skipped_ns;
    if (merger->loader.is_comparison) {
        facts->before.length = axis->before.span.to - axis->origin;
        facts->before.after_from = axis->after.span.from - axis->origin;
        facts->before.realtime_offset = axis->before.realtime_offset;
        facts->before.skipped_ns = axis->before.skipped_ns;
    }
    if (merger->loader.sampled_events)
        facts->default_event = (size_t)__builtin_ctz(merger->loader.sampled_events);
    pthread_mutex_unlock(&merger->lock);
}

void merger_facts(struct merger *merger, struct run_facts *facts)
{
    pthread_mutex_lock(&merger->lock);
    *facts = merger->published;
    pthread_mutex_unlock(&merger->lock);
}

static void begin_profile(struct merger *merger)
{
    const struct event_choice *choice = &merger->events.choice;
    profile_begin(merger->profile, merger->axis.origin, choice->events, choice->count);
    merger->has_begun = true;
}

int merger_arrange(struct merger *merger, struct error *error)
{
    const struct replay_options *options = merger->options;
    bool compares = merger->loader.is_comparison;
    int result =
        time_axis_arrange(&merger->axis, &merger->parts, compares ? &options->baseline.slice : NULL,
                          &options->source.slice, error);
    if (result == 0)
        result = shared_events_unite(&merger->events, &merger->parts, options->events,
                                     options->event_count, error);
    if (result == 0 && compares)
        result = shared_events_pair(&merger->events, &merger->parts, options->by_time, error);
    if (result < 0)
        return result;
    merger->is_surveyed = true;
    if (merger->parts.count > 1)
        profile_match_functions(merger->profile, compares ? MATCH_NAMES : MATCH_BUILDS);
    begin_profile(merger);
    time_axis_set_pauses(&merger->axis, &merger->parts, merger->profile);
    publish(merger);
    return 0;
}

static void place_first(struct merger *merger, struct part *part)
{
    time_axis_append(&merger->axis, part, 0);
    merger->result =
        shared_events_unite(&merger->events, &(struct part_list){part, 1, 1},
                            merger->options->events, merger->options->event_count, &merger->error);
    if (merger->result == 0)
        begin_profile(merger);
    else
        merger->abandon(merger->engine);
}

static void place_after_end(struct merger *merger, struct part *part)
{
    uint64_t end = MAX(merger->axis.origin + profile_length(merger->profile), 1);
    time_axis_append(&merger->axis, part, end);
    shared_events_admit(&merger->events, part);
    profile_set_paused(merger->profile, true, end);
    for (size_t event = 0; event < merger->events.choice.count; event++)
        profile_set_event_paused(merger->profile, event,
                                 !memchr(part->shown_as, (int)event, part->event_count), end);
    profile_set_paused(merger->profile, false, part->place);
}

static struct part *next_surveyed(struct merger *merger, size_t event_count)
{
    while (merger->next_part < merger->parts.count &&
           merger->parts.items[merger->next_part].input != merger->input)
        merger->next_part++;
    struct part *part =
        merger->next_part < merger->parts.count ? &merger->parts.items[merger->next_part++] : NULL;
    if (part && part->event_count == event_count)
        return part;
    merger->result =
        error_set(&merger->error, ESTALE, "%s was replaced while it was being read", merger->name);
    merger->abandon(merger->engine);
    return NULL;
}

static void begin(void *context, uint64_t origin, const struct event_info *events, size_t count)
{
    struct merger *merger = context;
    struct part *part = merger->is_surveyed ? next_surveyed(merger, count) : &merger->unsurveyed;
    if (!merger->is_surveyed) {
        part_describe(part, &merger->current);
        part_begin(part, origin, events, count);
        (merger->has_begun ? place_after_end : place_first)(merger, part);
    }
    if (merger->result == 0)
        part_loader_place(&merger->loader, part, merger->current.host);
    publish(merger);
}

static void describe(void *context, const struct run_facts *facts)
{
    struct merger *merger = context;
    merger->current = *facts;
    replay_samples_count(&merger->loader.raw, &merger->current);
    if (!*facts->target)
        text_copy(merger->current.target, TARGET_SIZE, merger->name);
    publish(merger);
}

static void close_part(struct merger *merger)
{
    const struct part *part = merger->loader.part;
    if (part)
        merged_facts_add(&merger->finished, &merger->current, part->is_baseline);
    merger->loaded_parts += part != NULL;
    part_loader_close(&merger->loader);
    publish(merger);
}

static void next_part(void *context)
{
    struct merger *merger = context;
    close_part(merger);
    part_loader_open(&merger->loader);
}

static void tell_of_progress(struct merger *merger)
{
    if (!merger->loader.sampled_events)
        return;
    uint64_t now = clock_now();
    if (now - merger->last_progress < PROGRESS_INTERVAL_NS)
        return;
    engine_notify(merger->engine,
                  NOTIFY_STATE | (merger->last_progress ? 0 : NOTIFY_FIRST_SAMPLES));
    merger->last_progress = now;
}

static void add(void *context, const struct batch *batch)
{
    part_loader_add(&((struct merger *)context)->loader, batch);
    tell_of_progress(context);
}

static void advance(void *context, uint64_t time)
{
    part_loader_advance(&((struct merger *)context)->loader, time);
    tell_of_progress(context);
}

/* A survey has set the pauses already. */
static void set_event_paused(void *context, size_t event, bool paused, uint64_t time)
{
    struct merger *merger = context;
    const struct part *part = merger->is_surveyed ? NULL : merger->loader.part;
    size_t shown = part && event != ALL_EVENTS ? part->shown_as[event] : event;
    if (part && shown != EVENT_LEFT_OUT)
        profile_set_event_paused(merger->profile, shown, paused, part_time(part, time));
}

static void set_paused(void *context, bool paused, uint64_t time)
{
    set_event_paused(context, ALL_EVENTS, paused, time);
}

static void warn(void *context, const struct notice *notice)
{
    /* A converted recording tells which files were missing then, which is judged anew. */
    if (strcmp(notice->code, CODE_CHANGED_FILES) != 0)
        engine_add_notice(((struct merger *)context)->engine, *notice);
}

static void side_band(void *context, const struct record *record)
{
    part_loader_side_band(&((struct merger *)context)->loader, record);
}

static void sample(void *context, const struct record *record, size_t event, uint64_t weight)
{
    part_loader_sample(&((struct merger *)context)->loader, record, event, weight);
}

struct recording_sink merger_open_input(struct merger *merger, size_t input, const char *name)
{
    merger->input = input;
    merger->next_part = 0;
    merger->name = name;
    part_loader_open(&merger->loader);
    return (struct recording_sink){.context = merger,
                                   .store = engine_store(merger->engine),
                                   .max_memory = merger->options->max_memory,
                                   .begin = begin,
                                   .add = add,
                                   .set_paused = set_paused,
                                   .set_event_paused = set_event_paused,
                                   .advance = advance,
                                   .describe = describe,
                                   .warn = warn,
                                   .next_part = next_part,
                                   .side_band = side_band,
                                   .sample = sample};
}

int merger_close_input(struct merger *merger, struct error *error)
{
    close_part(merger);
    if (merger->result < 0)
        *error = merger->error;
    return merger->result;
}

static void tell_of_merging(struct merger *merger)
{
    const struct time_axis *axis = &merger->axis;
    const struct shared_events *events = &merger->events;
    bool compares = merger->loader.is_comparison;
    if (axis->before.has_overlaps || axis->after.has_overlaps)
        engine_notice(merger->engine, NOTICE_INPUTS_OVERLAP);
    if (merger->loaded_parts > 1U + compares && axis->before.untimed + axis->after.untimed)
        engine_notice(merger->engine, NOTICE_INPUTS_END_TO_END);
    if (*events->left_out)
        engine_notice(merger->engine, NOTICE_EVENTS_LEFT_OUT, events->left_out);
    if (events->are_mixed && compares)
        engine_notice(merger->engine, NOTICE_MODES_DIFFER);
    if (events->are_mixed && !compares) {
        char names[128] = "";
        for (size_t i = 0; i < events->choice.count; i++)
            text_append(names, sizeof names, ", ", events->choice.events[i].name);
        engine_notice(merger->engine, NOTICE_EVENTS_APART, names);
    }
}

int merger_finish(struct merger *merger, struct error *error)
{
    const struct part_loader *loader = &merger->loader;
    if (merger->is_surveyed)
        profile_advance(merger->profile, merger->axis.after.span.to);
    if (loader->is_comparison && !(loader->sampled_events && loader->has_baseline_samples))
        return error_set(error, ENODATA, "%s has no samples, so there is nothing to compare",
                         loader->sampled_events ? "BEFORE" : "AFTER");
    tell_of_merging(merger);
    if (loader->stale.count)
        engine_add_notice(merger->engine, stale_objects_notice(&loader->stale));
    if (!loader->sampled_events) {
        engine_notice(merger->engine, NOTICE_NO_SAMPLES,
                      merger->options->event_count                   ? " of the event that -e names"
                      : slice_is_set(&merger->options->source.slice) ? " in that time"
                                                                     : "");
        return 0;
    }
    int event = __builtin_ctz(loader->sampled_events);
    double idle =
        100.0 * (double)loader->idle_weight[event] / (double)MAX(loader->raw_weight[event], 1);
    if (idle >= NOTABLE_IDLE_PERCENT)
        engine_notice(merger->engine, NOTICE_IDLE_SAMPLES, idle,
                      merger->events.choice.events[event].name);
    return 0;
}
