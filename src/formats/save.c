/* Puts a report under its name. A regular file is replaced whole; anything else is
 * written in place. */
#include "io/draft.h"

#include <symtop/formats.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define STDOUT_NAME "the standard output"

static int check(const struct destination *destination)
{
    int own = destination_own_descriptor(destination);
    if (own >= 0)
        return (fcntl(own, F_GETFL) & O_ACCMODE) == O_RDONLY ? EBADF : 0;
    bool is_stream = destination_is_stream(destination);
    if (faccessat(destination->folder, is_stream ? destination->name : ".",
                  is_stream ? W_OK : W_OK | X_OK, AT_EACCESS) != 0)
        return errno;
    /* In a sticky folder, only an owner may replace a file. */
    struct stat folder;
    uid_t user = geteuid();
    if (S_ISREG(destination->status.st_mode) && user != 0 && destination->status.st_uid != user &&
        fstat(destination->folder, &folder) == 0 && (folder.st_mode & S_ISVTX) &&
        folder.st_uid != user)
        return EPERM;
    return 0;
}

int format_check_path(const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return 0;
    struct destination destination;
    int result = destination_find(&destination, path, error);
    if (result < 0)
        return result;
    int code = check(&destination);
    destination_close(&destination);
    return code ? write_failure(path, code, error) : 0;
}

/* stdio remembers that a write failed, but not why. */
struct stream_cookie {
    int fd, code;
};

static ssize_t sink_write(void *cookie, const char *bytes, size_t size)
{
    struct stream_cookie *sink = cookie;
    size_t done = 0;
    while (done < size && !sink->code) {
        ssize_t written = write(sink->fd, bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            sink->code = errno;
    }
    return (ssize_t)done;
}

static int sink_seek(void *cookie, off_t *offset, int whence)
{
    const struct stream_cookie *sink = cookie;
    if (fcntl(sink->fd, F_GETFL) & O_APPEND) {
        errno = ESPIPE;
        return -1;
    }
    *offset = lseek(sink->fd, *offset, whence);
    return *offset < 0 ? -1 : 0;
}

int format_write(const struct format *format, const struct report *report, FILE *out,
                 struct error *error)
{
    bool is_diff =
        report->facts->before.length && report->query->has_baseline && format->write_diff;
    return (is_diff ? format->write_diff : format->write)(report, out, error);
}

static int write_to(int fd, const struct format *format, const struct report *report,
                    const char *path, struct error *error)
{
    struct stream_cookie sink = {fd, 0};
    cookie_io_functions_t functions = {.write = sink_write, .seek = sink_seek};
    FILE *out = mem_checked(fopencookie(&sink, "w", functions));
    int result = format_write(format, report, out, error);
    fclose(out);
    return sink.code ? write_failure(path, sink.code, error) : result;
}

static int write_and_close(int fd, const struct format *format, const struct report *report,
                           const char *path, struct error *error)
{
    int result = write_to(fd, format, report, path, error);
    return close(fd) != 0 && result == 0 ? write_failure(path, errno, error) : result;
}

static int replace_file(const struct destination *destination, const struct format *format,
                        const struct report *report, struct error *error)
{
    int fd;
    struct draft *draft = draft_new(destination, format->private_file, &fd, error);
    if (!draft)
        return -EIO;
    int result = write_and_close(fd, format, report, destination->path, error);
    if (result == 0)
        result = draft_commit(draft, format->private_file, error);
    draft_free(draft);
    return result;
}

static int save_settled(const struct format *format, const struct report *report, const char *path,
                        struct error *error)
{
    if (strcmp(path, "-") == 0) {
        fflush(stdout);
        return write_to(STDOUT_FILENO, format, report, STDOUT_NAME, error);
    }
    struct destination destination;
    int result = destination_find(&destination, path, error);
    if (result < 0)
        return result;
    if (!destination_is_stream(&destination))
        result = replace_file(&destination, format, report, error);
    else if ((result = destination_open_stream(&destination, error)) >= 0)
        result = write_and_close(result, format, report, path, error);
    destination_close(&destination);
    return result;
}

int format_save(const struct format *format, const struct report *report, const char *path,
                struct error *error)
{
    struct query query = *report->query;
    if (format->all_frames && query.frames == FRAMES_DEFAULT)
        query.frames = FRAMES_ALL;
    struct query named = query;
    if (format->all_events)
        named.event = ALL_EVENTS;
    query_settle(report->profile, &named,
                 report->style->keys | (format->has_lines ? KEY_SRCLINE : 0));
    struct report settled = *report;
    settled.query = &query;
    return save_settled(format, &settled, path, error);
}
