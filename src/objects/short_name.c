/* A short name keeps the function and the scope that holds it, without template arguments or
 * parameters. It works on the demangled text, since that is all that folded input has. */
#include "names.h"

#include <symtop/memory.h>

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define KEPT_SCOPES 4
#define MAX_QUALIFIER_NESTING 8

struct span {
    const char *start, *end;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The length of "operator<<" and the like, whose brackets pair with nothing; else 0. */
static size_t operator_length(const char *at, const char *start)
{
    if (!starts_with(at, "operator") || (at > start && at[-1] != ':' && at[-1] != '&'))
        return 0;
    size_t length = strlen("operator");
    if (starts_with(at + length, "()") || starts_with(at + length, "[]"))
        return length + 2;
    return length + strspn(at + length, "<>=-");
}

/* Steps over one character, operator or bracketed group. */
static const char *step(const char *at, struct span within)
{
    size_t depth = 0;
    do {
        size_t length = operator_length(at, within.start);
        if (length || starts_with(at, "->")) {
            at += length ? length : 2;
            continue;
        }
        if (strchr("<([{", *at))
            depth++;
        else if (depth && strchr(">)]}", *at))
            depth--;
        at++;
    } while (depth && at < within.end);
    return MIN(at, within.end);
}

/* The first `word` outside all brackets, or the span's end. */
static const char *find_outside(struct span span, const char *word)
{
    const char *at = span.start;
    while (at < span.end && !starts_with(at, word))
        at = step(at, span);
    return at;
}

static bool is_closure(struct span scope)
{
    return *scope.start == '{' || starts_with(scope.start, "$_");
}

/* Gives the last scopes, innermost first. Rust's "::<T>" stays with its function. */
static size_t split_scopes(struct span name, struct span scopes[KEPT_SCOPES])
{
    size_t count = 0;
    for (const char *at = name.start; at < name.end;) {
        struct span scope = {at, find_outside((struct span){at, name.end}, "::")};
        at = MIN(scope.end + 2, name.end);
        if (count && *scope.start == '<' && !starts_with(scope.start, "<impl ")) {
            scopes[0].end = scope.end;
        } else if (!starts_with(scope.start, "(anonymous namespace)")) {
            memmove(scopes + 1, scopes, (KEPT_SCOPES - 1) * sizeof *scopes);
            scopes[0] = scope;
            count = MIN(count + 1, KEPT_SCOPES);
        }
    }
    return count;
}

/* Rust's "<a::Type as b::Trait>" and "<impl b::Trait for a::Type>" stand for "Type". */
static struct span unqualified(struct span scope)
{
    for (int i = 0; i < MAX_QUALIFIER_NESTING && *scope.start == '<'; i++) {
        if (scope.end - scope.start < 3)
            break;
        struct span type = {scope.start + 1, scope.end - 1}, scopes[KEPT_SCOPES];
        if (starts_with(type.start, "impl ")) {
            const char *target = find_outside(type, " for ");
            type.start = MIN((target < type.end ? target : type.start) + 5, type.end);
        }
        type.end = find_outside(type, " as ");
        if (!split_scopes(type, scopes))
            break;
        scope = scopes[0];
    }
    return scope;
}

static void write_scope(FILE *out, struct span scope)
{
    for (const char *at = scope.start, *next; at < scope.end; at = next) {
        next = step(at, scope);
        if (*at == '(' && at > scope.start)
            return;
        if (*at == '<' && at > scope.start)
            fputs("<…>", out);
        else if (starts_with(at, "{lambda("))
            fputs("{lambda}", out);
        else if (!starts_with(at, "[abi:") && *at != ':')
            fwrite(at, 1, (size_t)(next - at), out);
    }
}

static void write_scoped_name(FILE *out, struct span name)
{
    struct span scopes[KEPT_SCOPES];
    size_t count = split_scopes(name, scopes), kept = MIN(count, 2);
    /* A closure means little without the function that holds it. */
    while (kept < count && is_closure(scopes[kept - 1]))
        kept++;
    while (kept--) {
        write_scope(out, unqualified(scopes[kept]));
        fputs(kept ? "::" : "", out);
    }
    const char *clone = strstr(name.start, " [clone ."), *plt = strstr(name.start, "@plt");
    if (clone && count && memchr(scopes[0].start, '(', (size_t)(scopes[0].end - scopes[0].start)))
        fprintf(out, "%.*s", (int)strcspn(clone + 8, "]"), clone + 8);
    if (plt)
        fputs("@plt", out);
}

/* Go's "example.com/a/pkg.(*T).Method" gives "pkg.(*T).Method". */
static const char *without_import_path(const char *name)
{
    const char *slash = memrchr(name, '/', strcspn(name, "[(: "));
    return slash && *name != '/' && !strchr(name, ':') && strchr(slash, '.') ? slash + 1 : name;
}

static bool is_scoped(const char *name)
{
    /* JIT compilers add kinds and paths, as in "JS:*parse /srv/a.js:3:1" and "py::f:/srv/a.py". */
    if (strchr(name, '/') && !strstr(name, "operator/"))
        return false;
    size_t word = strcspn(name, " .(<[");
    return strstr(name, "::") || (word && name[word] && strchr("(<[", name[word])) ||
           starts_with(name, "operator ");
}

/* A JVM's perf map has "java.lang.String com.shop.Cart.label(int)". Gives the method's name, or an
 * empty span. */
static struct span java_method(const char *full)
{
    const char *space = full + strcspn(full, " (<:*"), *open = strchr(space, '(');
    if (*space != ' ' || !open || full[strlen(full) - 1] != ')')
        return (struct span){0};
    struct span name = {space + 1, open};
    bool is_one_word = name.start + strcspn(name.start, " :(") == name.end;
    return is_one_word && memchr(name.start, '.', (size_t)(name.end - name.start))
               ? name
               : (struct span){0};
}

char *name_shorten(const char *full)
{
    struct span method = java_method(full);
    if (method.start)
        return mem_strndup(method.start, (size_t)(method.end - method.start));
    if (!is_scoped(full))
        return mem_strdup(without_import_path(full));
    char *brief = NULL;
    size_t length;
    FILE *out = mem_checked(open_memstream(&brief, &length));
    const char *plt = strstr(full, "@plt");
    write_scoped_name(out, (struct span){full, plt ? plt : full + strlen(full)});
    fclose(out);
    if (*(char *)mem_checked(brief))
        return brief;
    free(brief);
    return mem_strdup(full);
}
