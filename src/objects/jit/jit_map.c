#include "jit_map.h"

#include <symtop/text.h>

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool take_number(char **text, uint64_t *number)
{
    *text += strspn(*text, " \t");
    if (!isxdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, text, 16);
    return errno == 0 && isblank((unsigned char)**text);
}

size_t jit_map_parse(char *text, size_t size, jit_map_visitor *visit, void *context)
{
    size_t done = 0;
    for (char *end; (end = memchr(text + done, '\n', size - done));) {
        char *line = text + done;
        uint64_t start, length;
        *end = '\0';
        done = (size_t)(end - text) + 1;
        if (!take_number(&line, &start) || !take_number(&line, &length))
            continue;
        const char *name = text_trim(line);
        if (*name)
            visit(context, start, length, name);
    }
    return done;
}
