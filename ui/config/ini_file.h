/* Themes and the configuration share one syntax, and one way to complain about it. */
#ifndef UI_CONFIG_INI_FILE_H
#define UI_CONFIG_INI_FILE_H

#include <symtop/error.h>
#include <symtop/vec.h>

#include <stdio.h>

struct warnings {
    VEC(char *) texts;
};

void warnings_add(struct warnings *warnings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void warnings_free(struct warnings *warnings);

/* `section` and `name` are in lower case, with '-' for '_'. */
struct ini_entry {
    const char *section, *name, *value;
};

typedef int ini_entry_fn(void *context, const struct ini_entry *entry, struct error *error);

/* A line that is malformed, or that `take` refuses, becomes a warning with its file and number.
 * Fails only where the file cannot be read at all. */
int ini_file_read(const char *path, ini_entry_fn *take, void *context, struct warnings *warnings,
                  struct error *error);

/* $XDG_CONFIG_HOME/symtop/NAME, to be freed; NULL for a user without a home. */
char *ini_file_user_path(const char *name);

#endif
