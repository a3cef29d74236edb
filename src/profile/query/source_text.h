/* Lines of the source files that an object names. */
#ifndef PROFILE_QUERY_SOURCE_TEXT_H
#define PROFILE_QUERY_SOURCE_TEXT_H

#include <symtop/objects.h>

struct source_text {
    char *bytes;
    size_t size;
    /* Where the last look-up ended, since they mostly go forwards. */
    size_t offset;
    uint32_t line;
};

/* Returns 0 or a negative errno. Either way it is to be closed. */
int source_text_open(struct source_text *text, struct object *object, const char *path);
/* A copy with tabs expanded, to be freed; NULL for a line that the file lacks. */
char *source_text_line(struct source_text *text, uint32_t line);
void source_text_close(struct source_text *text);

#endif
