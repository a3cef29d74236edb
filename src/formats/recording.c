#include <symtop/recording.h>

#include "folded/line.h"
#include "folded/reader.h"
#include "io/utf16.h"
#include "perf/header.h"
#include "perf/reader.h"

#include <errno.h>
#include <string.h>

struct recording {
    struct recording_file file;
    struct perf_reader *perf; /* NULL for folded stacks */
    struct utf16_input utf16;
    struct input *text;
    bool was_loaded;
};

/* Files that people mistake for recordings, and recordings that symtop cannot read. */
static const struct {
    const char *magic, *verdict;
} foreign_files[] = {
    {"2ELIFREP", "was recorded on a machine of the other byte order; open it on such a machine"},
    {"PERFFILE", "is in a format that perf gave up in 2012; record again"},
    {"\x1f\x8b", "is compressed with gzip; unless it is pprof, which symtop only writes, use "
                 "`zcat FILE | symtop report -i -`"},
    {"\x28\xb5\x2f\xfd", "is compressed with zstd; use `zstdcat FILE | symtop report -i -`"},
    {"\177ELF", "is a program, not a recording; make one with `symtop record -- PROGRAM`"},
};

static int open_perf_data(struct recording *recording, struct error *error)
{
    struct recording_file *file = &recording->file;
    const uint64_t pipe_header[] = {PERF_MAGIC, PIPE_HEADER_SIZE};
    const uint8_t *start = input_peek(&file->input, PIPE_HEADER_SIZE);
    /* The seekable layout has its build ids at the end, so one that comes down a pipe is copied. */
    if (!file->seekable && start && memcmp(start, pipe_header, PIPE_HEADER_SIZE) != 0 &&
        recording_file_spool(file, error) < 0)
        return -EIO;
    recording->perf = perf_reader_open(file, error);
    return recording->perf ? 0 : -EBADMSG;
}

static int recognize(struct recording *recording, struct error *error)
{
    struct input *input = &recording->file.input;
    if (perf_data_follows(input))
        return open_perf_data(recording, error);

    if (utf16_recognize(input)) {
        if (!utf16_open(&recording->utf16, input))
            return error_set(error, errno, "cannot read %s as UTF-16: %m; save it as UTF-8",
                             recording->file.name);
        input = &recording->utf16.text;
    }
    recording->text = input;
    bool all = !input_peek(input, INPUT_MAX_PEEK);
    size_t size = input_buffered(input);
    const char *start = (const char *)input_peek(input, size);
    if (!size)
        return error_set(error, ENODATA, "%s is empty; make a recording with `symtop record`",
                         recording->file.name);
    for (size_t i = 0; i < COUNT_OF(foreign_files); i++) {
        size_t length = strlen(foreign_files[i].magic);
        if (size >= length && memcmp(start, foreign_files[i].magic, length) == 0)
            return error_set(error, ENOTSUP, "%s %s", recording->file.name,
                             foreign_files[i].verdict);
    }
    if (folded_recognize(start, size, all))
        return 0;
    return error_set(error, EBADMSG,
                     "%s is not a recording; symtop reads perf.data, and folded stacks with lines "
                     "such as `thread;main;work 12`",
                     recording->file.name);
}

struct recording *recording_open(const char *path, bool rereadable, struct error *error)
{
    struct recording *recording = mem_zalloc(1, sizeof *recording);
    int result = recording_file_open(&recording->file, path, error);
    if (result == 0 && rereadable && !recording->file.seekable)
        result = recording_file_spool(&recording->file, error);
    if (result == 0)
        result = recognize(recording, error);
    if (recording_file_check(&recording->file, error) == 0 && result == 0)
        return recording;
    recording_close(recording);
    return NULL;
}

static int load_perf_data(struct recording *recording, struct error *error)
{
    struct recording_file *file = &recording->file;
    int result = perf_reader_load(recording->perf, error);
    while (result == 0 && perf_data_follows(&file->input)) {
        file->sink->next_part(file->sink->context);
        perf_reader_free(recording->perf);
        recording->perf = NULL;
        file->part_start += file->input.offset;
        file->input.offset = 0;
        if ((result = open_perf_data(recording, error)) == 0)
            result = perf_reader_load(recording->perf, error);
    }
    return result;
}

int recording_load(struct recording *recording, const struct recording_sink *sink,
                   struct error *error)
{
    recording->file.sink = sink;
    recording->was_loaded = true;
    int result = recording->perf ? load_perf_data(recording, error)
                                 : folded_load(&recording->file, recording->text, error);
    if (recording->file.abandoned)
        return 0;
    return recording->file.read_error ? recording_file_check(&recording->file, error) : result;
}

int recording_rewind(struct recording *recording, struct error *error)
{
    if (!recording->was_loaded)
        return 0;
    perf_reader_free(recording->perf);
    utf16_close(&recording->utf16);
    recording->perf = NULL;
    recording->utf16 = (struct utf16_input){0};
    recording_file_rewind(&recording->file);
    return recognize(recording, error);
}

bool recording_is_perf_data(const struct recording *recording)
{
    return recording->perf;
}

uint64_t recording_size(const struct recording *recording)
{
    return recording->file.size;
}

bool recording_has_sequel(const struct recording *recording)
{
    return recording->perf && perf_reader_size(recording->perf) < recording->file.size;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    perf_reader_free(recording->perf);
    utf16_close(&recording->utf16);
    recording_file_close(&recording->file);
    free(recording);
}

double recording_progress(const struct recording *recording)
{
    return recording->file.size
               ? MIN(1, (double)recording->file.bytes_read / (double)recording->file.size)
               : -1;
}

void recording_abandon(struct recording *recording)
{
    recording->file.abandoned = true;
}
