#include "safe_open.h"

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

int reopen_regular(int located)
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

int open_regular(const char *path)
{
    return reopen_regular(locate(AT_FDCWD, path, 0));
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
int locate_in_root(int root, const char *path)
{
    char names[PATH_MAX], target[PATH_MAX], *rest = names;
    if (root < 0 || splice_link(names, path, "") < 0)
        return root < 0 ? root : -ENAMETOOLONG;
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

int open_regular_in_root(int root, const char *path)
{
    return reopen_regular(locate_in_root(root, path));
}

int open_process_root(int32_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/root", pid);
    return locate(AT_FDCWD, path, O_DIRECTORY);
}
