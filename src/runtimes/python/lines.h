/* Decodes a code object's table of lines, which has had three formats. */
#ifndef RUNTIMES_PYTHON_LINES_H
#define RUNTIMES_PYTHON_LINES_H

#include "../runtime.h"

/* `is_whole` is false where only the table's start could be read. */
void python_decode_lines(unsigned minor, const uint8_t *table, size_t size, bool is_whole,
                         int32_t first_line, struct function_description *description);

#endif
