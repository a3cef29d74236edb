#include "source_text.h"

#include <symtop/memory.h>

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SOURCE_BYTES (32 << 20)
#define MAX_LINE_BYTES 1000
#define TAB_WIDTH 8

static int read_all(struct source_text *text, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return -errno;
    if (status.st_size > MAX_SOURCE_BYTES)
        return -EFBIG;
    text->bytes = mem_resize(NULL, (size_t)status.st_size, 1);
    ssize_t size = pread(fd, text->bytes, (size_t)status.st_size, 0);
    if (size < 0)
        return -errno;
    text->size = (size_t)size;
    return 0;
}

int source_text_open(struct source_text *text, struct object *object, const char *path)
{
    *text = (struct source_text){0};
    int fd = object_open_source(object, path);
    if (fd < 0)
        return fd;
    int result = read_all(text, fd);
    close(fd);
    return result;
}

static size_t line_length(const struct source_text *text)
{
    const char *start = text->bytes + text->offset;
    const char *end = memchr(start, '\n', text->size - text->offset);
    return end ? (size_t)(end - start) : text->size - text->offset;
}

static char *expand_tabs(const char *line, size_t length)
{
    char expanded[MAX_LINE_BYTES + TAB_WIDTH];
    size_t used = 0;
    for (size_t i = 0; i < length && used < MAX_LINE_BYTES; i++) {
        size_t spaces = TAB_WIDTH - used % TAB_WIDTH;
        if (line[i] == '\t') {
            memset(expanded + used, ' ', spaces);
            used += spaces;
        } else {
            expanded[used++] = line[i];
        }
    }
    expanded[used] = '\0';
    return mem_strdup(expanded);
}

char *source_text_line(struct source_text *text, uint32_t line)
{
    if (!text->line || line < text->line) {
        bool has_byte_order_mark = text->size >= 3 && memcmp(text->bytes, "\xef\xbb\xbf", 3) == 0;
        text->offset = has_byte_order_mark ? 3 : 0;
        text->line = 1;
    }
    for (; text->line < line && text->offset < text->size; text->line++)
        text->offset += line_length(text) + 1;
    if (text->offset >= text->size)
        return NULL;
    const char *start = text->bytes + text->offset;
    size_t length = line_length(text);
    return expand_tabs(start, length - (length && start[length - 1] == '\r'));
}

void source_text_close(struct source_text *text)
{
    free(text->bytes);
}
