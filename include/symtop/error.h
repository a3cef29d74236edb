/* A function that can fail returns a negative errno (or NULL) and, where a user will read about it,
 * fills a struct error with the cause and the remedy. */
#ifndef SYMTOP_ERROR_H
#define SYMTOP_ERROR_H

struct error {
    char text[768];
};

/* Returns -code, so that `return error_set(...)` reports and fails in one step. */
int error_set(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Prints "symtop: ..." and a newline to stderr. Untrusted text in it is made harmless. */
void message(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
