#include "bounded_io.h"

#include <symtop/bounded_call.h>
#include <symtop/memory.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

/* The time limit is for this much, so that a slow server is not taken for a hung one. */
#define MAX_READ_SIZE 262144

int cached_stat(int fd, struct stat *status)
{
    struct statx found;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &found) < 0)
        return -errno;
    *status = (struct stat){.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor),
                            .st_ino = found.stx_ino,
                            .st_mode = found.stx_mode,
                            .st_nlink = found.stx_nlink,
                            .st_uid = found.stx_uid,
                            .st_size = (off_t)found.stx_size,
                            .st_blocks = (blkcnt_t)found.stx_blocks,
                            .st_mtim = {found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec},
                            .st_ctim = {found.stx_ctime.tv_sec, found.stx_ctime.tv_nsec}};
    return 0;
}

static dev_t device_of(int fd)
{
    struct stat status = {0};
    cached_stat(fd, &status);
    return status.st_dev;
}

/* Filesystems without a block device have major number 0, and of those only tmpfs has seals. */
bool file_is_plainly_local(int fd)
{
    return major(device_of(fd)) != 0 || fcntl(fd, F_GET_SEALS) >= 0;
}

ssize_t read_mapping(const void *from, void *into, size_t size)
{
    struct iovec local = {into, size}, remote = {(void *)from, size};
    ssize_t copied = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    return copied < 0 ? -errno : copied;
}

struct read_call {
    int fd;
    uint64_t offset;
    const void *mapping; /* instead of the two */
    size_t size;
    ssize_t result;
    char bytes[];
};

static ssize_t read_descriptor(int fd, void *into, size_t size, uint64_t offset)
{
    ssize_t copied = pread(fd, into, size, (off_t)offset);
    return copied < 0 ? -errno : copied;
}

static void run_read(void *argument)
{
    struct read_call *call = argument;
    call->result = call->mapping ? read_mapping(call->mapping, call->bytes, call->size)
                                 : read_descriptor(call->fd, call->bytes, call->size, call->offset);
}

static ssize_t read_on_worker(const struct read_call *wanted, void *into, dev_t device)
{
    static const struct bounded_work work = {run_read, free};
    size_t size = MIN(wanted->size, MAX_READ_SIZE);
    struct read_call *call = mem_resize(NULL, 1, sizeof *call + size);
    *call = *wanted;
    call->size = size;
    if (!bounded_call(&work, call, ~(uint64_t)device))
        return -ETIMEDOUT;
    ssize_t result = call->result;
    memcpy(into, call->bytes, (size_t)MAX(result, 0));
    free(call);
    return result;
}

ssize_t bounded_read(int fd, void *into, size_t size, uint64_t offset)
{
    if (file_is_plainly_local(fd))
        return read_descriptor(fd, into, size, offset);
    return read_on_worker(&(struct read_call){.fd = fd, .offset = offset, .size = size}, into,
                          device_of(fd));
}

ssize_t bounded_read_mapping(const void *from, void *into, size_t size, dev_t device)
{
    return read_on_worker(&(struct read_call){.mapping = from, .size = size}, into, device);
}

static void run_close(void *argument)
{
    close(*(int *)argument);
}

/* A descriptor whose close never began stays open, since closing it here could hang. */
void bounded_close(int fd)
{
    static const struct bounded_work work = {run_close, free};
    if (fd < 0)
        return;
    if (file_is_plainly_local(fd)) {
        close(fd);
        return;
    }
    int *call = mem_zalloc(1, sizeof *call);
    *call = fd;
    if (bounded_call(&work, call, ~(uint64_t)device_of(fd)))
        free(call);
}
