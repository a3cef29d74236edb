#include "safe_open.h"

#include "bounded_io.h"

#include <symtop/bounded_call.h>
#include <symtop/map.h>
#include <symtop/memory.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS 40

static int locate(int directory, const char *path, int flags)
{
    int fd = openat(directory, path, O_PATH | O_CLOEXEC | flags);
    return fd < 0 ? -errno : fd;
}

void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static int reopen(int located)
{
    if (located < 0)
        return located;
    struct stat status;
    int fd = -EINVAL;
    if (fstat(located, &status) == 0 && S_ISREG(status.st_mode)) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", located);
        /* Without O_NONBLOCK, the owner of a lease could make this wait. */
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        fd = fd < 0 ? -errno : fd;
    }
    close(located);
    return fd;
}

static bool is_same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Puts the link's text in front of `rest`, which lies within `path`. */
static int splice_link(char path[PATH_MAX], const char *target, const char *rest)
{
    char joined[PATH_MAX];
    int length = snprintf(joined, sizeof joined, "%s/%s", target, rest);
    if (length >= PATH_MAX)
        return -ENAMETOOLONG;
    memcpy(path, joined, (size_t)length + 1);
    return 0;
}

/* One name at a time, as RESOLVE_IN_ROOT does in kernels that have it. */
static int walk_in_root(int root, const char *path)
{
    char names[PATH_MAX], target[PATH_MAX], *rest = names;
    if (splice_link(names, path, "") < 0)
        return -ENAMETOOLONG;
    int here = locate(root, ".", 0), links = 0;
    for (const char *name; here >= 0 && (name = strsep(&rest, "/"));) {
        if (!*name || (strcmp(name, "..") == 0 && is_same_file(here, root)))
            continue;
        ssize_t length = readlinkat(here, name, target, sizeof target - 1);
        int next;
        if (length < 0) {
            next = errno == EINVAL ? locate(here, name, O_NOFOLLOW) : -errno;
        } else {
            target[length] = '\0';
            next = ++links > MAX_LINKS ? -ELOOP : splice_link(names, target, rest ? rest : "");
            rest = names;
            if (next == 0)
                next = locate(*target == '/' ? root : here, ".", 0);
        }
        close(here);
        here = next;
    }
    return here;
}

enum open_flags {
    OPEN_IN_ROOT = 1,
    OPEN_NO_LINK = 2,
    OPEN_ONLY_PATH = 4,
};

struct open_call {
    int folder, flags, result;
    char path[];
};

static void run_open(void *argument)
{
    struct open_call *call = argument;
    int located = call->flags & OPEN_IN_ROOT ? walk_in_root(call->folder, call->path)
                                             : locate(call->folder, call->path,
                                                      call->flags & OPEN_NO_LINK ? O_NOFOLLOW : 0);
    call->result = call->flags & OPEN_ONLY_PATH ? located : reopen(located);
}

static void discard_open(void *argument)
{
    struct open_call *call = argument;
    close_if_open(call->folder);
    close_if_open(call->result);
    free(call);
}

uint64_t folder_key(const char *path)
{
    return hash_bytes(path, (size_t)(basename(path) - path));
}

static int open_bounded(int folder, const char *path, int flags)
{
    static const struct bounded_work work = {run_open, discard_open};
    if (folder < 0 && folder != AT_FDCWD)
        return folder;
    struct stat status = {0};
    if (folder != AT_FDCWD) {
        cached_stat(folder, &status);
        folder = fcntl(folder, F_DUPFD_CLOEXEC, 0);
        if (folder < 0)
            return -errno;
    }
    size_t size = strlen(path) + 1;
    struct open_call *call = mem_zalloc(1, sizeof *call + size);
    *call = (struct open_call){folder, flags, -1};
    memcpy(call->path, path, size);
    /* A cold disk can take longer than a moment, and nobody would look for the file again. */
    enum bounded_wait usual = bounded_calls_set_thread_wait(WAIT_AS_OTHERS);
    bounded_calls_set_thread_wait(usual == WAIT_A_MOMENT ? WAIT_BRIEFLY : usual);
    bool finished = bounded_call(&work, call, folder_key(path) + status.st_dev);
    bounded_calls_set_thread_wait(usual);
    if (!finished)
        return -ETIMEDOUT;
    int result = call->result;
    call->result = -1;
    discard_open(call);
    return result;
}

int open_regular(const char *path)
{
    return open_bounded(AT_FDCWD, path, 0);
}

int open_regular_no_link(int folder, const char *path)
{
    return open_bounded(folder, path, OPEN_NO_LINK);
}

int locate_in_root(int root, const char *path)
{
    return open_bounded(root, path, OPEN_IN_ROOT | OPEN_ONLY_PATH);
}

int open_regular_in_root(int root, const char *path)
{
    return open_bounded(root, path, OPEN_IN_ROOT);
}

int open_process_root(int32_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/root", pid);
    return locate(AT_FDCWD, path, O_DIRECTORY);
}
