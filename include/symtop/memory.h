/* Allocation that cannot fail: without memory, symtop ends through fatal(). Sizes that come from
 * outside are checked against a limit before they get here. Release with free(). */
#ifndef SYMTOP_MEMORY_H
#define SYMTOP_MEMORY_H

#include <stddef.h>
#include <stdlib.h>

/* GCC takes a function that only prefetches to have no effect, and drops the calls to it. */
#define PREFETCHER static inline __attribute__((always_inline))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

void *mem_zalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *text) __attribute__((returns_nonnull));
char *mem_strndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *mem_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Passes through what a library allocated, or ends the run if that is NULL. */
void *mem_checked(void *block) __attribute__((returns_nonnull));

#endif
