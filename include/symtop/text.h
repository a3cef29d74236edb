/* Thread names, symbols and paths are untrusted bytes. They are stored as they came, and cleaned
 * by whoever shows or exports them. */
#ifndef SYMTOP_TEXT_H
#define SYMTOP_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* Makes `text` valid UTF-8 without control or direction-changing characters, in place: each byte
 * of anything else becomes '?'. Returns `text`. */
char *text_clean(char *text);

/* A cleaned copy, to be freed. */
char *text_cleaned(const char *text);

/* The terminal cells that a cleaned text takes. */
size_t text_width(const char *text);

/* What follows the last slash. Unlike basename(), it is the same in every C library. */
const char *text_file_name(const char *path);

/* Copies as much as fits, and always terminates. */
void text_copy(char *into, size_t size, const char *text);

/* Adds as much as fits, after the separator unless `into` is empty. */
void text_append(char *into, size_t size, const char *separator, const char *text);

/* Cuts white space from both ends, in place. Returns the new start. */
char *text_trim(char *text);

static inline const char *plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

#endif
