/* A process's mappings and command line. Their files need its memory lock, which it may hold for
 * as long as one of its own filesystems hangs. */
#include <symtop/bounded_call.h>
#include <symtop/procfs.h>
#include <symtop/text.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define READ_SIZE 16384
#define MAX_MAPS_SIZE ((size_t)1 << 30)

struct procfs_read {
    char path[80];
    size_t limit;
    bool is_link;
    VEC(char) bytes;
    int error;
};

static void read_link(struct procfs_read *call)
{
    vec_reserve(&call->bytes, call->limit + 1);
    ssize_t length = readlink(call->path, call->bytes.items, call->limit);
    call->error = length < 0 ? -errno : 0;
    call->bytes.count = (size_t)MAX(length, 0);
    call->bytes.items[call->bytes.count] = '\0';
}

static void run_read(void *argument)
{
    struct procfs_read *call = argument;
    if (call->is_link) {
        read_link(call);
        return;
    }
    int fd = open(call->path, O_RDONLY | O_CLOEXEC);
    call->error = fd < 0 ? -errno : 0;
    vec_reserve(&call->bytes, 1);
    for (ssize_t got = 1; fd >= 0 && got > 0 && call->bytes.count < call->limit;) {
        size_t done = call->bytes.count, size = MIN(call->limit - done, READ_SIZE);
        vec_reserve(&call->bytes, done + size + 1);
        got = read(fd, call->bytes.items + done, size);
        call->bytes.count += (size_t)MAX(got, 0);
        call->error = got < 0 ? -ESRCH : 0;
    }
    call->bytes.items[call->bytes.count] = '\0';
    if (fd >= 0)
        close(fd);
}

static void discard_read(void *argument)
{
    struct procfs_read *call = argument;
    vec_free(&call->bytes);
    free(call);
}

/* Returns the length, and terminated bytes to be freed; or a negative errno. */
static ssize_t read_bounded(int32_t pid, const struct procfs_read *wanted, char **bytes)
{
    static const struct bounded_work work = {run_read, discard_read};
    struct procfs_read *call = mem_zalloc(1, sizeof *call);
    *call = *wanted;
    *bytes = NULL;
    if (!bounded_call(&work, call, (uint32_t)pid))
        return -ETIMEDOUT;
    ssize_t result = call->error ? call->error : (ssize_t)call->bytes.count;
    if (result >= 0) {
        *bytes = call->bytes.items;
        call->bytes.items = NULL;
    }
    discard_read(call);
    return result;
}

void procfs_program(int32_t pid, char *name, size_t size)
{
    struct procfs_read call = {.limit = PATH_MAX};
    snprintf(call.path, sizeof call.path, "/proc/%d/cmdline", pid);
    char *text;
    read_bounded(pid, &call, &text);
    text_copy(name, size, text ? basename(text) : "");
    free(text);
}

void procfs_command_line(int32_t pid, char *text, size_t size)
{
    struct procfs_read call = {.limit = size - 1};
    snprintf(call.path, sizeof call.path, "/proc/%d/cmdline", pid);
    char *bytes;
    ssize_t length = read_bounded(pid, &call, &bytes);
    for (ssize_t i = 0; i < length; i++)
        if (!bytes[i])
            bytes[i] = ' ';
    text_copy(text, size, bytes ? text_trim(bytes) : "");
    free(bytes);
}

size_t procfs_undeleted_length(const char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path), mark_length = sizeof mark - 1;
    bool is_marked = length > mark_length && strcmp(path + length - mark_length, mark) == 0;
    return is_marked ? length - mark_length : length;
}

bool procfs_maps_deleted_file(int32_t pid, uint64_t start, uint64_t end)
{
    struct procfs_read call = {.limit = PATH_MAX, .is_link = true};
    snprintf(call.path, sizeof call.path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start,
             end);
    char *path;
    read_bounded(pid, &call, &path);
    bool is_deleted = path && path[procfs_undeleted_length(path)];
    free(path);
    return is_deleted;
}

/* Takes a number and the separator after it. */
static uint64_t take_number(char **at, int base)
{
    uint64_t number = strtoull(*at, at, base);
    *at += **at != '\0';
    return number;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static void add_line(struct procfs_maps *maps, char *at)
{
    struct procfs_mapping mapping = {0};
    mapping.start = take_number(&at, 16);
    mapping.end = take_number(&at, 16);
    if (strnlen(at, 5) < 5 || mapping.end <= mapping.start)
        return;
    mapping.executable = at[2] == 'x';
    at += 5;
    mapping.file_offset = take_number(&at, 16);
    mapping.major = (uint32_t)take_number(&at, 16);
    mapping.minor = (uint32_t)take_number(&at, 16);
    mapping.inode = take_number(&at, 10);
    mapping.path = at + strspn(at, " ");
    vec_push(&maps->mappings, mapping);
}

static int read_through(int32_t pid, int32_t tid, struct procfs_maps *maps)
{
    struct procfs_read call = {.limit = MAX_MAPS_SIZE};
    snprintf(call.path, sizeof call.path, "/proc/%d/task/%d/maps", pid, tid);
    free(maps->text);
    ssize_t length = read_bounded(pid, &call, &maps->text);
    if (length <= 0)
        return length ? (int)length : -ESRCH;
    for (char *rest = maps->text, *line; (line = strsep(&rest, "\n"));)
        add_line(maps, line);
    return 0;
}

static bool is_gone(int result)
{
    return result == -ESRCH || result == -ENOENT;
}

/* Any thread may exit at any moment, and a main thread that has done so lists nothing. */
int procfs_maps_read(int32_t pid, struct procfs_maps *maps)
{
    *maps = (struct procfs_maps){0};
    int result = read_through(pid, pid, maps);
    if (!is_gone(result))
        return result;
    struct id_list tids = {0};
    procfs_threads(pid, &tids);
    for (size_t i = 1; i < tids.count && is_gone(result); i++)
        result = read_through(pid, tids.items[i], maps);
    vec_free(&tids);
    return result;
}

void procfs_maps_free(struct procfs_maps *maps)
{
    vec_free(&maps->mappings);
    free(maps->text);
    maps->text = NULL;
}
