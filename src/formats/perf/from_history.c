/* perf.data from the history. */
#include <symtop/formats.h>

#include "envelope.h"

#include <errno.h>

/* perf counts records, so an entry of many samples is written as many records. A larger selection
 * gets one record an entry, which keeps perf's shares and symtop's counts. */
#define MAX_SEPARATE_SAMPLES 4000000
#define SAMPLES_PER_WRITE 1024

struct saving {
    struct perf_writer writer;
    FILE *out;
    uint64_t data_size, samples;
    struct batch slice; /* owns only its samples */
};

static void write_buffer(byte_buffer *bytes, FILE *out)
{
    if (bytes->count)
        fwrite(bytes->items, 1, bytes->count, out);
    bytes->count = 0;
}

static void write_records(struct saving *saving)
{
    byte_buffer *records = perf_writer_take(&saving->writer);
    saving->data_size += records->count;
    write_buffer(records, saving->out);
}

static void write_slice(struct saving *saving)
{
    perf_writer_add(&saving->writer, &saving->slice);
    perf_writer_end_round(&saving->writer);
    write_records(saving);
    saving->slice.threads.count = saving->slice.samples.count = 0;
    saving->slice.processes.count = saving->slice.losses.count = 0;
}

static void save_batch(void *context, const struct batch *batch)
{
    struct saving *saving = context;
    struct batch slice = *batch;
    slice.samples = saving->slice.samples;
    saving->slice = slice;
    vec_each (entry, &batch->samples) {
        uint32_t parts = saving->samples <= MAX_SEPARATE_SAMPLES ? MAX(entry->count, 1) : 1;
        for (uint32_t i = 0; i < parts && !ferror(saving->out); i++) {
            struct batch_sample part = *entry;
            part.count = entry->count / parts;
            part.weight = entry->weight / parts + (i < entry->weight % parts);
            vec_push(&saving->slice.samples, part);
            if (saving->slice.samples.count == SAMPLES_PER_WRITE)
                write_slice(saving);
        }
    }
    write_slice(saving);
}

static void count_batch(void *context, const struct batch *batch)
{
    struct saving *saving = context;
    vec_each (entry, &batch->samples)
        saving->samples += entry->count;
}

static struct window covered_window(const struct report *report)
{
    struct table table;
    query_table(report->profile, report->query, KEY_CPU, &table);
    struct window window = table.totals.window;
    table_free(&table);
    return window;
}

static void save_pauses(struct saving *saving, struct profile *profile, uint64_t event,
                        struct window window)
{
    uint64_t origin = profile_origin(profile);
    struct window *pauses;
    size_t count = event == WHOLE_RUN ? profile_pauses(profile, &pauses)
                                      : profile_event_pauses(profile, event, &pauses);
    for (size_t i = 0; i < count; i++) {
        uint64_t from = MAX(pauses[i].from, window.from), to = MIN(pauses[i].to, window.to);
        if (from < to) {
            perf_writer_add_pause(&saving->writer, (struct pause_note){origin + from, true, event});
            perf_writer_add_pause(&saving->writer, (struct pause_note){origin + to, false, event});
        }
    }
    free(pauses);
}

static int close_envelope(struct saving *saving, struct error *error)
{
    byte_buffer bytes = {0};
    envelope_features(&saving->writer, saving->data_size, &bytes);
    write_buffer(&bytes, saving->out);
    envelope_head(&saving->writer, saving->data_size, true, &bytes);
    off_t end = ftello(saving->out);
    int result = fseeko(saving->out, 0, SEEK_SET);
    if (result == 0) {
        write_buffer(&bytes, saving->out);
        result = fseeko(saving->out, end, SEEK_SET);
    }
    if (result < 0)
        result = error_set(error, errno, "cannot write the recording: %m");
    vec_free(&bytes);
    return result;
}

static int write_perf_data(const struct report *report, FILE *out, struct error *error)
{
    struct profile *profile = report->profile;
    struct event_info events[MAX_EVENTS];
    size_t event_count = profile_event_count(profile);
    if (!event_count)
        return error_set(error, EAGAIN, "there is nothing to save yet");
    for (size_t i = 0; i < event_count; i++)
        events[i] = *profile_event(profile, i);
    struct query query = *report->query;
    query.event = ALL_EVENTS;
    query.window = covered_window(report);
    uint64_t origin = profile_origin(profile);

    struct saving saving = {.writer.compression_level = report->compression_level, .out = out};
    perf_writer_begin(&saving.writer, profile_store(profile), origin + query.window.from, events,
                      event_count, report->facts);
    bool seekable = ftello(out) == 0;
    byte_buffer head = {0};
    if (seekable)
        envelope_head(&saving.writer, 0, false, &head);
    else
        envelope_pipe_head(&saving.writer, &head);
    write_buffer(&head, out);
    vec_free(&head);

    save_pauses(&saving, profile, WHOLE_RUN, query.window);
    for (size_t i = 0; i < event_count; i++)
        save_pauses(&saving, profile, i, query.window);
    query_batches(profile, &query, count_batch, &saving);
    query_batches(profile, &query, save_batch, &saving);
    perf_writer_end(&saving.writer, origin + query.window.to, report->facts);
    write_records(&saving);
    int result = seekable ? close_envelope(&saving, error) : 0;
    vec_free(&saving.slice.samples);
    perf_writer_free(&saving.writer);
    return result;
}

const struct format format_perf_data = {
    .name = "perf",
    .endings = {".data"},
    .binary = true,
    .private_file = true,
    .all_events = true,
    .all_frames = true,
    .write = write_perf_data,
};
