#include <symtop/memory.h>
#include <symtop/notice.h>
#include <symtop/text.h>

#include <stdio.h>
#include <string.h>

struct notice notice_make_from_list(const char *code, const char *format, va_list arguments)
{
    struct notice notice = {0};
    char *text;
    mem_checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
    /* The last one, since a name in the cause may hold a newline too. */
    char *separator = strrchr(text, '\n');
    *separator = '\0';
    text_copy(notice.code, sizeof notice.code, code);
    text_copy(notice.cause, sizeof notice.cause, text);
    text_copy(notice.remedy, sizeof notice.remedy, separator + 1);
    free(text);
    return notice;
}

struct notice notice_make(const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct notice notice = notice_make_from_list(code, format, arguments);
    va_end(arguments);
    return notice;
}
