#include "perf/layout.h"
#include "recording_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ABANDON_CHECK_MS 100
#define BATCH_ENTRIES 8192

/* Files that people mistake for recordings, and recordings that symtop cannot read. */
static const struct {
    const char *magic, *verdict;
} foreign_files[] = {
    {"2ELIFREP", "was recorded on a machine of the other byte order; open it on such a machine"},
    {"PERFFILE", "is in a format that perf gave up in 2012; record again"},
    {"\x1f\x8b", "is compressed with gzip; unless it is pprof, which symtop only writes, use "
                 "`zcat FILE | symtop report -i -`"},
    {"\x28\xb5\x2f\xfd", "is compressed with zstd; use `zstdcat FILE | symtop report -i -`"},
    {"\xff\xfe", "is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`"},
    {"\xfe\xff", "is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`"},
    {"\177ELF", "is a program, not a recording; make one with `symtop record -- PROGRAM`"},
};

static size_t read_file(void *source, void *into, size_t size)
{
    struct recording *recording = source;
    while (!recording->abandoned && !recording->read_error) {
        struct pollfd readable = {.fd = recording->fd, .events = POLLIN};
        if (!recording->seekable && poll(&readable, 1, ABANDON_CHECK_MS) == 0)
            continue;
        ssize_t got = read(recording->fd, into, size);
        if (got >= 0) {
            recording->bytes_read += (size_t)got;
            return (size_t)got;
        }
        if (errno != EINTR && errno != EAGAIN)
            recording->read_error = errno;
    }
    return 0;
}

static int check_reads(const struct recording *recording, struct error *error)
{
    if (!recording->read_error)
        return 0;
    return error_set(error, recording->read_error, "cannot read %s: %s", recording->name,
                     strerror(recording->read_error));
}

static int open_file(struct recording *recording, const char *path, struct error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    recording->name = mem_strdup(is_stdin ? "the standard input" : path);
    recording->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                             : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (recording->fd < 0 || fstat(recording->fd, &status) < 0)
        return error_set(error, errno, "cannot open %s: %m; %s", recording->name,
                         errno == EACCES ? "a recording is private to the user who made it"
                                         : "name a recording with -i, or run `symtop record`");
    if (S_ISDIR(status.st_mode))
        return error_set(error, EISDIR,
                         "%s is a folder; if `perf record --threads` made it, use " JOIN_COMMAND,
                         recording->name);
    if (isatty(recording->fd))
        return error_set(error, EINVAL, "%s is a terminal; name a recording with -i",
                         recording->name);
    if (S_ISREG(status.st_mode) && lseek(recording->fd, 0, SEEK_CUR) == 0) {
        recording->seekable = true;
        recording->size = (uint64_t)status.st_size;
    }
    return 0;
}

/* The seekable layout has its build ids at the end, so one that comes down a pipe is copied. */
static int spool(struct recording *recording, struct error *error)
{
    struct input *input = &recording->input;
    FILE *copy = tmpfile();
    for (const uint8_t *bytes; copy && !ferror(copy) && (bytes = input_peek(input, 1));)
        input_skip(input, fwrite(bytes, 1, input_buffered(input), copy));
    int result = 0;
    if (!copy || ferror(copy) || fflush(copy) != 0 || lseek(fileno(copy), 0, SEEK_SET) < 0 ||
        dup3(fileno(copy), recording->fd, O_CLOEXEC) < 0)
        result = error_set(error, errno, "cannot copy %s to /tmp: %m; name the file with -i",
                           recording->name);
    if (copy)
        fclose(copy);
    recording->seekable = true;
    recording->size = input->offset;
    recording->bytes_read = input->offset = 0;
    return result;
}

static int open_perf_data(struct recording *recording, struct error *error)
{
    const uint64_t pipe_header[] = {PERF_MAGIC, PIPE_HEADER_SIZE};
    const uint8_t *start = input_peek(&recording->input, PIPE_HEADER_SIZE);
    if (!recording->seekable && start && memcmp(start, pipe_header, PIPE_HEADER_SIZE) != 0 &&
        spool(recording, error) < 0)
        return -EIO;
    recording->perf = perf_reader_open(recording, error);
    return recording->perf ? 0 : -EBADMSG;
}

static int recognize(struct recording *recording, struct error *error)
{
    struct input *input = &recording->input;
    const void *magic = input_peek(input, sizeof(uint64_t));
    if (magic && memcmp(magic, &(uint64_t){PERF_MAGIC}, sizeof(uint64_t)) == 0)
        return open_perf_data(recording, error);

    bool all = !input_peek(input, INPUT_BLOCK_SIZE);
    size_t size = input_buffered(input);
    const char *start = (const char *)input_peek(input, size);
    if (!size)
        return error_set(error, ENODATA, "%s is empty; make a recording with `symtop record`",
                         recording->name);
    for (size_t i = 0; i < COUNT_OF(foreign_files); i++) {
        size_t length = strlen(foreign_files[i].magic);
        if (size >= length && memcmp(start, foreign_files[i].magic, length) == 0)
            return error_set(error, ENOTSUP, "%s %s", recording->name, foreign_files[i].verdict);
    }
    if (folded_recognize(start, size, all))
        return 0;
    return error_set(error, EBADMSG,
                     "%s is not a recording; symtop reads perf.data, and folded stacks with lines "
                     "such as `thread;main;work 12`",
                     recording->name);
}

struct recording *recording_open(const char *path, struct error *error)
{
    struct recording *recording = mem_zalloc(1, sizeof *recording);
    recording->input = (struct input){.read = read_file, .source = recording};
    int result = open_file(recording, path, error);
    if (result == 0)
        result = recognize(recording, error);
    if (check_reads(recording, error) == 0 && result == 0)
        return recording;
    recording_close(recording);
    return NULL;
}

int recording_load(struct recording *recording, const struct recording_sink *sink,
                   struct error *error)
{
    recording->sink = sink;
    int result =
        recording->perf ? perf_reader_load(recording->perf, error) : folded_load(recording, error);
    if (recording->abandoned)
        return 0;
    return recording->read_error ? check_reads(recording, error) : result;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    perf_reader_free(recording->perf);
    input_free(&recording->input);
    if (recording->fd >= 0)
        close(recording->fd);
    free(recording->name);
    free(recording);
}

double recording_progress(struct recording *recording)
{
    return recording->size ? MIN(1, (double)recording->bytes_read / (double)recording->size) : -1;
}

void recording_abandon(struct recording *recording)
{
    recording->abandoned = true;
}

void recording_warn(struct recording *recording, const char *remedy, const char *cause_format, ...)
{
    if (recording->abandoned)
        return;
    /* A notice is short, so it names the file without its folder. */
    char cause[sizeof(struct notice)];
    int length = snprintf(cause, sizeof cause, "%.48s ", basename(recording->name));
    va_list arguments;
    va_start(arguments, cause_format);
    vsnprintf(cause + length, sizeof cause - (size_t)length, cause_format, arguments);
    va_end(arguments);
    recording->sink->warn(recording->sink->context, cause, remedy);
}

void recording_send(struct recording *recording, struct batch *batch)
{
    if (!batch_is_empty(batch))
        recording->sink->add(recording->sink->context, batch);
    batch_clear(batch);
}

void recording_send_if_full(struct recording *recording, struct batch *batch)
{
    size_t entries =
        batch->frames.count + batch->samples.count + batch->threads.count + batch->losses.count;
    if (entries >= BATCH_ENTRIES)
        recording_send(recording, batch);
}
