#include "destination.h"

#include <symtop/clock.h>
#include <symtop/memory.h>

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40
#define FIFO_PATIENCE_NS (10 * NS_PER_S)
#define FIFO_RETRY_MS 20

static const char *remedy_for(int code)
{
    switch (code) {
    case ENOSPC:
    case EDQUOT:
        return "; free some space or write elsewhere";
    case EACCES:
    case EPERM:
    case EROFS:
        return "; choose a folder that you may write to";
    case ENOENT:
        return "; create the folder first";
    case EISDIR:
        return "; name a file";
    case EFBIG:
        return "; raise the limit on file size (ulimit -f)";
    default:
        return "";
    }
}

int write_failure(const char *path, int code, struct error *error)
{
    return error_set(error, code, "cannot write %.500s: %s%s", path, strerror(code),
                     remedy_for(code));
}

static bool is_other_user(uid_t owner)
{
    const char *invoker = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    return owner != 0 && owner != geteuid() && !(invoker && strtoul(invoker, NULL, 10) == owner);
}

/* Whether someone else may have put the link or FIFO there to catch the output. */
static bool is_planted(const struct destination *destination)
{
    const struct stat *status = &destination->status;
    struct stat folder;
    if (!(S_ISLNK(status->st_mode) || S_ISFIFO(status->st_mode)) || !is_other_user(status->st_uid))
        return false;
    if (S_ISLNK(status->st_mode) && geteuid() == 0)
        return true;
    return fstat(destination->folder, &folder) != 0 ||
           ((folder.st_mode & S_ISVTX) && folder.st_uid != status->st_uid);
}

/* Links in procfs are the kernel's own, and lead to what may have no path. */
static bool is_in_procfs(const struct destination *destination)
{
    struct statfs status;
    return fstatfs(destination->folder, &status) == 0 && status.f_type == PROC_SUPER_MAGIC;
}

static int enter(struct destination *destination, const char *name, int flags)
{
    int folder = openat(destination->folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
    if (folder < 0)
        return errno;
    destination_close(destination);
    destination->folder = folder;
    return 0;
}

/* Looks at the name without following it. `target` is left empty for anything but a link. */
static int examine(struct destination *destination, char target[PATH_MAX])
{
    *target = '\0';
    destination->status.st_mode = 0;
    int fd = openat(destination->folder, destination->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : errno;
    ssize_t length = fstat(fd, &destination->status);
    if (length == 0 && S_ISLNK(destination->status.st_mode))
        length = readlinkat(fd, "", target, PATH_MAX - 1);
    int code = length < 0 ? errno : 0;
    target[MAX(length, 0)] = '\0';
    close(fd);
    return code;
}

/* Moves the first name of `rest` into the destination. */
static int take_name(struct destination *destination, char *rest)
{
    int code = *rest == '/' ? enter(destination, "/", 0) : 0;
    const char *name = rest + strspn(rest, "/");
    size_t length = strcspn(name, "/");
    if (code || !length || length > NAME_MAX)
        return code ? code : length ? ENAMETOOLONG : EISDIR;
    snprintf(destination->name, sizeof destination->name, "%.*s", (int)length, name);
    memmove(rest, name + length, strlen(name + length) + 1);
    return 0;
}

static int prepend(char rest[PATH_MAX], const char *start)
{
    char joined[PATH_MAX];
    if (snprintf(joined, sizeof joined, "%s%s", start, rest) >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(rest, joined, strlen(joined) + 1);
    return 0;
}

static int walk(struct destination *destination, struct error *error)
{
    char rest[PATH_MAX] = "", target[PATH_MAX];
    int code = prepend(rest, destination->path), links = 0;
    if (!code && *rest != '/')
        code = enter(destination, ".", 0);
    while (!code && !(code = take_name(destination, rest)) &&
           !(code = examine(destination, target))) {
        bool is_kernels = *target && is_in_procfs(destination);
        if (!is_kernels && is_planted(destination))
            return error_set(error, EPERM,
                             "will not write %.300s: '%s' is a %s that user %u made; remove it or "
                             "write elsewhere",
                             destination->path, destination->name, *target ? "link" : "FIFO",
                             destination->status.st_uid);
        if (*target && !is_kernels) {
            code = ++links > MAX_LINKS ? ELOOP : prepend(rest, target);
        } else if (*rest) {
            code = enter(destination, destination->name, is_kernels ? 0 : O_NOFOLLOW);
            size_t slashes = strspn(rest, "/");
            memmove(rest, rest + slashes, strlen(rest + slashes) + 1);
        } else if (S_ISDIR(destination->status.st_mode)) {
            code = EISDIR;
        } else {
            return 0;
        }
    }
    return write_failure(destination->path, code, error);
}

int destination_find(struct destination *destination, const char *path, struct error *error)
{
    *destination = (struct destination){.path = path, .folder = AT_FDCWD};
    int result = walk(destination, error);
    if (result < 0)
        destination_close(destination);
    return result;
}

void destination_close(struct destination *destination)
{
    if (destination->folder >= 0)
        close(destination->folder);
}

bool destination_is_stream(const struct destination *destination)
{
    return destination->status.st_mode && !S_ISREG(destination->status.st_mode);
}

int destination_own_descriptor(const struct destination *destination)
{
    char *end;
    long fd = strtol(destination->name, &end, 10);
    struct stat named, own;
    if (!S_ISLNK(destination->status.st_mode) || *end || fd < 0 || fd > INT_MAX ||
        fstatat(destination->folder, destination->name, &named, 0) != 0 ||
        fstat((int)fd, &own) != 0)
        return -1;
    return named.st_dev == own.st_dev && named.st_ino == own.st_ino ? (int)fd : -1;
}

int destination_open_stream(const struct destination *destination, struct error *error)
{
    /* Opening such a descriptor anew would lose its position, and fails for sockets. */
    int fd = destination_own_descriptor(destination);
    if (fd >= 0) {
        fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        return fd < 0 ? write_failure(destination->path, errno, error) : fd;
    }
    int flags = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC |
                (S_ISLNK(destination->status.st_mode) ? 0 : O_NOFOLLOW);
    uint64_t deadline = clock_now() + FIFO_PATIENCE_NS;
    while ((fd = openat(destination->folder, destination->name, flags)) < 0) {
        if (errno != ENXIO || !S_ISFIFO(destination->status.st_mode))
            return write_failure(destination->path, errno, error);
        if (clock_now() > deadline)
            return error_set(error, ENXIO, "nothing reads the FIFO %.500s; start its reader first",
                             destination->path);
        poll(NULL, 0, FIFO_RETRY_MS);
    }
    struct stat opened;
    if (!S_ISLNK(destination->status.st_mode) &&
        (fstat(fd, &opened) != 0 || opened.st_ino != destination->status.st_ino)) {
        close(fd);
        return write_failure(destination->path, ESTALE, error);
    }
    fcntl(fd, F_SETFL, O_APPEND);
    return fd;
}
