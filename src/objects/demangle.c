#include "names.h"

#include <symtop/vec.h>

#include <ctype.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

/* Debian has it in a folder, and Fedora does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* The demangler's stack grows with its input, and its output can grow exponentially. */
#define MAX_MANGLED_LENGTH 8192
#define MAX_DEMANGLED_LENGTH 65536
#define MAX_D_WORK 1e8

struct demangled_text {
    VEC(char) text;
    jmp_buf too_long;
};

static void append(const char *piece, size_t length, void *context)
{
    struct demangled_text *output = context;
    if (!length)
        return; /* `piece` may then be NULL */
    if (output->text.count + length > MAX_DEMANGLED_LENGTH)
        longjmp(output->too_long, 1);
    vec_reserve(&output->text, output->text.count + length + 1);
    memcpy(output->text.items + output->text.count, piece, length);
    output->text.count += length;
}

static bool demangle_into(struct demangled_text *output, const char *mangled)
{
    if (setjmp(output->too_long))
        return false;
    /* Rust's older mangling is valid C++ too, so it goes first. */
    if (rust_demangle_callback(mangled, DMGL_NO_OPTS, append, output))
        return true;
    output->text.count = 0;
    /* libiberty's own limit refuses names of over 1,024 bytes, which templates often reach. */
    int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;
    return cplus_demangle_v3_callback(mangled, options, append, output);
}

static char *demangle_itanium_or_rust(const char *mangled)
{
    struct demangled_text output = {0};
    char *name = demangle_into(&output, mangled) && output.text.count
                     ? mem_strndup(output.text.items, output.text.count)
                     : NULL;
    vec_free(&output.text);
    return name;
}

/* A Q refers back by a number in base 26, whose last digit is in lower case. */
static bool refers_to_type(const char *mangled, size_t at)
{
    size_t distance = 0, end = at + 1;
    for (; isupper((unsigned char)mangled[end]) && distance <= at; end++)
        distance = 26 * distance + (size_t)(mangled[end] - 'A');
    if (!islower((unsigned char)mangled[end]))
        return false;
    distance = 26 * distance + (size_t)(mangled[end] - 'a');
    return distance <= at && !isdigit((unsigned char)mangled[at - distance]);
}

/* D's demangler cannot be interrupted. Each reference to a type can double its work, and so can
 * each calling convention, which it may parse twice. */
static char *demangle_d(const char *mangled)
{
    double work = (double)strlen(mangled);
    for (size_t at = 0; mangled[at] && work <= MAX_D_WORK; at++)
        if (mangled[at] == 'Q' ? refers_to_type(mangled, at)
                               : strchr("FUWVRY", mangled[at]) != NULL)
            work *= 2;
    char *name = work <= MAX_D_WORK ? dlang_demangle(mangled, DMGL_DLANG) : NULL;
    if (name && strlen(name) <= MAX_DEMANGLED_LENGTH)
        return name;
    free(name);
    return NULL;
}

/* camlShop__Cart__total_271, or since OCaml 5.1 camlShop.Cart.total_271. The number is unique
 * within the module, and the only name that an anonymous function has. */
static char *demangle_ocaml(const char *mangled)
{
    const char *at = mangled + strlen("caml");
    char *name = mem_strdup(at), *out = name;
    while (*at) {
        if (at[0] == '_' && at[1] == '_') {
            *out++ = '.';
            at += 2;
        } else if (at[0] == '$' && isxdigit((unsigned char)at[1]) &&
                   isxdigit((unsigned char)at[2])) {
            *out++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 3;
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
    char *function = strrchr(name, '.'), *number = strrchr(name, '_');
    if (!function) {
        free(name);
        return NULL;
    }
    if (number && number > function + 1 && number[1] &&
        !number[1 + strspn(number + 1, "0123456789")] &&
        strncmp(function, ".fun_", (size_t)MAX(number - function + 1, 5)) != 0)
        *number = '\0';
    return name;
}

char *name_demangle(const char *raw)
{
    /* Go's linker marks the functions that are written in assembly. */
    const char *suffix = strrchr(raw, '.');
    if (suffix && suffix > raw && strcmp(suffix, ".abi0") == 0)
        return mem_strndup(raw, (size_t)(suffix - raw));
    char *(*demangle)(const char *) = NULL;
    if (raw[0] == '_' && (raw[1] == 'Z' || raw[1] == 'R'))
        demangle = demangle_itanium_or_rust;
    else if (raw[0] == '_' && raw[1] == 'D')
        demangle = demangle_d;
    else if (strncmp(raw, "caml", strlen("caml")) == 0 &&
             isupper((unsigned char)raw[strlen("caml")]))
        demangle = demangle_ocaml;
    if (!demangle || strlen(raw) > MAX_MANGLED_LENGTH)
        return NULL;
    const char *plt = strchrnul(raw, '@');
    /* After a dot comes what the optimizer added, which only the demangler of C++ knows. */
    const char *added = strstr(raw, demangle == demangle_d ? "." : ".llvm.");
    char *mangled = mem_strndup(raw, (size_t)((added ? MIN(added, plt) : plt) - raw));
    char *plain = demangle(mangled), *name = plain ? mem_printf("%s%s", plain, plt) : NULL;
    free(plain);
    free(mangled);
    return name;
}
