/* The columns of a text table that say what a row is. */
#ifndef FORMATS_KEY_COLUMNS_H
#define FORMATS_KEY_COLUMNS_H

#include <symtop/query.h>

#include <stdio.h>

#define KEY_COLUMN_COUNT 11

struct key_columns {
    unsigned keys;
    int widths[KEY_COLUMN_COUNT];
};

/* Wide enough for the table's rows. */
struct key_columns key_columns_fit(const struct table *table, unsigned keys);
/* Ends the line. Prints the headings for no row. */
void key_columns_print(const struct key_columns *columns, const struct row *row, FILE *out);

/* Only `text` is untrusted. */
void print_clean(FILE *out, const char *before, const char *text, const char *after);

#endif
