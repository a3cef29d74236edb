#include "header.h"

#include <symtop/clock.h>
#include <symtop/events.h>
#include <symtop/text.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MAX_ATTRS 256
#define OLD_EVENT_NAME_SIZE 64
#define MAX_IDS (UINT64_C(1) << 22)
#define MAX_SECTION_SIZE (UINT64_C(64) << 20)

#define IDENTITY_FIELDS                                                                            \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |     \
     PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)

bool perf_data_follows(struct input *input)
{
    const void *magic = input_peek(input, sizeof(uint64_t));
    return magic && memcmp(magic, &(uint64_t){PERF_MAGIC}, sizeof(uint64_t)) == 0;
}

static int refuse_damaged(const struct perf_header *header, struct error *error)
{
    return error_set(error, EBADMSG,
                     "%s is perf.data with a cut or damaged header; copy or record it again",
                     header->name);
}

static struct event_info event_of(const struct perf_event_attr *attr)
{
    bool is_clock = attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
                                                         attr->config == PERF_COUNT_SW_TASK_CLOCK);
    struct event_info event = {.type = attr->type,
                               .config = attr->config,
                               .frequency = attr->freq ? attr->sample_freq : 0,
                               .period = attr->freq ? 0 : attr->sample_period,
                               .weight_is_time = is_clock,
                               .user_only = attr->exclude_kernel,
                               .kernel_only = attr->exclude_user};
    if (is_clock && !event.period)
        event.period = MAX(NS_PER_S / MAX(event.frequency, 1), 1);
    /* The name for a file that is too old to have its own, or was cut before it. */
    if (!event_name_of(attr->type, attr->config, event.name))
        snprintf(event.name, sizeof event.name, "type %u, config %#" PRIx64, event.type,
                 event.config);
    return event;
}

static int add_attr(struct perf_header *header, const void *bytes, size_t size, struct cursor ids,
                    struct error *error)
{
    struct perf_event_attr attr = {0};
    memcpy(&attr, bytes, MIN(size, sizeof attr));
    bool is_dummy = attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_DUMMY;
    if (header->attrs.count == MAX_ATTRS || (!is_dummy && header->event_count == MAX_EVENTS))
        return error_set(error, E2BIG, "%s has more than %d events; record fewer at a time",
                         header->name, MAX_EVENTS);
    if (header->ids.count + ids.left / sizeof(uint64_t) > MAX_IDS)
        return error_set(error, E2BIG, "%s has more than %" PRIu64 " counters; record fewer",
                         header->name, MAX_IDS);
    struct recorded_attr recorded = {record_layout_of(&attr), -1, attr.inherit};
    if (!is_dummy) {
        recorded.event = (int)header->event_count;
        header->events[header->event_count++] = event_of(&attr);
        header->has_stacks |=
            !!(attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
        if (attr.sample_type & PERF_SAMPLE_STACK_USER)
            header->stack_bytes = MAX(header->stack_bytes, attr.sample_stack_user);
    }
    vec_push(&header->attrs, recorded);
    while (ids.left >= sizeof(uint64_t))
        map_put(&header->ids, cursor_u64(&ids), header->attrs.count);
    return 0;
}

const struct recorded_attr *perf_header_attr_by_id(const struct perf_header *header, uint64_t id)
{
    /* The records that perf makes up have no id. */
    uint64_t found = id && header->attrs.count > 1 ? map_get(&header->ids, id) : 1;
    return found && header->attrs.count ? &header->attrs.items[found - 1] : NULL;
}

const struct recorded_attr *perf_header_attr_of(const struct perf_header *header,
                                                const void *record, size_t size)
{
    struct record identity = {0};
    if (header->attrs.count > 1) {
        /* Events may differ in their layouts, but not in where the id is. */
        struct record_layout layout = header->attrs.items[0].layout;
        layout.sample_type &=
            layout.sample_type & PERF_SAMPLE_IDENTIFIER ? PERF_SAMPLE_IDENTIFIER : IDENTITY_FIELDS;
        record_decode(&layout, record, size, &identity);
    }
    return perf_header_attr_by_id(header, identity.id);
}

static void name_event(struct perf_header *header, const struct recorded_attr *attr,
                       const char *name)
{
    if (attr && attr->event >= 0 && *name)
        text_copy(header->events[attr->event].name, sizeof header->events->name, name);
}

/* Until 2013, perf named events by their config alone, which only a tracepoint's makes plain. */
static void name_tracepoints(struct perf_header *header, struct cursor in)
{
    while (in.left > sizeof(uint64_t)) {
        uint64_t config = cursor_u64(&in);
        char name[OLD_EVENT_NAME_SIZE + 1] = "";
        cursor_copy(&in, name, MIN(in.left, OLD_EVENT_NAME_SIZE));
        for (size_t i = 0; i < header->event_count && *name; i++)
            if (header->events[i].type == PERF_TYPE_TRACEPOINT &&
                header->events[i].config == config)
                text_copy(header->events[i].name, sizeof header->events->name, name);
    }
}

/* Older files pad a short id with zeros, and do not give its size. */
static uint8_t unpadded_size(const uint8_t *build_id)
{
    uint8_t size = BUILD_ID_MAX;
    while (size && memcmp(build_id + size - 4, "\0\0\0", 4) == 0)
        size -= 4;
    return size;
}

static void add_build_id(struct perf_header *header, uint16_t misc, struct cursor in)
{
    struct recorded_build_id id;
    cursor_u32(&in); /* the machine */
    cursor_copy(&in, id.bytes, sizeof id.bytes);
    uint8_t size = cursor_u8(&in);
    id.size = misc & MISC_HAS_BUILD_ID_SIZE ? MIN(size, BUILD_ID_MAX) : unpadded_size(id.bytes);
    cursor_take(&in, 3);
    const char *path = cursor_string(&in);

    uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL &&
        (!strcmp(path, KERNEL_PATH) || strstr(path, "vmlinux"))) {
        memcpy(header->kernel.build_id, id.bytes, sizeof id.bytes);
        header->kernel.build_id_size = id.size;
    } else if (mode == PERF_RECORD_MISC_USER) {
        uint32_t index = string_pool_add(&header->paths, path);
        if (index == header->build_ids.count)
            vec_push(&header->build_ids, id);
        else if (memcmp(&header->build_ids.items[index], &id, sizeof id) != 0)
            header->build_ids.items[index].size = 0;
    }
}

void perf_header_identify(struct perf_header *header, struct record *mapping)
{
    struct mmap_record *mmap = &mapping->mmap;
    if (mapping->pid < 0 && strncmp(mmap->path, KERNEL_PATH, strlen(KERNEL_PATH)) == 0) {
        text_copy(header->kernel.symbol, sizeof header->kernel.symbol,
                  mmap->path + strlen(KERNEL_PATH));
        header->kernel.address = mmap->file_offset;
        if (mmap->build_id_size) {
            memcpy(header->kernel.build_id, mmap->build_id, BUILD_ID_MAX);
            header->kernel.build_id_size = mmap->build_id_size;
        }
    } else if (!mmap->build_id_size && header->build_ids.count) {
        uint32_t index = string_pool_add(&header->paths, mmap->path);
        if (index == header->build_ids.count)
            vec_push(&header->build_ids, (struct recorded_build_id){0});
        memcpy(mmap->build_id, header->build_ids.items[index].bytes, BUILD_ID_MAX);
        mmap->build_id_size = header->build_ids.items[index].size;
    }
}

static const char *take_padded_text(struct cursor *in)
{
    uint32_t size = cursor_u32(in);
    const void *bytes = cursor_take(in, size);
    struct cursor text = cursor_over(bytes, bytes ? size : 0);
    return cursor_string(&text);
}

static void read_event_names(struct perf_header *header, struct cursor in)
{
    uint32_t count = cursor_u32(&in), attr_size = cursor_u32(&in);
    for (size_t i = 0; i < MIN(count, header->attrs.count); i++) {
        cursor_take(&in, attr_size);
        uint32_t id_count = cursor_u32(&in);
        name_event(header, &header->attrs.items[i], take_padded_text(&in));
        cursor_take_array(&in, id_count, sizeof(uint64_t));
    }
}

static void read_build_ids(struct perf_header *header, struct cursor in)
{
    while (in.left) {
        struct perf_event_header entry;
        cursor_copy(&in, &entry, sizeof entry);
        const void *body = cursor_take(&in, entry.size - sizeof entry);
        if (body)
            add_build_id(header, entry.misc, cursor_over(body, entry.size - sizeof entry));
    }
}

/* perf's own command line, or the program's where a "--" shows its start. */
static void read_command(struct perf_header *header, struct cursor in)
{
    bool is_programs = false;
    for (uint32_t left = cursor_u32(&in); left && !in.overrun; left--) {
        const char *word = take_padded_text(&in);
        if (!is_programs && (is_programs = strcmp(word, "--") == 0))
            *header->command = '\0';
        else
            text_append(header->command, sizeof header->command, " ", word);
    }
}

static void read_clock(struct perf_header *header, struct cursor in)
{
    uint32_t version = cursor_u32(&in);
    cursor_u32(&in); /* which clock */
    uint64_t realtime = cursor_u64(&in), time = cursor_u64(&in);
    if (version == CLOCK_DATA_VERSION && !in.overrun)
        header->realtime_offset = realtime - time;
}

static void read_feature(struct perf_header *header, uint64_t feature, struct cursor in)
{
    struct utsname here;
    if (feature == FEATURE_BUILD_ID)
        read_build_ids(header, in);
    else if (feature == FEATURE_EVENT_DESC)
        read_event_names(header, in);
    else if (feature == FEATURE_HOST)
        text_copy(header->host, sizeof header->host, take_padded_text(&in));
    else if (feature == FEATURE_COMMAND)
        read_command(header, in);
    else if (feature == FEATURE_CLOCK_DATA)
        read_clock(header, in);
    else if (feature == FEATURE_RELEASE && uname(&here) == 0)
        header->same_release = strcmp(take_padded_text(&in), here.release) == 0;
    else if (feature == FEATURE_ARCH && uname(&here) == 0)
        header->other_machine = strcmp(take_padded_text(&in), here.machine) != 0;
}

static int refuse_counts(const struct perf_header *header, struct error *error)
{
    return error_set(error, ENOTSUP,
                     "%s holds counts from `perf stat`, not samples; use `perf stat report`",
                     header->name);
}

int perf_header_apply(struct perf_header *header, const void *record, size_t size,
                      struct error *error)
{
    struct cursor in = cursor_over(record, size);
    struct perf_event_header head;
    cursor_copy(&in, &head, sizeof head);
    if (head.type == TOOL_ATTR && header->is_pipe) {
        struct cursor ahead = in;
        cursor_u32(&ahead);
        uint32_t attr_size = cursor_u32(&ahead);
        const void *attr = cursor_take(&in, attr_size);
        return attr && attr_size >= PERF_ATTR_SIZE_VER0
                   ? add_attr(header, attr, attr_size, in, error)
                   : refuse_damaged(header, error);
    }
    if (head.type == TOOL_BUILD_ID) {
        add_build_id(header, head.misc, in);
    } else if (head.type == TOOL_EVENT_TYPE) {
        name_tracepoints(header, in);
    } else if (head.type == TOOL_FEATURE) {
        uint64_t feature = cursor_u64(&in);
        read_feature(header, feature, in);
    } else if (head.type == TOOL_EVENT_UPDATE && cursor_u64(&in) == EVENT_UPDATE_NAME) {
        const struct recorded_attr *attr = perf_header_attr_by_id(header, cursor_u64(&in));
        name_event(header, attr, cursor_string(&in));
    }
    return head.type == TOOL_STAT_CONFIG ? refuse_counts(header, error) : 0;
}

static bool read_section(const struct recording_file *recording, struct perf_section section,
                         byte_buffer *bytes)
{
    uint64_t size = recording->size - recording->part_start;
    if (section.size > MAX_SECTION_SIZE || section.offset > size ||
        section.size > size - section.offset)
        return false;
    vec_reserve(bytes, section.size);
    bytes->count = section.size;
    return pread(recording->fd, bytes->items, section.size,
                 (off_t)(recording->part_start + section.offset)) == (ssize_t)section.size;
}

static int read_attrs(struct perf_header *header, const struct recording_file *recording,
                      const struct perf_file_header *file, struct error *error)
{
    byte_buffer attrs = {0}, ids = {0};
    struct perf_section id_section;
    bool fits = file->attr_size >= PERF_ATTR_SIZE_VER0 + sizeof id_section &&
                file->attr_size <= file->attrs.size && read_section(recording, file->attrs, &attrs);
    int result = fits ? 0 : refuse_damaged(header, error);
    struct cursor in = cursor_over(attrs.items, attrs.count);
    while (result == 0 && in.left >= file->attr_size) {
        size_t attr_size = file->attr_size - sizeof id_section;
        const void *attr = cursor_take(&in, attr_size);
        cursor_copy(&in, &id_section, sizeof id_section);
        result = attr && read_section(recording, id_section, &ids)
                     ? add_attr(header, attr, attr_size, cursor_over(ids.items, ids.count), error)
                     : refuse_damaged(header, error);
    }
    if (read_section(recording, file->event_types, &attrs))
        name_tracepoints(header, cursor_over(attrs.items, attrs.count));
    vec_free(&attrs);
    vec_free(&ids);
    return result;
}

static bool has_feature(const struct perf_file_header *file, unsigned feature)
{
    return file->features[feature / 64] >> (feature % 64) & 1;
}

static void read_features(struct perf_header *header, const struct recording_file *recording,
                          const struct perf_file_header *file)
{
    byte_buffer bytes = {0};
    struct perf_section entry = {header->data_end, sizeof entry}, section;
    for (unsigned feature = 0; feature < 8 * sizeof file->features; feature++) {
        if (!has_feature(file, feature))
            continue;
        bool present = read_section(recording, entry, &bytes);
        if (!present) {
            header->lacks_features = true;
            break;
        }
        memcpy(&section, bytes.items, sizeof section);
        entry.offset += sizeof entry;
        header->end = MAX(header->end, MAX(entry.offset, section.offset + section.size));
        header->lacks_features |= header->end > recording->size - recording->part_start;
        if ((feature <= FEATURE_EVENT_DESC || feature == FEATURE_CLOCK_DATA) &&
            read_section(recording, section, &bytes))
            read_feature(header, feature, cursor_over(bytes.items, bytes.count));
    }
    vec_free(&bytes);
}

int perf_header_read(struct perf_header *header, struct recording_file *recording,
                     struct error *error)
{
    struct input *input = &recording->input;
    struct perf_file_header file = {0};
    header->name = recording->name;
    header->data_end = header->end = UINT64_MAX;
    const uint8_t *start = input_peek(input, PIPE_HEADER_SIZE);
    if (start)
        memcpy(&file, start, PIPE_HEADER_SIZE);
    if (file.size == PIPE_HEADER_SIZE) {
        header->is_pipe = true;
        input_skip(input, PIPE_HEADER_SIZE);
        return 0;
    }
    if (file.size < sizeof file || !(start = input_peek(input, sizeof file)))
        return refuse_damaged(header, error);
    memcpy(&file, start, sizeof file);
    if (has_feature(&file, FEATURE_STAT))
        return refuse_counts(header, error);
    if (has_feature(&file, FEATURE_DIR_FORMAT))
        return error_set(error, ENOTSUP,
                         "%s is one part of a `perf record --threads`; use " JOIN_COMMAND,
                         header->name);
    int result = read_attrs(header, recording, &file, error);
    if (result < 0)
        return result;
    if (file.data.offset < sizeof file || file.data.offset > recording->size)
        return refuse_damaged(header, error);
    /* perf gives the size only when it ends in good order. */
    if (file.data.size && file.data.size < UINT64_MAX - file.data.offset) {
        header->data_end = header->end = file.data.offset + file.data.size;
        read_features(header, recording, &file);
    }
    input_skip(input, file.data.offset);
    return 0;
}

void perf_header_free(struct perf_header *header)
{
    vec_free(&header->attrs);
    map_free(&header->ids);
    string_pool_free(&header->paths);
    vec_free(&header->build_ids);
}
