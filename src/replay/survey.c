#include "survey.h"

#include <symtop/query.h>

#include <string.h>

/* Beyond these, times are taken for damage, and sums of them cannot overflow. */
#define LATEST_TIME (UINT64_MAX / 4)
#define LONGEST_PART (UINT64_MAX / 64)

void part_describe(struct part *part, const struct run_facts *facts)
{
    part->realtime_offset = facts->realtime_offset;
    part->run = hash_mix(hash_bytes(facts->host, strlen(facts->host))) ^
                hash_bytes(facts->target, strlen(facts->target));
}

void part_begin(struct part *part, uint64_t origin, const struct event_info *events, size_t count)
{
    part->span = (struct time_span){origin, origin + (origin < UINT64_MAX)};
    part->event_count = count;
    memcpy(part->events, events, count * sizeof *events);
    if (origin + part->realtime_offset > LATEST_TIME)
        part->realtime_offset = 0;
}

static struct part *current(const struct survey *survey)
{
    return survey->has_begun ? &survey->parts->items[survey->parts->count - 1] : NULL;
}

static void describe(void *context, const struct run_facts *facts)
{
    part_describe(&((struct survey *)context)->next, facts);
}

static void begin(void *context, uint64_t origin, const struct event_info *events, size_t count)
{
    struct survey *survey = context;
    part_begin(&survey->next, origin, events, count);
    vec_push(survey->parts, survey->next);
    survey->has_begun = true;
}

static void next_part(void *context)
{
    ((struct survey *)context)->has_begun = false;
}

static void advance(void *context, uint64_t time)
{
    struct part *part = current(context);
    if (part && time > part->span.to)
        part->span.to = part->span.from + MIN(time - part->span.from, LONGEST_PART);
}

static void note_sample(struct survey *survey, size_t event, uint64_t time)
{
    if (current(survey) && event < MAX_EVENTS)
        current(survey)->sampled_events |= 1U << event;
    advance(survey, time + 1);
}

static void add(void *context, const struct batch *batch)
{
    vec_each (sample, &batch->samples)
        note_sample(context, sample->event, sample->time);
}

static void sample(void *context, const struct record *record, size_t event, uint64_t weight)
{
    (void)weight;
    note_sample(context, event, record->time);
}

static void set_event_paused(void *context, size_t event, bool paused, uint64_t time)
{
    struct part *part = current(context);
    if (part)
        vec_push(&part->pauses, (struct part_pause){time, event, paused});
}

static void set_paused(void *context, bool paused, uint64_t time)
{
    set_event_paused(context, ALL_EVENTS, paused, time);
}

static void ignore_notice(void *context, const struct notice *notice)
{
    (void)context, (void)notice;
}

static void ignore_record(void *context, const struct record *record)
{
    (void)context, (void)record;
}

struct recording_sink survey_sink(struct survey *survey)
{
    return (struct recording_sink){.context = survey,
                                   .begin = begin,
                                   .add = add,
                                   .set_paused = set_paused,
                                   .set_event_paused = set_event_paused,
                                   .advance = advance,
                                   .describe = describe,
                                   .warn = ignore_notice,
                                   .next_part = next_part,
                                   .side_band = ignore_record,
                                   .sample = sample};
}
