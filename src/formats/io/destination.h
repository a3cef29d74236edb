/* Where a path to write to leads. The kernel distrusts links only in sticky folders, so the path is
 * walked here: root follows no link that another user made. */
#ifndef FORMATS_IO_DESTINATION_H
#define FORMATS_IO_DESTINATION_H

#include <symtop/error.h>

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

struct destination {
    const char *path;
    int folder;
    char name[NAME_MAX + 1];
    struct stat status; /* st_mode is 0 where nothing is there yet */
};

/* Changes nothing. To be closed only after success. */
int destination_find(struct destination *destination, const char *path, struct error *error);
void destination_close(struct destination *destination);

/* A device, a FIFO or an open descriptor, which cannot be replaced. */
bool destination_is_stream(const struct destination *destination);
/* The descriptor of this process that it names, as /dev/stdout does, or -1. */
int destination_own_descriptor(const struct destination *destination);
/* Returns a descriptor. */
int destination_open_stream(const struct destination *destination, struct error *error);

/* Describes a failure to write, and returns -code. */
int write_failure(const char *path, int code, struct error *error);

#endif
