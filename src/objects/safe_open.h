/* Opening files that others control. symtop may be root, so it never opens a FIFO or a device, and
 * never lets a link lead out of the root that a path belongs to. */
#ifndef OBJECTS_SAFE_OPEN_H
#define OBJECTS_SAFE_OPEN_H

#include <stdbool.h>
#include <stdint.h>

/* Each returns a descriptor or a negative errno: -EINVAL for a file that is not regular, and
 * -ETIMEDOUT where a filesystem hangs (bounded_call.h). */

/* Follows links as usual: for procfs's own, and for paths that the user gave. */
int open_regular(const char *path);
/* An O_PATH descriptor for `path`, as a process whose root is the directory `root` would see it. */
int locate_in_root(int root, const char *path);
int open_regular_in_root(int root, const char *path);
/* As openat(), but the last name must not be a link. */
int open_regular_no_link(int folder, const char *path);
/* An O_PATH descriptor for the process's root. */
int open_process_root(int32_t pid);

/* The same for the files of one folder, which hang together. */
uint64_t folder_key(const char *path);

/* Accepts a negative errno too. */
void close_if_open(int fd);

#endif
