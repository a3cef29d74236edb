#include "recording_file.h"

#include <symtop/text.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ABANDON_CHECK_MS 100
#define BATCH_ENTRIES 8192

static size_t read_file(void *source, void *into, size_t size)
{
    struct recording_file *recording = source;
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

int recording_file_check(const struct recording_file *recording, struct error *error)
{
    if (!recording->read_error)
        return 0;
    return error_set(error, recording->read_error, "cannot read %s: %s", recording->name,
                     strerror(recording->read_error));
}

int recording_file_open(struct recording_file *recording, const char *path, struct error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    recording->name = mem_strdup(is_stdin ? "the standard input" : path);
    recording->short_name = text_file_name(recording->name);
    recording->input = (struct input){.read = read_file, .source = recording};
    recording->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                             : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (recording->fd < 0 || fstat(recording->fd, &status) < 0)
        return error_set(error, errno, "cannot open %s: %m; %s", recording->name,
                         errno == EACCES ? "a recording is private to the user who made it"
                                         : "name a recording with -i, or run `symtop record`");
    if (isatty(recording->fd))
        return error_set(error, EINVAL, "%s is a terminal; name a recording with -i",
                         recording->name);
    if (S_ISREG(status.st_mode) && lseek(recording->fd, 0, SEEK_CUR) == 0) {
        recording->seekable = true;
        recording->size = (uint64_t)status.st_size;
    }
    return 0;
}

int recording_file_spool(struct recording_file *recording, struct error *error)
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
    recording_file_rewind(recording);
    return result;
}

void recording_file_rewind(struct recording_file *recording)
{
    input_free(&recording->input);
    recording->input = (struct input){.read = read_file, .source = recording};
    recording->bytes_read = recording->part_start = 0;
    lseek(recording->fd, 0, SEEK_SET);
}

void recording_file_close(struct recording_file *recording)
{
    input_free(&recording->input);
    if (recording->fd >= 0)
        close(recording->fd);
    free(recording->name);
}

void recording_file_warn(struct recording_file *recording, struct notice notice)
{
    if (!recording->abandoned)
        recording->sink->warn(recording->sink->context, &notice);
}

void recording_file_send(struct recording_file *recording, struct batch *batch)
{
    if (!batch_is_empty(batch))
        recording->sink->add(recording->sink->context, batch);
    batch_clear(batch);
}

void recording_file_send_if_full(struct recording_file *recording, struct batch *batch)
{
    size_t entries = batch->frames.count + batch->samples.count + batch->threads.count +
                     batch->processes.count + batch->losses.count;
    if (entries >= BATCH_ENTRIES)
        recording_file_send(recording, batch);
}
