#include <symtop/memory.h>

#include <symtop/fatal.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *mem_checked(void *block)
{
    if (!block)
        fatal("out of memory; lower --max-memory or -m, or raise the limit (ulimit -v)");
    return block;
}

void *mem_zalloc(size_t count, size_t size)
{
    return mem_checked(calloc(MAX(count, 1), size));
}

void *mem_resize(void *block, size_t count, size_t size)
{
    return mem_checked(reallocarray(block, MAX(count, 1), size));
}

char *mem_strdup(const char *text)
{
    return mem_checked(strdup(text));
}

char *mem_strndup(const char *text, size_t length)
{
    return mem_checked(strndup(text, length));
}

char *mem_printf(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return mem_checked(length < 0 ? NULL : text);
}
