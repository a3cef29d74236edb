/* The outputs that are begun and not yet whole, so that a symtop that must end early can tell
 * whether anything is lost. Thread-safe. */
#ifndef SYMTOP_PENDING_OUTPUT_H
#define SYMTOP_PENDING_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

/* `path` must last until it is passed to pending_output_end(). "-" is stdout. */
void pending_output_begin(const char *path);
void pending_output_end(const char *path);

bool pending_outputs_exist(void);
/* Names them, with commas. Returns whether there are any. */
bool pending_outputs_describe(char *text, size_t size);

#endif
