/* A notice tells what symtop cannot know or do: a stable code, the cause and the remedy.
 * notice_table.h words them all. Each entry expands to a code and a printf format, so the compiler
 * checks the arguments: notice_make(NOTICE_THROTTLED, count). */
#ifndef SYMTOP_NOTICE_H
#define SYMTOP_NOTICE_H

#include <symtop/notice_table.h>

#include <stdarg.h>

/* The cause may hold untrusted names. */
struct notice {
    char cause[200];
    char remedy[200];
    char code[32]; /* empty in recordings that store none */
};

struct notice notice_make(const char *code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
struct notice notice_make_from_list(const char *code, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

#endif
