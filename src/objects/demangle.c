#include "names.h"

#include <symtop/vec.h>

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

/* The demangler's stack grows with its input, and its output can grow exponentially. */
#define MAX_MANGLED_LENGTH 8192
#define MAX_DEMANGLED_LENGTH 65536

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

char *name_demangle(const char *raw)
{
    /* Go's linker marks the functions that are written in assembly. */
    const char *suffix = strrchr(raw, '.');
    if (suffix && suffix > raw && strcmp(suffix, ".abi0") == 0)
        return mem_strndup(raw, (size_t)(suffix - raw));
    if (raw[0] != '_' || (raw[1] != 'Z' && raw[1] != 'R') || strlen(raw) > MAX_MANGLED_LENGTH)
        return NULL;
    const char *plt = strchrnul(raw, '@');
    const char *unique_suffix = strstr(raw, ".llvm.");
    const char *end = unique_suffix ? MIN(unique_suffix, plt) : plt;
    char *mangled = mem_strndup(raw, (size_t)(end - raw)), *name = NULL;
    struct demangled_text output = {0};
    if (demangle_into(&output, mangled) && output.text.count)
        name = mem_printf("%.*s%s", (int)output.text.count, output.text.items, plt);
    vec_free(&output.text);
    free(mangled);
    return name;
}
