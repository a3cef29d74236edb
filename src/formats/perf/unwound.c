#include "unwound.h"

#include "notes.h"
#include "old_notices.h"
#include "region_objects.h"

#include <symtop/clock.h>
#include <symtop/text.h>

/* More than the writer keeps, or a history that is being saved. */
#define KEPT_ENDED_THREADS ((size_t)1 << 17)

struct serials {
    struct map numbers;
    uint32_t last;
};

struct ended_thread {
    uint32_t thread, process; /* the process only of a main thread */
};

struct recorded_name {
    char text[THREAD_NAME_SIZE];
};

struct unwound_reader {
    struct recording_file *recording;
    struct event_info events[MAX_EVENTS];
    size_t event_count;
    uint64_t origin;
    bool begun, announced, ended;
    uint64_t last_pause, last_event_pause[MAX_EVENTS];
    struct run_facts facts;
    struct batch batch;

    struct region_objects regions;
    /* The file's serials to dense ones, whatever it says. */
    struct serials threads, processes;
    VEC(struct ended_thread) ended_threads; /* oldest first */
    VEC(struct recorded_name) names;
    struct map name_of_tid; /* index plus one */
};

struct unwound_reader *unwound_reader_new(struct recording_file *recording)
{
    struct unwound_reader *reader = mem_zalloc(1, sizeof *reader);
    reader->recording = recording;
    return reader;
}

static uint32_t renumber(struct serials *serials, uint32_t serial)
{
    if (serial && !map_get(&serials->numbers, serial))
        map_put(&serials->numbers, serial, ++serials->last);
    return (uint32_t)map_get(&serials->numbers, serial);
}

static void forget_old_threads(struct unwound_reader *reader)
{
    struct ended_thread *ended = reader->ended_threads.items;
    for (size_t i = 0; i < KEPT_ENDED_THREADS; i++) {
        map_remove(&reader->threads.numbers, ended[i].thread);
        map_remove(&reader->processes.numbers, ended[i].process);
    }
    reader->ended_threads.count -= KEPT_ENDED_THREADS;
    memmove(ended, ended + KEPT_ENDED_THREADS, reader->ended_threads.count * sizeof *ended);
}

static void add_thread(struct unwound_reader *reader, struct thread_update update)
{
    if (reader->ended_threads.count == 2 * KEPT_ENDED_THREADS)
        forget_old_threads(reader);
    /* Merged threads have no tid, and go on taking samples. */
    if (update.ended != TIME_NEVER && update.tid >= 0)
        vec_push(
            &reader->ended_threads,
            (struct ended_thread){update.thread, update.tid == update.pid ? update.process : 0});
    update.thread = renumber(&reader->threads, update.thread);
    update.parent_process = renumber(&reader->processes, update.parent_process);
    update.process = renumber(&reader->processes, update.process);
    vec_push(&reader->batch.threads, update);
}

static void add_process(struct unwound_reader *reader, struct process_update update)
{
    if ((update.process = (uint32_t)map_get(&reader->processes.numbers, update.process)))
        vec_push(&reader->batch.processes, update);
}

static void add_notice(struct unwound_reader *reader, struct notice notice)
{
    if (!*notice.code)
        text_copy(notice.code, sizeof notice.code, old_notice_code(notice.cause));
    recording_file_warn(reader->recording, notice);
}

static void add_runtime(struct run_facts *facts, struct runtime_facts runtime)
{
    /* A later release may know more methods. */
    if (runtime.method > METHOD_EXACT)
        runtime.method = METHOD_APPROXIMATE;
    if (facts->runtime_count < MAX_RUNTIMES)
        facts->runtimes[facts->runtime_count++] = runtime;
}

static bool add_event_pause(struct unwound_reader *reader, const struct pause_note *note)
{
    const struct recording_sink *sink = reader->recording->sink;
    if (note->event >= reader->event_count)
        return false;
    uint64_t *last = &reader->last_event_pause[note->event];
    *last = MAX(*last, note->time);
    sink->set_event_paused(sink->context, note->event, note->paused, *last);
    return true;
}

union note_value {
    uint64_t number;
    struct event_info event;
    struct reader_counts counts;
    struct notice notice;
    struct thread_update update;
    struct process_update process;
    struct region_note region;
    struct name_note name;
    struct place_note place;
    struct pause_note pause;
    struct batch_loss loss;
    struct runtime_facts runtime;
};

static bool take_opening_note(struct unwound_reader *reader, enum note_kind kind,
                              const union note_value *value)
{
    if (kind == NOTE_EVENT && reader->event_count < MAX_EVENTS) {
        struct event_info *event = &reader->events[reader->event_count++];
        *event = value->event;
        event->has_fractions &= event->type == PERF_TYPE_RAW; /* as folded input's event is */
        return value->event.period ||
               !(value->event.wall || value->event.has_fractions || value->event.weight_is_time);
    }
    if (kind == NOTE_BEGIN && reader->event_count) {
        reader->origin = value->number;
        reader->begun = true;
    }
    return kind == NOTE_VERSION || reader->begun;
}

/* The facts follow the beginning in the file, but the sink needs them first. */
static void announce(struct unwound_reader *reader)
{
    const struct recording_sink *sink = reader->recording->sink;
    if (!reader->begun || reader->announced)
        return;
    reader->announced = true;
    sink->describe(sink->context, &reader->facts);
    sink->begin(sink->context, reader->origin, reader->events, reader->event_count);
}

static bool take_note_of_code(struct region_objects *regions, enum note_kind kind,
                              const union note_value *value)
{
    switch (kind) {
    case NOTE_REGION:
        region_objects_add(regions, &value->region);
        return true;
    case NOTE_NAME:
        return region_objects_name(regions, &value->name);
    case NOTE_FILE_NAME:
        return region_objects_name_in_file(regions, &value->name);
    case NOTE_PLACE:
        return region_objects_place(regions, &value->place);
    default:
        return region_objects_end(regions, value->number);
    }
}

static bool take_note(struct unwound_reader *reader, enum note_kind kind,
                      const union note_value *value)
{
    const struct recording_sink *sink = reader->recording->sink;
    struct run_facts *facts = &reader->facts;
    switch (kind) {
    case NOTE_READER:
        if (facts->reader_count < MAX_READERS)
            facts->readers[facts->reader_count++] = value->counts;
        return true;
    case NOTE_NOTICE:
        add_notice(reader, value->notice);
        return true;
    case NOTE_RUNTIME:
        add_runtime(facts, value->runtime);
        return true;
    case NOTE_EVENT_PAUSE:
        return add_event_pause(reader, &value->pause);
    case NOTE_THREAD:
        add_thread(reader, value->update);
        return true;
    case NOTE_PROCESS:
        add_process(reader, value->process);
        return true;
    case NOTE_REGION:
    case NOTE_NAME:
    case NOTE_FILE_NAME:
    case NOTE_PLACE:
    case NOTE_REGION_END:
        return !sink->store || take_note_of_code(&reader->regions, kind, value);
    case NOTE_PAUSE:
        reader->last_pause = MAX(reader->last_pause, value->pause.time);
        sink->set_paused(sink->context, value->pause.paused, reader->last_pause);
        return true;
    case NOTE_LOSS:
        vec_push(&reader->batch.losses, value->loss);
        return true;
    case NOTE_END:
        recording_file_send(reader->recording, &reader->batch);
        sink->advance(sink->context, value->number);
        reader->ended = true;
        return true;
    default:
        return false;
    }
}

static bool read_note(struct unwound_reader *reader, enum note_kind kind, struct cursor *fields)
{
    if (kind == NOTE_FACTS) {
        const struct recording_sink *sink = reader->recording->sink;
        note_read(fields, kind, &reader->facts);
        reader->facts.reader_count = reader->facts.runtime_count = 0;
        sink->describe(sink->context, &reader->facts);
        return true;
    }
    union note_value value;
    memset(&value, 0, sizeof value);
    note_read(fields, kind, &value);
    announce(reader);
    return reader->begun ? take_note(reader, kind, &value)
                         : take_opening_note(reader, kind, &value);
}

/* Appends the call chain's frames to the batch's. */
static bool read_frames(struct unwound_reader *reader, const struct sample_record *sample,
                        struct cursor *runs, size_t run_count)
{
    struct batch *batch = &reader->batch;
    struct cursor chain = cursor_over(sample->callchain, sample->callchain_length * 8);
    vec_reserve(&batch->frames, batch->frames.count + sample->callchain_length);
    for (size_t i = 0; i < run_count; i++) {
        struct frame_run run;
        cursor_copy(runs, &run, sizeof run);
        const struct region_object *region = region_objects_get(&reader->regions, run.region);
        if (runs->overrun || !region)
            return false;
        for (size_t left = run.length; left;) {
            uint64_t address = cursor_u64(&chain);
            if (chain.overrun)
                return false;
            if (address >= (uint64_t)PERF_CONTEXT_MAX)
                continue;
            batch->frames.items[batch->frames.count++] =
                (struct frame){region->object, address - region->bias};
            left--;
        }
    }
    return true;
}

static bool take_sample(struct unwound_reader *reader, const struct record *record)
{
    struct cursor in = cursor_over(record->sample.raw, record->sample.raw_size);
    struct sample_marks marks;
    cursor_copy(&in, &marks, sizeof marks);
    size_t first_frame = reader->batch.frames.count;
    if (in.overrun || !reader->begun ||
        (record->id - 1 >= reader->event_count && record->id - 1 != WAKEUP_EVENT) ||
        (reader->regions.store && !read_frames(reader, &record->sample, &in, marks.run_count))) {
        reader->batch.frames.count = first_frame;
        return false;
    }
    announce(reader);
    /* A later release may know more causes, states and reasons than this one. */
    unsigned state = marks.state % REASON_FACTOR, reason = marks.state / REASON_FACTOR;
    struct batch_sample sample = {
        .time = marks.time,
        .weight = record->sample.period,
        .count = marks.count,
        .thread = (uint32_t)map_get(&reader->threads.numbers, marks.thread),
        .cpu = record->cpu,
        .event = (uint8_t)(record->id - 1),
        .state = (uint8_t)(state < THREAD_STATE_COUNT ? state : STATE_BLOCKED),
        .reason = (uint8_t)(reason < WAIT_REASON_COUNT ? reason : WAIT_OTHER),
        .cut = marks.cut < STACK_CUT_COUNT || marks.cut == CUT_EVICTED ? marks.cut : CUT_IMPORTED,
        .first_frame = (uint32_t)first_frame,
        .depth = (uint32_t)(reader->batch.frames.count - first_frame),
    };
    uint32_t name = (uint32_t)map_get(&reader->name_of_tid, (uint32_t)record->tid);
    if (name)
        text_copy(sample.thread_name, sizeof sample.thread_name,
                  reader->names.items[name - 1].text);
    vec_push(&reader->batch.samples, sample);
    batch_use_frames(&reader->batch, first_frame);
    return true;
}

static bool take_kernel_record(struct unwound_reader *reader, const struct perf_header *header,
                               const uint8_t *bytes, size_t size)
{
    struct record record;
    if (!header->attrs.count ||
        record_decode(&header->attrs.items[0].layout, bytes, size, &record) < 0)
        return false;
    if (record.type != PERF_RECORD_COMM)
        return record.type == PERF_RECORD_SAMPLE && take_sample(reader, &record);
    size_t place = map_get(&reader->name_of_tid, (uint32_t)record.tid);
    if (!place) {
        vec_push(&reader->names, (struct recorded_name){""});
        map_put(&reader->name_of_tid, (uint32_t)record.tid, place = reader->names.count);
    }
    text_copy(reader->names.items[place - 1].text, THREAD_NAME_SIZE, record.comm);
    return true;
}

bool unwound_reader_take(struct unwound_reader *reader, const struct perf_header *header,
                         const uint8_t *bytes, const struct perf_event_header *head)
{
    enum note_kind kind;
    struct cursor fields;
    bool sound = true;
    reader->regions.store = reader->recording->sink->store;
    if (head->type == PERF_RECORD_SAMPLE || head->type == PERF_RECORD_COMM)
        sound = take_kernel_record(reader, header, bytes, head->size);
    else if (head->type == TOOL_FINISHED_ROUND)
        recording_file_send(reader->recording, &reader->batch);
    else if (note_open(bytes, head->size, &kind, &fields))
        sound = kind == NOTE_WAKEUP ? take_kernel_record(reader, header, fields.at, fields.left)
                                    : read_note(reader, kind, &fields);
    recording_file_send_if_full(reader->recording, &reader->batch);
    return sound;
}

bool unwound_reader_saw_end(const struct unwound_reader *reader)
{
    return reader->ended;
}

bool unwound_reader_finish(struct unwound_reader *reader)
{
    const struct recording_sink *sink = reader->recording->sink;
    announce(reader);
    recording_file_send(reader->recording, &reader->batch);
    sink->describe(sink->context, &reader->facts);
    return reader->begun;
}

void unwound_reader_free(struct unwound_reader *reader)
{
    if (!reader)
        return;
    batch_free(&reader->batch);
    region_objects_free(&reader->regions);
    vec_free(&reader->ended_threads);
    map_free(&reader->threads.numbers);
    map_free(&reader->processes.numbers);
    vec_free(&reader->names);
    map_free(&reader->name_of_tid);
    free(reader);
}
