/* Reading an open file whose filesystem may hang. A call that takes too long (bounded_call.h) gives
 * -ETIMEDOUT. A file on a local disk or in memory costs no second thread. */
#ifndef OBJECTS_BOUNDED_IO_H
#define OBJECTS_BOUNDED_IO_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Whether that is certain without asking the filesystem. */
bool file_is_plainly_local(int fd);
/* From what the kernel has cached, which never blocks. Gives the type, mode, owner, device, inode,
 * links, size, blocks and times of change. Returns 0 or a negative errno. */
int cached_stat(int fd, struct stat *status);
/* As pread(), but it returns a negative errno. */
ssize_t bounded_read(int fd, void *into, size_t size, uint64_t offset);
/* The same from a mapping of a file on that device. */
ssize_t bounded_read_mapping(const void *from, void *into, size_t size, dev_t device);
/* The kernel copies, so a page beyond a truncated file's end is an error, not a SIGBUS. */
ssize_t read_mapping(const void *from, void *into, size_t size);
/* FUSE and NFS are told of a close, and it waits for them. Accepts a negative errno. */
void bounded_close(int fd);

#endif
