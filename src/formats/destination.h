/* Where a path to write to leads. The kernel distrusts links only in sticky folders, so the path is
 * walked here: root follows no link that a stranger made. */
#ifndef FORMATS_DESTINATION_H
#define FORMATS_DESTINATION_H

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

/* Creates a hidden file in the same folder. Returns a descriptor, or -1 and errno. */
int destination_create_draft(const struct destination *destination, bool private_file,
                             char name[NAME_MAX]);
/* Gives the draft the destination's name. With `keep_old`, what had that name becomes NAME.old. */
int destination_replace(const struct destination *destination, const char *draft, bool keep_old,
                        struct error *error);

/* Describes a failure to write, and returns -code. */
int write_failure(const char *path, int code, struct error *error);

#endif
