#include "outputs.h"

#include "dump_names.h"

#include <symtop/clock.h>
#include <symtop/recorder.h>

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

/* Of a sample in a recording, apart from its frames. */
#define RECORDED_SAMPLE_BYTES 64

struct recording_stream {
    struct recorder *recorder; /* NULL for a file that is written from a history */
    char *working_path;        /* where it grows until it is whole; NULL for in place */
};

struct segment {
    uint64_t from;
    struct profile *profile;          /* NULL where every file is streamed */
    struct recording_stream *streams; /* one for each file */
    _Atomic uint64_t bytes;
};

struct outputs {
    struct engine *engine;
    const struct live_options *options;
    const struct output_options *wanted;
    const struct event_info *events;
    size_t event_count;
    enum sample_holding holding;
    bool has_dumps, feeds_history;
    atomic_bool has_samples, awaits_names;
    _Atomic uint64_t dropped;
    struct segment *segment;
    unsigned segment_count;
    struct run_facts before_segment;
    struct dump_names names;
};

static bool is_streamed(const struct outputs *outputs, const struct output *file)
{
    return file->format == &format_perf_data && outputs->holding != HELD_IN_HISTORY;
}

static bool needs_profile(const struct outputs *outputs)
{
    vec_each (file, &outputs->wanted->files)
        if (!is_streamed(outputs, file))
            return true;
    return outputs->wanted->store.take;
}

struct outputs *outputs_new(struct engine *engine, const struct live_options *options,
                            struct error *error)
{
    vec_each (file, &options->output.files)
        if (format_check_path(file->path, error) < 0)
            return NULL;
    struct outputs *outputs = mem_zalloc(1, sizeof *outputs);
    outputs->engine = engine;
    outputs->options = options;
    outputs->wanted = &options->output;
    outputs->holding = options->sampling.overwrite ? HELD_IN_RINGS
                       : options->output.last_ns   ? HELD_IN_HISTORY
                                                   : HELD_IN_SEGMENT;
    outputs->has_dumps =
        options->output.switches || options->output.store.take || options->sampling.overwrite;
    outputs->feeds_history = options->consumer != CONSUMER_NONE ||
                             outputs->holding == HELD_IN_HISTORY ||
                             (!outputs->has_dumps && needs_profile(outputs));
    return outputs;
}

enum sample_holding outputs_holding(const struct outputs *outputs)
{
    return outputs->holding;
}

bool outputs_await_names(const struct outputs *outputs)
{
    return outputs->awaits_names;
}

static bool has_own_profile(const struct outputs *outputs, const struct segment *segment)
{
    return segment && segment->profile && segment->profile != engine_profile(outputs->engine);
}

static void free_segment(struct outputs *outputs, struct segment *segment)
{
    if (!segment)
        return;
    for (size_t i = 0; i < outputs->wanted->files.count; i++) {
        struct error ignored;
        if (segment->streams[i].recorder)
            recorder_close(segment->streams[i].recorder, segment->from, &outputs->before_segment,
                           &ignored);
        free(segment->streams[i].working_path);
    }
    if (has_own_profile(outputs, segment))
        profile_free(segment->profile);
    free(segment->streams);
    free(segment);
}

void outputs_free(struct outputs *outputs)
{
    if (!outputs)
        return;
    free_segment(outputs, outputs->segment);
    dump_names_release(&outputs->names);
    free(outputs);
}

struct segment *outputs_open_segment(struct outputs *outputs, uint64_t from, struct error *error)
{
    struct engine *engine = outputs->engine;
    struct segment *segment = mem_zalloc(1, sizeof *segment);
    segment->from = from;
    segment->streams = mem_zalloc(outputs->wanted->files.count, sizeof *segment->streams);
    if (needs_profile(outputs) && !outputs->has_dumps) {
        segment->profile = engine_profile(engine);
    } else if (needs_profile(outputs)) {
        segment->profile = profile_new(engine_store(engine), outputs->options->max_memory);
        profile_begin(segment->profile, from, outputs->events, outputs->event_count);
    }

    struct run_facts facts;
    engine_facts(engine, &facts);
    outputs->segment_count++;
    for (size_t i = 0; i < outputs->wanted->files.count; i++) {
        const struct output *file = &outputs->wanted->files.items[i];
        struct recording_stream *stream = &segment->streams[i];
        if (!is_streamed(outputs, file))
            continue;
        if (outputs->has_dumps && strcmp(file->path, "-") != 0)
            stream->working_path = mem_printf("%s.part%u", file->path, outputs->segment_count);
        stream->recorder = recorder_open(stream->working_path ? stream->working_path : file->path,
                                         outputs->wanted->compression_level, error);
        if (!stream->recorder) {
            free_segment(outputs, segment);
            return NULL;
        }
        recorder_begin(stream->recorder, engine_store(engine), from, outputs->events,
                       outputs->event_count, &facts);
    }
    return segment;
}

int outputs_begin(struct outputs *outputs, uint64_t origin, const struct event_info *events,
                  size_t event_count, struct error *error)
{
    outputs->events = events;
    outputs->event_count = event_count;
    profile_begin(engine_profile(outputs->engine), origin, events, event_count);
    if (!output_is_wanted(outputs->wanted) || outputs->holding != HELD_IN_SEGMENT)
        return 0;
    outputs->segment = outputs_open_segment(outputs, origin, error);
    return outputs->segment ? 0 : -EIO;
}

struct segment *outputs_swap_segment(struct outputs *outputs, struct segment *next)
{
    struct segment *before = outputs->segment;
    outputs->segment = next;
    return before;
}

/* The current segment's recorder for a file, or NULL. */
static struct recorder *recorder_of(const struct outputs *outputs, size_t file)
{
    return outputs->segment ? outputs->segment->streams[file].recorder : NULL;
}

void outputs_add(struct outputs *outputs, const struct batch *batch)
{
    if (batch_is_empty(batch))
        return;
    struct segment *segment = outputs->segment;
    if (outputs->feeds_history)
        profile_add(engine_profile(outputs->engine), batch);
    if (has_own_profile(outputs, segment))
        profile_add(segment->profile, batch);
    for (size_t i = 0; i < outputs->wanted->files.count; i++) {
        uint64_t dropped =
            recorder_of(outputs, i) ? recorder_add(recorder_of(outputs, i), batch) : 0;
        if (dropped)
            engine_notice(outputs->engine, NOTICE_RECORDER_DROPPED,
                          atomic_fetch_add(&outputs->dropped, dropped) + dropped);
    }
    if (segment)
        segment->bytes += batch->samples.count * RECORDED_SAMPLE_BYTES + batch->frames.count * 8;
    if (batch->samples.count && !outputs->has_samples) {
        outputs->has_samples = true;
        engine_notify(outputs->engine, NOTIFY_FIRST_SAMPLES);
    }
}

void outputs_advance(struct outputs *outputs, uint64_t time)
{
    if (outputs->feeds_history)
        profile_advance(engine_profile(outputs->engine), time);
}

static void pause_profile(struct profile *profile, size_t event, bool paused, uint64_t time)
{
    if (event == ALL_EVENTS)
        profile_set_paused(profile, paused, time);
    else
        profile_set_event_paused(profile, event, paused, time);
}

void outputs_set_paused(struct outputs *outputs, size_t event, bool paused, uint64_t time)
{
    if (outputs->feeds_history)
        pause_profile(engine_profile(outputs->engine), event, paused, time);
    outputs_pause_segment(outputs, outputs->segment, event, paused, time);
}

void outputs_pause_segment(struct outputs *outputs, struct segment *segment, size_t event,
                           bool paused, uint64_t time)
{
    if (has_own_profile(outputs, segment))
        pause_profile(segment->profile, event, paused, time);
    for (size_t i = 0; segment && i < outputs->wanted->files.count; i++) {
        struct recorder *recorder = segment->streams[i].recorder;
        if (recorder && event == ALL_EVENTS)
            recorder_set_paused(recorder, paused, time);
        else if (recorder)
            recorder_set_event_paused(recorder, event, paused, time);
    }
}

bool outputs_stream(const struct outputs *outputs)
{
    for (size_t i = 0; i < outputs->wanted->files.count; i++)
        if (recorder_of(outputs, i))
            return true;
    return false;
}

int outputs_flush(struct outputs *outputs, struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < outputs->wanted->files.count && result == 0; i++)
        if (recorder_of(outputs, i))
            result = recorder_flush(recorder_of(outputs, i), error);
    return result;
}

uint64_t outputs_size(struct outputs *outputs)
{
    for (size_t i = 0; i < outputs->wanted->files.count; i++)
        if (recorder_of(outputs, i))
            return recorder_size(recorder_of(outputs, i));
    return outputs->segment ? outputs->segment->bytes : 0;
}

/* The run's facts, with its counts since the segment before. To be freed: on the stack, they would
 * make it too deep for the daemon to see its own. */
static struct run_facts *take_segment_facts(struct outputs *outputs,
                                            const struct reader_counts *readers)
{
    struct run_facts *before = &outputs->before_segment;
    struct run_facts *now = mem_zalloc(1, sizeof *now), *facts = mem_zalloc(1, sizeof *facts);
    engine_facts(outputs->engine, now);
    memcpy(now->readers, readers, sizeof now->readers);
    *facts = *now;
    facts->throttles -= before->throttles;
    facts->counted_ns -= MIN(before->counted_ns, facts->counted_ns);
    facts->unsampled_ns -= MIN(before->unsampled_ns, facts->unsampled_ns);
    for (size_t i = 0; i < MIN(before->runtime_count, facts->runtime_count); i++) {
        struct runtime_facts *runtime = &facts->runtimes[i];
        runtime->samples -= MIN(before->runtimes[i].samples, runtime->samples);
        runtime->resolved -= MIN(before->runtimes[i].resolved, runtime->resolved);
    }
    facts->threads.started -= before->threads.started;
    facts->threads.exited -= before->threads.exited;
    facts->counters.opened -= before->counters.opened;
    facts->counters.closed -= before->counters.closed;
    for (size_t i = 0; i < before->reader_count; i++) {
        facts->readers[i].samples -= before->readers[i].samples;
        facts->readers[i].wakeups -= before->readers[i].wakeups;
        facts->readers[i].bytes -= before->readers[i].bytes;
    }
    *before = *now;
    free(now);
    return facts;
}

static int close_stream(struct recording_stream *stream, const char *path, uint64_t end,
                        const struct run_facts *facts, struct error *error)
{
    int result = recorder_close(stream->recorder, end, facts, error);
    stream->recorder = NULL;
    return result < 0 || !stream->working_path
               ? result
               : dump_move_into_place(stream->working_path, path, error);
}

static int save_report(struct outputs *outputs, const struct format *format,
                       const struct report *report, const char *path, struct error *error)
{
    /* The format would load the names itself, but then a wait for them would pass for a stuck file.
     */
    outputs->awaits_names = format != &format_perf_data;
    if (outputs->awaits_names)
        query_settle(report->profile, report->query,
                     report->style->keys | (format->has_lines ? KEY_SRCLINE : 0));
    outputs->awaits_names = false;
    /* Loading them may have raised notices. */
    struct run_facts facts = *report->facts, now;
    engine_facts(outputs->engine, &now);
    facts.notice_count = now.notice_count;
    memcpy(facts.notices, now.notices, sizeof facts.notices);
    struct report complete = *report;
    complete.facts = &facts;
    return format_save(format, &complete, path, error);
}

/* One file that fails does not keep the others from being written. */
static int write_files(struct outputs *outputs, const struct report *report,
                       struct recording_stream *streams, uint64_t from, uint64_t end, bool stamped,
                       struct error *error)
{
    const struct output_options *wanted = outputs->wanted;
    int failure = 0;
    if (stamped)
        dump_names_next(&outputs->names, wanted);
    for (size_t i = 0; i < wanted->files.count; i++) {
        const struct output *file = &wanted->files.items[i];
        char *path = stamped ? dump_names_path(&outputs->names, file) : mem_strdup(file->path);
        int result = streams && streams[i].recorder
                         ? close_stream(&streams[i], path, end, report->facts, error)
                         : save_report(outputs, file->format, report, path, error);
        if (result < 0)
            failure = result;
        else if (strcmp(path, "-") != 0)
            engine_say(outputs->engine, "wrote %s, which holds %.2f s", path,
                       clock_seconds(end - from));
        free(path);
    }
    if (stamped && !failure)
        dump_names_remove_old(&outputs->names, wanted);
    return failure;
}

int outputs_close_segment(struct outputs *outputs, struct segment *segment, uint64_t end,
                          const struct reader_counts readers[MAX_READERS], bool stamped,
                          struct error *error)
{
    if (!segment)
        return 0;
    struct run_facts *facts = take_segment_facts(outputs, readers);
    if (segment->profile)
        profile_advance(segment->profile, end);
    const struct segment_taker *store = &outputs->wanted->store;
    if (store->take)
        store->take(store->context, segment->profile, facts);
    struct query query = *outputs->wanted->query;
    query.window = WINDOW_ALL;
    struct report report = {segment->profile, &query, outputs->wanted->style, facts,
                            .compression_level = outputs->wanted->compression_level};
    int result = write_files(outputs, &report, segment->streams, segment->from, end,
                             stamped && outputs->wanted->files.count, error);
    free(facts);
    free_segment(outputs, segment);
    return result;
}

int outputs_write_last(struct outputs *outputs, bool stamped, struct error *error)
{
    struct profile *profile = engine_profile(outputs->engine);
    struct run_facts facts;
    engine_facts(outputs->engine, &facts);
    uint64_t length = profile_length(profile),
             from = length - MIN(length, outputs->wanted->last_ns);
    /* Rounded up, so that the file holds nothing older than was asked for. */
    uint64_t whole_bucket = (from + BUCKET_NS - 1) / BUCKET_NS * BUCKET_NS;
    struct query query = *outputs->wanted->query;
    query.window = (struct window){whole_bucket < length ? whole_bucket : from, length};
    struct report report = {profile, &query, outputs->wanted->style, &facts,
                            .compression_level = outputs->wanted->compression_level};
    return write_files(outputs, &report, NULL, query.window.from, length, stamped, error);
}
