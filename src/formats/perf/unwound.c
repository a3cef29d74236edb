#include "unwound.h"

#include "notes.h"
#include "old_notices.h"

#include <symtop/text.h>

struct known_region {
    struct object *object;
    uint64_t bias;
    bool takes_names;
};

struct unwound_reader {
    struct recording_file *recording;
    struct event_info events[MAX_EVENTS];
    size_t event_count;
    bool begun, ended;
    uint64_t last_pause, last_event_pause[MAX_EVENTS];
    struct run_facts facts;
    struct batch batch;

    VEC(struct known_region) regions;
    struct map named_objects; /* by their number in the file */
    bool knows_kernel;
    /* The file's serials to dense ones, whatever it says. */
    struct map threads, processes;
    struct string_pool thread_names;
    struct map name_of_tid; /* id plus one */
};

struct unwound_reader *unwound_reader_new(struct recording_file *recording)
{
    struct unwound_reader *reader = mem_zalloc(1, sizeof *reader);
    reader->recording = recording;
    return reader;
}

static uint32_t renumber(struct map *serials, uint32_t serial)
{
    if (serial && !map_get(serials, serial))
        map_put(serials, serial, serials->count + 1);
    return (uint32_t)map_get(serials, serial);
}

static void add_thread(struct unwound_reader *reader, struct thread_update update)
{
    update.thread = renumber(&reader->threads, update.thread);
    update.parent_process = renumber(&reader->processes, update.parent_process);
    update.process = renumber(&reader->processes, update.process);
    vec_push(&reader->batch.threads, update);
}

static size_t parse_build_id(const char *hex, uint8_t build_id[BUILD_ID_MAX])
{
    size_t size = MIN(strlen(hex) / 2, BUILD_ID_MAX);
    for (size_t i = 0; i < size; i++)
        build_id[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    return size;
}

static struct object *open_file(struct object_store *store, const struct region_note *note,
                                uint64_t *bias)
{
    uint8_t build_id[BUILD_ID_MAX];
    struct object_source source = {.start = note->start,
                                   .end = note->start + note->size,
                                   .file_offset = note->file_offset,
                                   .path = note->path,
                                   .major = (uint32_t)note->major,
                                   .minor = (uint32_t)note->minor,
                                   .inode = note->inode,
                                   .inode_generation = note->inode_generation,
                                   .build_id = build_id,
                                   .build_id_size = parse_build_id(note->build_id, build_id)};
    return object_store_open(store, &source, bias);
}

static struct object *open_kernel(struct unwound_reader *reader, const struct region_note *note)
{
    struct object_store *store = reader->recording->sink->store;
    if (!reader->knows_kernel) {
        struct kernel_identity kernel = {.address = note->start, .names_follow = true};
        text_copy(kernel.symbol, sizeof kernel.symbol, note->name);
        kernel.build_id_size = parse_build_id(note->build_id, kernel.build_id);
        object_store_set_kernel(store, &kernel);
        reader->knows_kernel = true;
    }
    return object_store_kernel(store);
}

static struct object *open_named(struct unwound_reader *reader, const struct region_note *note)
{
    struct object *object = map_get_pointer(&reader->named_objects, note->object);
    if (!object) {
        enum object_kind kind = note->source == REGION_JIT ? OBJECT_JIT : OBJECT_ELF;
        object = object_store_new_named(reader->recording->sink->store, kind, note->name);
        map_put_pointer(&reader->named_objects, note->object, object);
    }
    return object;
}

static void add_region(struct unwound_reader *reader, const struct region_note *note)
{
    struct object_store *store = reader->recording->sink->store;
    struct known_region region = {.bias = note->bias};
    if (note->source == REGION_FILE) {
        region.object = open_file(store, note, &region.bias);
    } else if (note->source < REGION_UNKNOWN) {
        region.takes_names = true;
        region.object =
            note->source == REGION_KERNEL ? open_kernel(reader, note) : open_named(reader, note);
    } else {
        region.object = object_store_unknown(store);
    }
    vec_push(&reader->regions, region);
}

static bool add_name(struct unwound_reader *reader, const struct name_note *note)
{
    if (note->region >= reader->regions.count || !reader->regions.items[note->region].takes_names)
        return false;
    object_add_module_symbol(reader->regions.items[note->region].object, note->start, note->size,
                             note->name, note->module);
    return true;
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
    struct region_note region;
    struct name_note name;
    struct pause_note pause;
    struct batch_loss loss;
    struct runtime_facts runtime;
};

static bool take_opening_note(struct unwound_reader *reader, enum note_kind kind,
                              const union note_value *value)
{
    const struct recording_sink *sink = reader->recording->sink;
    if (kind == NOTE_EVENT && reader->event_count < MAX_EVENTS) {
        reader->events[reader->event_count++] = value->event;
        return value->event.period || !(value->event.wall || value->event.weight_is_time);
    }
    if (kind == NOTE_BEGIN && reader->event_count) {
        sink->begin(sink->context, value->number, reader->events, reader->event_count);
        reader->begun = true;
    }
    return kind == NOTE_VERSION || reader->begun;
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
    case NOTE_REGION:
        add_region(reader, &value->region);
        return true;
    case NOTE_NAME:
        return add_name(reader, &value->name);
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
        if (runs->overrun || run.region >= reader->regions.count)
            return false;
        const struct known_region *region = &reader->regions.items[run.region];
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
    if (in.overrun || !reader->begun || record->id - 1 >= reader->event_count ||
        !read_frames(reader, &record->sample, &in, marks.run_count))
        return false;
    /* A later release may know more causes and states than this one. */
    struct batch_sample sample = {
        .time = marks.time,
        .weight = record->sample.period,
        .count = marks.count,
        .thread = (uint32_t)map_get(&reader->threads, marks.thread),
        .cpu = record->cpu,
        .event = (uint8_t)(record->id - 1),
        .state = marks.state < THREAD_STATE_COUNT ? marks.state : STATE_BLOCKED,
        .cut = marks.cut < STACK_CUT_COUNT || marks.cut == CUT_EVICTED ? marks.cut : CUT_IMPORTED,
        .first_frame = (uint32_t)first_frame,
        .depth = (uint32_t)(reader->batch.frames.count - first_frame),
    };
    uint32_t name = (uint32_t)map_get(&reader->name_of_tid, (uint32_t)record->tid);
    if (name)
        text_copy(sample.thread_name, sizeof sample.thread_name,
                  string_pool_text(&reader->thread_names, name - 1));
    vec_push(&reader->batch.samples, sample);
    return true;
}

static bool take_kernel_record(struct unwound_reader *reader, const struct perf_header *header,
                               const uint8_t *bytes, size_t size)
{
    struct record record;
    if (!header->attrs.count ||
        record_decode(&header->attrs.items[0].layout, bytes, size, &record) < 0)
        return false;
    if (record.type == PERF_RECORD_SAMPLE)
        return take_sample(reader, &record);
    map_put(&reader->name_of_tid, (uint32_t)record.tid,
            string_pool_add(&reader->thread_names, record.comm) + UINT64_C(1));
    return true;
}

bool unwound_reader_take(struct unwound_reader *reader, const struct perf_header *header,
                         const uint8_t *bytes, const struct perf_event_header *head)
{
    enum note_kind kind;
    struct cursor fields;
    bool sound = true;
    if (head->type == PERF_RECORD_SAMPLE || head->type == PERF_RECORD_COMM)
        sound = take_kernel_record(reader, header, bytes, head->size);
    else if (head->type == TOOL_FINISHED_ROUND)
        recording_file_send(reader->recording, &reader->batch);
    else if (note_open(bytes, head->size, &kind, &fields))
        sound = read_note(reader, kind, &fields);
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
    recording_file_send(reader->recording, &reader->batch);
    sink->describe(sink->context, &reader->facts);
    return reader->begun;
}

void unwound_reader_free(struct unwound_reader *reader)
{
    if (!reader)
        return;
    batch_free(&reader->batch);
    vec_free(&reader->regions);
    map_free(&reader->named_objects);
    map_free(&reader->threads);
    map_free(&reader->processes);
    string_pool_free(&reader->thread_names);
    map_free(&reader->name_of_tid);
    free(reader);
}
