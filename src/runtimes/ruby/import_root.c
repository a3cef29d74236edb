#include "import_root.h"

#include <symtop/memory.h>
#include <symtop/small_file.h>

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Writes a folder as an absolute path without "." or "..". */
static void put_root(FILE *roots, const char *working_folder, const char *folder, size_t length)
{
    char *joined =
        mem_printf("%s/%.*s", folder[0] == '/' ? "" : working_folder, (int)length, folder);
    char *plain = mem_zalloc(strlen(joined) + 2, 1), *end = plain, *rest = joined;
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (!strcmp(part, ".."))
            end = end > plain ? memrchr(plain, '/', (size_t)(end - plain)) : plain;
        else if (*part && strcmp(part, ".") != 0)
            end += sprintf(end, "/%s", part);
    }
    if (end > plain)
        fprintf(roots, "%.*s/%c", (int)(end - plain), plain, '\0');
    free(plain);
    free(joined);
}

char *ruby_import_roots(int32_t pid)
{
    char link[32], working_folder[PATH_MAX] = "", command[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/cwd", pid);
    char *text;
    size_t size;
    FILE *roots = mem_checked(open_memstream(&text, &size));
    if (readlink(link, working_folder, sizeof working_folder - 1) > 0)
        put_root(roots, working_folder, "", 0);
    int length = small_file_read(command, sizeof command, "/proc/%d/cmdline", pid);
    bool is_folder = false;
    for (int at = length > 0 ? (int)strlen(command) + 1 : 0; at < length;) {
        const char *word = command + at, *last_slash = strrchr(word, '/');
        at += (int)strlen(word) + 1;
        if (is_folder || (!strncmp(word, "-I", 2) && word[2])) {
            const char *folder = is_folder ? word : word + 2;
            put_root(roots, working_folder, folder, strlen(folder));
        } else if (word[0] != '-' && last_slash) {
            /* The script, or a file that it is given, as a server is its application. */
            put_root(roots, working_folder, word, (size_t)(last_slash - word));
        }
        is_folder = !strcmp(word, "-I");
    }
    fclose(roots);
    return mem_checked(text);
}

static const char *skip(const char *path, const char *prefix)
{
    return strncmp(path, prefix, strlen(prefix)) ? path : path + strlen(prefix);
}

/* What follows the last `folder` in a path, or NULL. */
static const char *after_last(const char *path, const char *folder)
{
    const char *last = NULL;
    for (const char *found = path; (found = strstr(found, folder)); found++)
        last = found + strlen(folder);
    return last;
}

/* Skips a folder such as "3.1.0/". */
static const char *skip_version(const char *path)
{
    const char *slash = strchr(path, '/');
    return isdigit((unsigned char)path[0]) && path[1] == '.' && slash ? slash + 1 : path;
}

/* The path within a gem or one of Ruby's own folders, or NULL. */
static const char *within_library(const char *path)
{
    const char *rest = after_last(path, "/gems/"), *slash = rest ? strchr(rest, '/') : NULL;
    /* An installed gem's folder is its name, a dash, and its version or commit. */
    if (slash && memchr(rest, '-', (size_t)(slash - rest)))
        return skip(slash, "/lib/") == slash ? rest : skip(slash, "/lib/");
    if ((rest = after_last(path, "/site_ruby/")) || (rest = after_last(path, "/vendor_ruby/")))
        return skip_version(rest);
    for (rest = path; (rest = strstr(rest, "/ruby/")); rest++)
        if (skip_version(rest + 6) != rest + 6)
            return skip_version(rest + 6);
    return NULL;
}

const char *ruby_less_import_root(const char *roots, const char *path)
{
    if (path[0] != '/')
        return path;
    const char *rest = within_library(path);
    if (rest)
        return rest;
    for (const char *root = roots; root && *root; root += strlen(root) + 1)
        if (skip(path, root) != path && (!rest || skip(path, root) > rest))
            rest = skip(path, root);
    if (rest)
        return skip(rest, "lib/");
    rest = after_last(path, "/lib/");
    return rest ? rest : path;
}
