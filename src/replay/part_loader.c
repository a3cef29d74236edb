#include "part_loader.h"

#include <symtop/clock.h>

#include <string.h>

#define BATCH_ENTRIES 8192
#define HEAVIEST_WEIGHT 1e18

void part_loader_open(struct part_loader *loader)
{
    replay_samples_init(&loader->raw, profile_store(loader->profile), loader->unwinder);
    thread_serials_next_part(&loader->serials);
}

void part_loader_place(struct part_loader *loader, const struct part *part, const char *host)
{
    loader->part = part_is_kept(part) ? part : NULL;
    loader->host = hash_bytes(host, strlen(host));
}

void part_loader_close(struct part_loader *loader)
{
    const struct part *part = loader->part;
    for (size_t i = 0; part && i < part->event_count; i++) {
        if (part->shown_as[i] == EVENT_LEFT_OUT)
            continue;
        loader->raw_weight[part->shown_as[i]] += loader->raw.weight[i];
        loader->idle_weight[part->shown_as[i]] += loader->raw.idle_weight[i];
    }
    replay_samples_release(&loader->raw);
    loader->part = NULL;
}

void part_loader_free(struct part_loader *loader)
{
    thread_serials_free(&loader->serials);
    stale_objects_free(&loader->stale);
    vec_free(&loader->converted.threads);
    vec_free(&loader->converted.processes);
    vec_free(&loader->converted.samples);
    vec_free(&loader->converted.losses);
}

static void convert_threads(struct part_loader *loader, const struct batch *batch)
{
    const struct part *part = loader->part;
    struct batch *converted = &loader->converted;
    converted->threads.count = 0;
    vec_each (update, &batch->threads)
        if (update->born < part->kept.to)
            vec_push(&converted->threads, *update);
    if (converted->threads.count)
        thread_serials_update(&loader->serials, loader->host, converted->threads.items,
                              converted->threads.count);
    vec_each (update, &converted->threads) {
        if (update->born)
            update->born = MAX(part_time(part, update->born), 1);
        if (update->ended != TIME_NEVER)
            update->ended = part_time(part, update->ended);
    }
}

static void convert_processes(struct part_loader *loader, const struct batch *batch)
{
    loader->converted.processes.count = 0;
    vec_each (recorded, &batch->processes) {
        struct process_update update = *recorded;
        update.process = serial_series_find(&loader->serials.processes, update.process);
        vec_push(&loader->converted.processes, update);
    }
}

/* A time before the part's start must not fall into another's. */
static uint64_t sample_time(const struct part *part, uint64_t time)
{
    return MAX(part_time(part, time), part->place);
}

/* Returns a bit for each event that has samples. */
static unsigned convert_samples(struct part_loader *loader, const struct batch *batch)
{
    const struct part *part = loader->part;
    struct batch_sample *next = vec_reserve(&loader->converted.samples, batch->samples.count);
    unsigned events = 0;
    vec_each (sample, &batch->samples) {
        uint8_t event = sample->event < MAX_EVENTS ? part->shown_as[sample->event] : sample->event;
        if (event == EVENT_LEFT_OUT || !part_keeps(part, sample->time))
            continue;
        *next = *sample;
        next->event = event;
        next->time = sample_time(part, sample->time);
        next->thread = serial_series_find(&loader->serials.threads, sample->thread);
        if (part->weight_factor > 1)
            next->weight =
                (uint64_t)MIN((double)sample->weight * part->weight_factor, HEAVIEST_WEIGHT);
        events |= event < MAX_EVENTS ? 1U << event : 0;
        next++;
    }
    loader->converted.samples.count = (size_t)(next - loader->converted.samples.items);
    return events;
}

static void convert_losses(struct part_loader *loader, const struct batch *batch)
{
    const struct part *part = loader->part;
    loader->converted.losses.count = 0;
    vec_each (recorded, &batch->losses) {
        struct batch_loss loss = *recorded;
        loss.has_event &= loss.event < part->event_count;
        if (loss.has_event)
            loss.event = part->shown_as[loss.event];
        loss.time = sample_time(part, loss.time);
        if (part_keeps(part, recorded->time) && !(loss.has_event && loss.event == EVENT_LEFT_OUT))
            vec_push(&loader->converted.losses, loss);
    }
}

void part_loader_add(struct part_loader *loader, const struct batch *batch)
{
    if (!loader->part)
        return;
    convert_threads(loader, batch);
    convert_processes(loader, batch);
    convert_losses(loader, batch);
    unsigned events = convert_samples(loader, batch);
    struct batch whole = loader->converted;
    whole.frames = batch->frames;
    whole.used = batch->used;
    if (loader->part->is_baseline)
        loader->has_baseline_samples |= events != 0;
    else
        loader->sampled_events |= events;
    if (events)
        stale_objects_note(&loader->stale, &whole);
    if (events && loader->is_comparison)
        profile_note_side(loader->profile, &whole, loader->part->is_baseline);
    profile_add(loader->profile, &whole);
}

static void add_raw_batch(struct part_loader *loader, size_t least)
{
    struct batch *batch = &loader->raw.batch;
    if (loader->part && batch->frames.count + batch->threads.count >= least) {
        part_loader_add(loader, batch);
        batch_clear(batch);
    }
}

void part_loader_advance(struct part_loader *loader, uint64_t time)
{
    add_raw_batch(loader, 1);
    if (loader->part)
        profile_advance(loader->profile, part_time(loader->part, MIN(time, loader->part->kept.to)));
}

void part_loader_side_band(struct part_loader *loader, const struct record *record)
{
    replay_samples_side_band(&loader->raw, record);
    add_raw_batch(loader, BATCH_ENTRIES);
}

void part_loader_sample(struct part_loader *loader, const struct record *record, size_t event,
                        uint64_t weight)
{
    const struct part *part = loader->part;
    if (part && part->shown_as[event] != EVENT_LEFT_OUT && part_keeps(part, record->time))
        replay_samples_add(&loader->raw, record, event, weight);
    add_raw_batch(loader, BATCH_ENTRIES);
}
