#include "key_columns.h"

#include <symtop/text.h>

#include <inttypes.h>
#include <string.h>

#define MAX_COLUMN_WIDTH 48

void print_clean(FILE *out, const char *before, const char *text, const char *after)
{
    char *clean = text_cleaned(text);
    fprintf(out, "%s%s%s", before, clean, after);
    free(clean);
}

/* The function comes last, where its name may be as long as it likes. */
static const struct {
    enum row_key key;
    const char *heading;
} key_headings[KEY_COLUMN_COUNT] = {
    {KEY_CGROUP, "SERVICE"}, {KEY_USER, "USER"},       {KEY_CPU, "CPU"},
    {KEY_PID, "PID"},        {KEY_TID, "TID"},         {KEY_COMM, "THREAD"},
    {KEY_TITLE, "TITLE"},    {KEY_REASON, "REASON"},   {KEY_DSO, "OBJECT"},
    {KEY_SRCLINE, "LINE"},   {KEY_SYMBOL, "FUNCTION"},
};

static char *number_text(int32_t number)
{
    return number < 0 ? mem_strdup("-") : mem_printf("%" PRId32, number);
}

static char *key_text(const struct row *row, enum row_key key)
{
    switch (key) {
    case KEY_CPU:
        return number_text((int32_t)row->cpu);
    case KEY_PID:
        return number_text(row->pid);
    case KEY_TID:
        return number_text(row->tid);
    case KEY_COMM:
        return text_cleaned(row->thread_name);
    case KEY_CGROUP:
        return text_cleaned(row->facts.service);
    case KEY_USER:
        return text_cleaned(row->facts.user);
    case KEY_TITLE:
        return text_cleaned(row->facts.title);
    case KEY_REASON:
        return mem_strdup(row_reason_name(row));
    case KEY_DSO:
        return text_cleaned(*row->module ? row->module : "-");
    case KEY_SRCLINE:
        if (row->file)
            return text_clean(mem_printf("%s:%" PRIu32, text_file_name(row->file), row->line));
        return text_clean(mem_printf("%s:?", row->function->short_name));
    default:
        return text_cleaned(row->function->name);
    }
}

struct key_columns key_columns_fit(const struct table *table, unsigned keys)
{
    /* A bare number tells little. */
    struct key_columns columns = {.keys = keys & (KEY_PID | KEY_TID) ? keys | KEY_COMM : keys};
    for (size_t i = 0; i < KEY_COLUMN_COUNT; i++) {
        size_t width = strlen(key_headings[i].heading);
        for (size_t at = 0; (columns.keys & key_headings[i].key) && at < table->rows.count; at++) {
            char *text = key_text(&table->rows.items[at], key_headings[i].key);
            width = MAX(width, text_width(text));
            free(text);
        }
        columns.widths[i] = (int)MIN(width, MAX_COLUMN_WIDTH);
    }
    return columns;
}

void key_columns_print(const struct key_columns *columns, const struct row *row, FILE *out)
{
    unsigned keys = columns->keys;
    for (size_t i = 0; i < KEY_COLUMN_COUNT; i++) {
        if (!(keys & key_headings[i].key))
            continue;
        keys &= ~(unsigned)key_headings[i].key;
        char *text = row ? key_text(row, key_headings[i].key) : mem_strdup(key_headings[i].heading);
        int padding = keys ? MAX(columns->widths[i] - (int)text_width(text), 0) : 0;
        fprintf(out, "  %s%*s", text, padding, "");
        free(text);
    }
    fputc('\n', out);
}
