#include "reader.h"

#include "notes.h"
#include "raw.h"
#include "unwound.h"

#include <errno.h>
#include <inttypes.h>
#include <zstd.h>

#define DAMAGED 1 /* not an error: what came before stands */

struct perf_reader {
    struct recording_file *recording;
    struct perf_header header;
    struct unwound_reader *unwound; /* one of these two, once the kind of file is known */
    struct raw_reader *raw;

    /* All compressed records form one stream, in which a record may span two of them. */
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer compressed;
    bool undecodable;
    struct input unpacked;
};

/* The next record, if all of it is there; else NULL, and a size of 0 if it is damaged. */
static const uint8_t *peek_record(struct input *input, struct perf_event_header *head)
{
    *head = (struct perf_event_header){.size = sizeof *head};
    const uint8_t *bytes = input_peek(input, sizeof *head);
    if (!bytes)
        return NULL;
    memcpy(head, bytes, sizeof *head);
    if (head->size >= sizeof *head && head->type)
        return input_peek(input, head->size);
    head->size = 0;
    return NULL;
}

static int check_version(struct perf_reader *reader, struct cursor fields, struct error *error)
{
    uint64_t version;
    note_read(&fields, NOTE_VERSION, &version);
    if (version > RECORDING_VERSION)
        return error_set(error, ENOTSUP,
                         "%s is a recording of version %" PRIu64 ", and this symtop reads up to "
                         "version %d; use a later symtop, or perf",
                         reader->recording->name, version, RECORDING_VERSION);
    reader->unwound = unwound_reader_new(reader->recording);
    return 0;
}

static int refuse_empty(const struct perf_reader *reader, struct error *error)
{
    return error_set(error, ENODATA, "%s %s; record again", reader->recording->name,
                     reader->header.event_count ? "is cut or damaged before its first sample"
                                                : "holds no event that can be sampled");
}

/* Reads a pipe's attributes, and sees whose file it is. */
static int read_opening(struct perf_reader *reader, struct error *error)
{
    struct input *input = &reader->recording->input;
    struct perf_event_header head;
    const uint8_t *bytes;
    while ((bytes = peek_record(input, &head)) && head.type == TOOL_ATTR &&
           reader->header.is_pipe) {
        int result = perf_header_apply(&reader->header, bytes, head.size, error);
        if (result < 0)
            return result;
        input_skip(input, head.size);
    }
    if (!bytes)
        return refuse_empty(reader, error);
    enum note_kind kind;
    struct cursor fields;
    if (note_open(bytes, head.size, &kind, &fields) && kind == NOTE_VERSION)
        return check_version(reader, fields, error);
    reader->raw = raw_reader_new(reader->recording, &reader->header);
    return 0;
}

static size_t decompress(void *source, void *into, size_t size)
{
    struct perf_reader *reader = source;
    ZSTD_outBuffer out = {into, size, 0};
    while (!reader->undecodable && !reader->recording->abandoned) {
        size_t before = reader->compressed.pos;
        size_t result = ZSTD_decompressStream(reader->decompressor, &out, &reader->compressed);
        reader->undecodable = ZSTD_isError(result);
        if (out.pos || reader->compressed.pos == before)
            break;
    }
    return out.pos;
}

struct perf_reader *perf_reader_open(struct recording_file *recording, struct error *error)
{
    struct perf_reader *reader = mem_zalloc(1, sizeof *reader);
    reader->recording = recording;
    reader->unpacked = (struct input){.read = decompress, .source = reader};
    if (perf_header_read(&reader->header, recording, error) == 0 &&
        read_opening(reader, error) == 0)
        return reader;
    perf_reader_free(reader);
    return NULL;
}

static int take_record(struct perf_reader *reader, struct input *input, const uint8_t *bytes,
                       const struct perf_event_header *head, struct error *error)
{
    if (reader->unwound)
        return unwound_reader_take(reader->unwound, &reader->header, bytes, head) ? 0 : DAMAGED;
    if (head->type == TOOL_FINISHED_ROUND)
        raw_reader_end_round(reader->raw);
    if (head->type < TOOL_ATTR)
        return raw_reader_take(reader->raw, input, bytes, head) ? 0 : DAMAGED;
    return perf_header_apply(&reader->header, bytes, head->size, error);
}

static int take_compressed(struct perf_reader *reader, const uint8_t *bytes,
                           const struct perf_event_header *outer, struct error *error)
{
    struct cursor in = cursor_over(bytes + sizeof *outer, outer->size - sizeof *outer);
    uint64_t size = outer->type == TOOL_COMPRESSED_PADDED ? cursor_u64(&in) : in.left;
    if (size > in.left)
        return DAMAGED;
    if (!reader->decompressor)
        reader->decompressor = mem_checked(ZSTD_createDCtx());
    reader->compressed = (ZSTD_inBuffer){in.at, size, 0};

    struct perf_event_header head;
    while ((bytes = peek_record(&reader->unpacked, &head))) {
        int result = take_record(reader, &reader->unpacked, bytes, &head, error);
        if (result != 0)
            return result;
        input_skip(&reader->unpacked, head.size);
    }
    return !head.size || reader->undecodable ? DAMAGED : 0;
}

/* Two kinds of record are followed by bytes that their size does not count. */
static uint64_t payload_size(const uint8_t *bytes, const struct perf_event_header *head)
{
    struct cursor in = cursor_over(bytes + sizeof *head, head->size - sizeof *head);
    if (head->type == TOOL_TRACING_DATA)
        return cursor_u32(&in);
    return head->type == TOOL_AUXTRACE ? cursor_u64(&in) : 0;
}

static int read_records(struct perf_reader *reader, struct error *error)
{
    struct input *input = &reader->recording->input;
    while (input->offset < reader->header.data_end && !perf_data_follows(input)) {
        struct perf_event_header head;
        const uint8_t *bytes = peek_record(input, &head);
        if (!bytes)
            return head.size ? 0 : DAMAGED;
        bool compressed = head.type == TOOL_COMPRESSED || head.type == TOOL_COMPRESSED_PADDED;
        int result = compressed ? take_compressed(reader, bytes, &head, error)
                                : take_record(reader, input, bytes, &head, error);
        if (result != 0)
            return result;
        uint64_t payload = payload_size(bytes, &head);
        input_skip(input, head.size);
        input_skip(input, payload);
    }
    return 0;
}

static bool is_cut_short(const struct perf_reader *reader)
{
    const struct perf_header *header = &reader->header;
    struct input *input = &reader->recording->input;
    if (reader->unwound && !unwound_reader_saw_end(reader->unwound))
        return true;
    if (input_buffered(&reader->unpacked))
        return true;
    if (header->is_pipe)
        return input_buffered(input) && !perf_data_follows(input);
    return input->offset < header->data_end || header->lacks_features;
}

static void skip_to_end(struct perf_reader *reader)
{
    struct recording_file *recording = reader->recording;
    struct input *input = &recording->input;
    input_skip(input, reader->header.end - MIN(input->offset, reader->header.end));
    if (input_peek(input, 1) && !perf_data_follows(input))
        recording_file_warn(recording, notice_make(NOTICE_TRAILING_BYTES, recording->short_name,
                                                   recording->part_start + input->offset));
}

int perf_reader_load(struct perf_reader *reader, struct error *error)
{
    struct recording_file *recording = reader->recording;
    int result = read_records(reader, error);
    if (result < 0)
        return result;
    bool begun =
        reader->unwound ? unwound_reader_finish(reader->unwound) : raw_reader_finish(reader->raw);
    struct input *input = &recording->input;
    uint64_t offset = recording->part_start + input->offset;
    if (!begun)
        return refuse_empty(reader, error);
    if (result == DAMAGED)
        recording_file_warn(recording,
                            notice_make(NOTICE_RECORDING_DAMAGED, recording->short_name, offset));
    else if (is_cut_short(reader))
        recording_file_warn(recording,
                            notice_make(NOTICE_RECORDING_CUT_SHORT, recording->short_name, offset));
    else if (reader->header.end != UINT64_MAX)
        skip_to_end(reader);
    return 0;
}

uint64_t perf_reader_size(const struct perf_reader *reader)
{
    return reader->header.end;
}

void perf_reader_free(struct perf_reader *reader)
{
    if (!reader)
        return;
    unwound_reader_free(reader->unwound);
    raw_reader_free(reader->raw);
    input_free(&reader->unpacked);
    ZSTD_freeDCtx(reader->decompressor);
    perf_header_free(&reader->header);
    free(reader);
}
