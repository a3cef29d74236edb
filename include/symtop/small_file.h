/* The one-line files of procfs and sysfs. */
#ifndef SYMTOP_SMALL_FILE_H
#define SYMTOP_SMALL_FILE_H

#include <stddef.h>

/* Reads as much as fits and terminates it. Returns the length or a negative errno. */
int small_file_read(char *text, size_t size, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));

/* The number that the file holds, or `otherwise`. */
long small_file_number(const char *path, long otherwise);

#endif
