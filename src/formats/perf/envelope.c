#include "envelope.h"

#include <time.h>

/* Older readers refuse attributes that are larger than their own. */
#define ATTR_SIZE PERF_ATTR_SIZE_VER5
#define ATTR_ENTRY_SIZE (ATTR_SIZE + sizeof(struct perf_section))

static void put_attr(byte_buffer *out, const struct event_info *event)
{
    struct perf_event_attr attr = {
        /* perf refuses a tracepoint without its format, which these samples have no use for. */
        .type = event->type == PERF_TYPE_TRACEPOINT ? PERF_TYPE_RAW : event->type,
        .size = ATTR_SIZE,
        .config = event->config,
        .sample_period = event->frequency ? event->frequency : MAX(event->period, 1),
        .freq = event->frequency != 0,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW,
        .exclude_kernel = event->user_only,
        .exclude_user = event->kernel_only,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .task = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    put_bytes(out, &attr, ATTR_SIZE);
}

void envelope_pipe_head(const struct perf_writer *writer, byte_buffer *out)
{
    put_u64(out, PERF_MAGIC);
    put_u64(out, PIPE_HEADER_SIZE);
    for (size_t i = 0; i < writer->event_count; i++) {
        size_t start = record_start(out, TOOL_ATTR, 0);
        put_attr(out, &writer->events[i]);
        put_u64(out, i + 1);
        record_finish(out, start);
    }
}

static uint64_t data_offset(const struct perf_writer *writer)
{
    return sizeof(struct perf_file_header) +
           writer->event_count * (sizeof(uint64_t) + ATTR_ENTRY_SIZE);
}

static uint64_t features_of(const struct perf_writer *writer)
{
    return 1U << FEATURE_BUILD_ID | 1U << FEATURE_EVENT_DESC |
           (*writer->host ? 1U << FEATURE_HOST : 0) |
           (writer->compression_level ? 1U << FEATURE_COMPRESSED : 0) |
           (writer->realtime_offset ? 1U << FEATURE_CLOCK_DATA : 0);
}

void envelope_head(const struct perf_writer *writer, uint64_t data_size, bool has_features,
                   byte_buffer *out)
{
    size_t count = writer->event_count;
    struct perf_file_header header = {
        .magic = PERF_MAGIC,
        .size = sizeof header,
        .attr_size = ATTR_ENTRY_SIZE,
        .attrs = {sizeof header + count * sizeof(uint64_t), count * ATTR_ENTRY_SIZE},
        .data = {data_offset(writer), data_size},
        .features = {has_features ? features_of(writer) : 0},
    };
    put_bytes(out, &header, sizeof header);
    for (size_t i = 0; i < count; i++)
        put_u64(out, i + 1);
    for (size_t i = 0; i < count; i++) {
        put_attr(out, &writer->events[i]);
        put_u64(out, sizeof header + i * sizeof(uint64_t));
        put_u64(out, sizeof(uint64_t));
    }
}

static void put_padded_text(byte_buffer *out, const char *text, uint32_t size)
{
    put_u32(out, size);
    put_bytes(out, text, strlen(text));
    put_zeros(out, size - strlen(text));
}

static void put_event_descriptions(const struct perf_writer *writer, byte_buffer *out)
{
    put_u32(out, (uint32_t)writer->event_count);
    put_u32(out, ATTR_SIZE);
    for (size_t i = 0; i < writer->event_count; i++) {
        const struct event_info *event = &writer->events[i];
        put_attr(out, event);
        put_u32(out, 1); /* ids */
        put_padded_text(out, event->name, sizeof event->name);
        put_u64(out, i + 1);
    }
}

static void put_feature(const struct perf_writer *writer, int feature, byte_buffer *out)
{
    if (feature == FEATURE_BUILD_ID) {
        put_bytes(out, writer->regions.build_ids.items, writer->regions.build_ids.count);
    } else if (feature == FEATURE_HOST) {
        put_padded_text(out, writer->host, sizeof writer->host);
    } else if (feature == FEATURE_EVENT_DESC) {
        put_event_descriptions(writer, out);
    } else if (feature == FEATURE_COMPRESSED) {
        compressor_describe(&writer->compressor, out);
    } else {
        put_u32(out, CLOCK_DATA_VERSION);
        put_u32(out, CLOCK_MONOTONIC);
        put_u64(out, writer->time + writer->realtime_offset);
        put_u64(out, writer->time);
    }
}

void envelope_features(const struct perf_writer *writer, uint64_t data_size, byte_buffer *out)
{
    byte_buffer bodies = {0};
    uint64_t features = features_of(writer);
    uint64_t offset = data_offset(writer) + data_size +
                      (uint64_t)__builtin_popcountll(features) * sizeof(struct perf_section);
    for (; features; features &= features - 1) {
        size_t start = bodies.count;
        put_feature(writer, __builtin_ctzll(features), &bodies);
        put_u64(out, offset + start);
        put_u64(out, bodies.count - start);
    }
    put_bytes(out, bodies.items, bodies.count);
    vec_free(&bodies);
}
