#include "notes.h"

#include <symtop/batch.h>
#include <symtop/run.h>
#include <symtop/text.h>

enum field_type {
    FIELD_END,
    FIELD_NUMBER,
    FIELD_FLAG,
    FIELD_ARRAY,   /* text in a char array */
    FIELD_POINTER, /* text behind a pointer */
};

struct field {
    enum field_type type;
    size_t offset, size;
};

/* clang-format off */
#define MEMBER(type, member) (((struct type *)0)->member)
#define FIELD(type, member)                                                                        \
    {_Generic(MEMBER(type, member), bool: FIELD_FLAG, char *: FIELD_ARRAY,                         \
              const char *: FIELD_POINTER, default: FIELD_NUMBER),                                 \
     offsetof(struct type, member), sizeof MEMBER(type, member)}
#define FIELDS(...) (const struct field[]){__VA_ARGS__, {FIELD_END, 0, 0}}
#define ONE_NUMBER FIELDS({FIELD_NUMBER, 0, sizeof(uint64_t)})
/* clang-format on */

/* The order of each list is the file format: only append. */
static const struct field *const fields_of[NOTE_KIND_COUNT] = {
    [NOTE_VERSION] = ONE_NUMBER,
    [NOTE_EVENT] = FIELDS(FIELD(event_info, name), FIELD(event_info, type),
                          FIELD(event_info, config), FIELD(event_info, frequency),
                          FIELD(event_info, period), FIELD(event_info, weight_is_time),
                          FIELD(event_info, user_only), FIELD(event_info, kernel_only),
                          FIELD(event_info, wall), FIELD(event_info, has_fractions)),
    [NOTE_BEGIN] = ONE_NUMBER,
    [NOTE_FACTS] = FIELDS(
        FIELD(run_facts, target), FIELD(run_facts, ending), FIELD(run_facts, scope),
        FIELD(run_facts, has_stacks), FIELD(run_facts, stack_bytes), FIELD(run_facts, throttles),
        FIELD(run_facts, counted_ns), FIELD(run_facts, unsampled_ns),
        FIELD(run_facts, threads.live), FIELD(run_facts, threads.started),
        FIELD(run_facts, threads.exited), FIELD(run_facts, live_processes),
        FIELD(run_facts, counters.opened), FIELD(run_facts, counters.closed),
        FIELD(run_facts, host), FIELD(run_facts, command), FIELD(run_facts, realtime_offset)),
    [NOTE_READER] = FIELDS(FIELD(reader_counts, cpus), FIELD(reader_counts, samples),
                           FIELD(reader_counts, wakeups), FIELD(reader_counts, bytes)),
    [NOTE_NOTICE] = FIELDS(FIELD(notice, cause), FIELD(notice, remedy), FIELD(notice, code)),
    [NOTE_THREAD] =
        FIELDS(FIELD(thread_update, thread), FIELD(thread_update, process),
               FIELD(thread_update, parent_process), FIELD(thread_update, pid),
               FIELD(thread_update, tid), FIELD(thread_update, born), FIELD(thread_update, ended),
               FIELD(thread_update, born_in_run), FIELD(thread_update, name)),
    [NOTE_REGION] = FIELDS(
        FIELD(region_note, source), FIELD(region_note, object), FIELD(region_note, start),
        FIELD(region_note, size), FIELD(region_note, bias), FIELD(region_note, file_offset),
        FIELD(region_note, major), FIELD(region_note, minor), FIELD(region_note, inode),
        FIELD(region_note, inode_generation), FIELD(region_note, build_id),
        FIELD(region_note, path), FIELD(region_note, name), FIELD(region_note, is_module),
        FIELD(region_note, runtime), FIELD(region_note, file), FIELD(region_note, has_names)),
    [NOTE_NAME] = FIELDS(FIELD(name_note, region), FIELD(name_note, start), FIELD(name_note, size),
                         FIELD(name_note, name), FIELD(name_note, module)),
    [NOTE_PAUSE] = FIELDS(FIELD(pause_note, time), FIELD(pause_note, paused)),
    [NOTE_LOSS] =
        FIELDS(FIELD(batch_loss, time), FIELD(batch_loss, count), FIELD(batch_loss, cpu),
               FIELD(batch_loss, has_event), FIELD(batch_loss, event), FIELD(batch_loss, unwanted)),
    [NOTE_END] = ONE_NUMBER,
    [NOTE_EVENT_PAUSE] =
        FIELDS(FIELD(pause_note, time), FIELD(pause_note, paused), FIELD(pause_note, event)),
    [NOTE_RUNTIME] = FIELDS(FIELD(runtime_facts, name), FIELD(runtime_facts, version),
                            FIELD(runtime_facts, method), FIELD(runtime_facts, processes),
                            FIELD(runtime_facts, samples), FIELD(runtime_facts, resolved)),
    [NOTE_REGION_END] = ONE_NUMBER,
    [NOTE_FILE_NAME] = FIELDS(FIELD(name_note, region), FIELD(name_note, start),
                              FIELD(name_note, size), FIELD(name_note, name)),
    [NOTE_PROCESS] = FIELDS(FIELD(process_update, process), FIELD(process_update, is_inherited),
                            FIELD(process_update, resident_bytes), FIELD(process_update, cgroup),
                            FIELD(process_update, service), FIELD(process_update, user),
                            FIELD(process_update, title)),
    [NOTE_PLACE] =
        FIELDS(FIELD(place_note, region), FIELD(place_note, address), FIELD(place_note, line),
               FIELD(place_note, file), FIELD(place_note, function)),
};

static void write_field(byte_buffer *out, const struct field *field, const void *member)
{
    if (field->type == FIELD_ARRAY)
        put_text(out, member);
    else if (field->type == FIELD_POINTER)
        put_text(out, *(const char *const *)member);
    else if (field->type == FIELD_FLAG)
        put_u64(out, *(const bool *)member);
    else if (field->size == sizeof(uint32_t))
        put_u64(out, *(const uint32_t *)member);
    else
        put_u64(out, *(const uint64_t *)member);
}

static void read_field(struct cursor *in, const struct field *field, void *member)
{
    if (field->type == FIELD_ARRAY)
        text_copy(member, field->size, cursor_string(in));
    else if (field->type == FIELD_POINTER)
        *(const char **)member = cursor_string(in);
    else if (field->type == FIELD_FLAG)
        *(bool *)member = cursor_u64(in);
    else if (field->size == sizeof(uint32_t))
        *(uint32_t *)member = (uint32_t)cursor_u64(in);
    else
        *(uint64_t *)member = cursor_u64(in);
}

size_t note_start(byte_buffer *out, enum note_kind kind)
{
    size_t start = record_start(out, TOOL_EVENT_TYPE, 0);
    put_bytes(out, NOTE_MAGIC, NOTE_MAGIC_SIZE);
    put_bytes(out, &(uint16_t){(uint16_t)kind}, sizeof(uint16_t));
    return start;
}

void note_write(byte_buffer *out, enum note_kind kind, const void *value)
{
    size_t start = note_start(out, kind);
    for (const struct field *field = fields_of[kind]; field->type != FIELD_END; field++)
        write_field(out, field, (const char *)value + field->offset);
    record_finish(out, start);
}

bool note_open(const void *record, size_t size, enum note_kind *kind, struct cursor *fields)
{
    struct perf_event_header header;
    *fields = cursor_over(record, size);
    cursor_copy(fields, &header, sizeof header);
    const void *magic = cursor_take(fields, NOTE_MAGIC_SIZE);
    *kind = cursor_u16(fields);
    return header.type == TOOL_EVENT_TYPE && magic && !fields->overrun &&
           memcmp(magic, NOTE_MAGIC, NOTE_MAGIC_SIZE) == 0 && *kind < NOTE_KIND_COUNT;
}

void note_read(struct cursor *fields, enum note_kind kind, void *value)
{
    for (const struct field *field = fields_of[kind]; field->type != FIELD_END; field++)
        read_field(fields, field, (char *)value + field->offset);
}
