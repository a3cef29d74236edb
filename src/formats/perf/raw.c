#include "raw.h"

#include "deferred.h"

#include <symtop/text.h>

#include <inttypes.h>

/* Past this, the older half goes on without waiting for the round to end. */
#define MAX_WAITING_BYTES ((size_t)256 << 20)
#define MISC_LOST_TO_FILTER (1U << 15)
#define FORMAT_LOST (1U << 4)

struct waiting_record {
    uint64_t time, sequence;
    const uint8_t *bytes;
    struct input_block *block;
    uint16_t size, attr;
};

struct raw_reader {
    struct recording_file *recording;
    struct perf_header *header;
    VEC(struct waiting_record) waiting;
    uint64_t sequence;
    uint64_t latest, latest_of_last_round, delivered, forced;

    size_t event_count; /* 0 until the sink has begun */
    bool knows_kernel;
    struct run_facts facts;
    struct map counts; /* each counter's last value, plus one */
    struct deferred_chains deferred;
    struct batch losses;
    /* perf tells of losses as they happen, and newer ones add the counters' totals at the end. */
    uint64_t lost, lost_by_counters;
    uint64_t of_unknown_events, late_records;
};

struct raw_reader *raw_reader_new(struct recording_file *recording, struct perf_header *header)
{
    struct raw_reader *reader = mem_zalloc(1, sizeof *reader);
    reader->recording = recording;
    reader->header = header;
    return reader;
}

/* perf describes the kernel before any process. The vDSO, too, is known by its kernel. */
static void identify_kernel(struct raw_reader *reader)
{
    if (reader->knows_kernel || !reader->recording->sink->store)
        return;
    reader->knows_kernel = true;
    const struct perf_header *header = reader->header;
    struct kernel_identity kernel = header->kernel;
    /* The pipe layout has no build ids, which leaves only the release to go by. */
    if (!kernel.build_id_size && header->same_release) {
        struct kernel_identity host;
        kernel_identity_of_host(&host);
        memcpy(kernel.build_id, host.build_id, sizeof kernel.build_id);
        kernel.build_id_size = host.build_id_size;
    }
    object_store_set_kernel(reader->recording->sink->store, &kernel);
}

static void begin(struct raw_reader *reader, uint64_t origin)
{
    const struct recording_sink *sink = reader->recording->sink;
    const struct perf_header *header = reader->header;
    if (reader->event_count || !header->event_count)
        return;
    identify_kernel(reader);
    reader->event_count = header->event_count;
    reader->facts.has_stacks = header->has_stacks;
    reader->facts.stack_bytes = header->stack_bytes;
    reader->facts.realtime_offset = header->realtime_offset;
    text_copy(reader->facts.host, sizeof reader->facts.host, header->host);
    text_copy(reader->facts.command, sizeof reader->facts.command, header->command);
    sink->describe(sink->context, &reader->facts);
    sink->begin(sink->context, origin, header->events, header->event_count);
    if (header->other_machine && header->stack_bytes)
        recording_file_warn(reader->recording,
                            notice_make(NOTICE_OTHER_ARCHITECTURE, reader->recording->short_name));
}

static void deliver_for(struct raw_reader *reader, const struct recorded_attr *attr,
                        const struct record *record, uint64_t weight)
{
    const struct recording_sink *sink = reader->recording->sink;
    if (!attr || attr->event >= (int)reader->event_count)
        reader->of_unknown_events++;
    else if (attr->event >= 0)
        deferred_take_sample(&reader->deferred, sink, record, (size_t)attr->event,
                             weight ? weight : MAX(reader->header->events[attr->event].period, 1));
}

/* A sample that reads counters stands for each of them, weighted by how far it has moved. */
static void deliver_counts(struct raw_reader *reader, uint64_t format, const struct record *record)
{
    struct cursor in = cursor_over(record->sample.counts, record->sample.counts_size);
    uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    bool is_group = format & PERF_FORMAT_GROUP;
    uint64_t value = cursor_u64(&in); /* or the number of members */
    cursor_take_array(&in, (size_t)__builtin_popcountll(times), sizeof(uint64_t));
    while (in.left) {
        if (is_group)
            value = cursor_u64(&in);
        uint64_t id = cursor_u64(&in);
        if (format & FORMAT_LOST)
            cursor_u64(&in);
        if (!map_get(&reader->header->ids, id)) {
            reader->of_unknown_events++;
            continue;
        }
        const struct recorded_attr *attr = perf_header_attr_by_id(reader->header, id);
        /* Each thread that inherits a counter counts on its own. */
        uint64_t key = attr->inherited ? hash_mix(id) ^ (uint32_t)record->tid : id;
        uint64_t last = MAX(map_get(&reader->counts, key), 1) - 1;
        map_put(&reader->counts, key, MAX(value + 1, 1));
        if (value != last)
            deliver_for(reader, attr, record, value > last ? value - last : value);
    }
}

static void deliver_sample(struct raw_reader *reader, const struct recorded_attr *attr,
                           struct record *record)
{
    begin(reader, record->time);
    if (!(attr->layout.sample_type & PERF_SAMPLE_CPU))
        record->cpu = UINT32_MAX;
    if (reader->header->other_machine)
        record->sample.registers = NULL;
    if (record->sample.counts_size && attr->layout.read_format & PERF_FORMAT_ID)
        deliver_counts(reader, attr->layout.read_format, record);
    else
        deliver_for(reader, attr, record, record->sample.period);
}

static void deliver_loss(struct raw_reader *reader, uint64_t time, uint64_t count, uint32_t cpu)
{
    reader->lost += count;
    if (!reader->event_count)
        begin(reader, time);
    if (!reader->event_count)
        return;
    vec_push(&reader->losses.losses, (struct batch_loss){.time = time, .count = count, .cpu = cpu});
    recording_file_send(reader->recording, &reader->losses);
}

static void deliver(struct raw_reader *reader, const struct recorded_attr *attr,
                    struct record *record)
{
    const struct recording_sink *sink = reader->recording->sink;
    reader->delivered = MAX(reader->delivered, record->time);
    if (record->type == PERF_RECORD_SAMPLE) {
        deliver_sample(reader, attr, record);
    } else if (record->type == PERF_RECORD_LOST) {
        deliver_loss(reader, record->time, record->lost, record->cpu);
    } else if (record->type == RECORD_CALLCHAIN_DEFERRED) {
        deferred_take_chain(&reader->deferred, sink, record);
    } else {
        if (record->type == PERF_RECORD_EXIT ||
            (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC))
            deferred_end_thread(&reader->deferred, sink, record->tid);
        if (record->type == PERF_RECORD_MMAP2)
            perf_header_identify(reader->header, record);
        if (record->type == PERF_RECORD_MMAP2 && record->pid >= 0)
            identify_kernel(reader);
        sink->side_band(sink->context, record);
    }
}

static int compare_waiting(const void *left, const void *right)
{
    const struct waiting_record *a = left, *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->sequence, b->sequence);
}

/* Delivers the earliest records: at most `most`, and none after `until`. */
static void deliver_waiting(struct raw_reader *reader, uint64_t until, size_t most)
{
    vec_sort(&reader->waiting, compare_waiting);
    struct waiting_record *waiting = reader->waiting.items;
    size_t done = 0;
    for (; done < most && waiting[done].time <= until && !reader->recording->abandoned; done++) {
        const struct recorded_attr *attr = &reader->header->attrs.items[waiting[done].attr];
        struct record record;
        record_decode(&attr->layout, waiting[done].bytes, waiting[done].size, &record);
        deliver(reader, attr, &record);
        input_release(waiting[done].block);
    }
    reader->waiting.count -= done;
    if (done)
        memmove(waiting, waiting + done, reader->waiting.count * sizeof *waiting);
}

static void hold_back(struct raw_reader *reader, struct input *input, struct waiting_record record)
{
    record.sequence = reader->sequence++;
    record.block = input_hold(input);
    vec_push(&reader->waiting, record);
    reader->latest = MAX(reader->latest, record.time);
    /* Sorting and growing take a second copy of the list. */
    size_t list_size = 2 * reader->waiting.count * sizeof record;
    if (input->live_blocks * INPUT_BLOCK_SIZE + list_size <= MAX_WAITING_BYTES)
        return;
    do {
        deliver_waiting(reader, UINT64_MAX, (reader->waiting.count + 1) / 2);
    } while (input->live_blocks * INPUT_BLOCK_SIZE > MAX_WAITING_BYTES / 4 * 3 &&
             reader->waiting.count && !reader->recording->abandoned);
    reader->forced = reader->delivered;
}

static bool is_wanted(uint32_t type)
{
    const uint64_t wanted =
        1U << PERF_RECORD_SAMPLE | 1U << PERF_RECORD_MMAP | 1U << PERF_RECORD_MMAP2 |
        1U << PERF_RECORD_COMM | 1U << PERF_RECORD_FORK | 1U << PERF_RECORD_EXIT |
        1U << PERF_RECORD_LOST | 1U << PERF_RECORD_LOST_SAMPLES | 1U << RECORD_CALLCHAIN_DEFERRED;
    return wanted >> type & 1;
}

bool raw_reader_take(struct raw_reader *reader, struct input *input, const uint8_t *bytes,
                     const struct perf_event_header *head)
{
    reader->facts.throttles += head->type == PERF_RECORD_THROTTLE;
    if (!is_wanted(head->type))
        return true;
    const struct recorded_attr *attr = perf_header_attr_of(reader->header, bytes, head->size);
    if (!attr) {
        reader->of_unknown_events++;
        return true;
    }
    struct record record;
    if (record_decode(&attr->layout, bytes, head->size, &record) < 0)
        return false;
    /* FORK and EXIT have a time even where samples have none. */
    if (!(attr->layout.sample_type & PERF_SAMPLE_TIME))
        record.time = 0;
    if (record.type == PERF_RECORD_LOST_SAMPLES) {
        reader->lost_by_counters += record.misc & MISC_LOST_TO_FILTER ? 0 : record.lost;
    } else if (!record.time || record.time == UINT64_MAX) {
        /* What perf makes up about tasks that were already there has no time. */
        record.time = reader->delivered;
        deliver(reader, attr, &record);
    } else {
        reader->late_records += record.time < reader->forced && record.type != PERF_RECORD_SAMPLE;
        hold_back(reader, input,
                  (struct waiting_record){.time = record.time,
                                          .bytes = bytes,
                                          .size = head->size,
                                          .attr = (uint16_t)(attr - reader->header->attrs.items)});
    }
    return true;
}

void raw_reader_end_round(struct raw_reader *reader)
{
    deliver_waiting(reader, reader->latest_of_last_round, reader->waiting.count);
    reader->latest_of_last_round = reader->latest;
    const struct recording_sink *sink = reader->recording->sink;
    if (reader->event_count)
        sink->advance(sink->context, reader->delivered);
}

bool raw_reader_finish(struct raw_reader *reader)
{
    struct recording_file *recording = reader->recording;
    const struct recording_sink *sink = recording->sink;
    deliver_waiting(reader, UINT64_MAX, reader->waiting.count);
    deferred_flush(&reader->deferred, sink);
    begin(reader, reader->delivered);
    if (!reader->event_count)
        return false;
    if (reader->lost_by_counters > reader->lost)
        deliver_loss(reader, reader->delivered, reader->lost_by_counters - reader->lost, 0);
    sink->advance(sink->context, reader->delivered);
    sink->describe(sink->context, &reader->facts);
    if (reader->of_unknown_events)
        recording_file_warn(recording,
                            notice_make(NOTICE_UNKNOWN_EVENT_RECORDS, recording->short_name,
                                        reader->of_unknown_events));
    if (reader->deferred.incomplete)
        recording_file_warn(
            recording, notice_make(NOTICE_DEFERRED_CHAINS_MISSING, reader->deferred.incomplete));
    if (reader->late_records)
        recording_file_warn(recording, notice_make(NOTICE_UNSORTED_RECORDS, recording->short_name,
                                                   reader->late_records));
    return true;
}

void raw_reader_free(struct raw_reader *reader)
{
    if (!reader)
        return;
    vec_each (record, &reader->waiting)
        input_release(record->block);
    vec_free(&reader->waiting);
    deferred_flush(&reader->deferred, NULL);
    map_free(&reader->counts);
    batch_free(&reader->losses);
    free(reader);
}
