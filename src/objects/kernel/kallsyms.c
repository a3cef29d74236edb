#include "kallsyms.h"

#include <string.h>

/* The list has no sizes. This bounds the last function of a module, whose end nothing marks. */
#define MAX_LOADED_FUNCTION_SIZE 65536
#define MAX_LINE 1024
#define BUFFER_SIZE 16384
#define KALLSYMS "/proc/kallsyms"

struct line {
    char text[MAX_LINE];
    char type;
    const char *name;
};

static bool read_line(FILE *file, struct line *line)
{
    while (fgets_unlocked(line->text, sizeof line->text, file)) {
        char *end = strchrnul(line->text, ' ');
        if (!end[0] || !end[1] || end[2] != ' ')
            continue;
        line->type = end[1];
        line->name = end + 3;
        *strchrnul(end + 3, '\n') = '\0';
        return true;
    }
    return false;
}

/* strtoull() would take a tenth of the whole reading. */
static uint64_t address_of(const struct line *line)
{
    uint64_t address = 0;
    for (const char *digit = line->text; *digit != ' '; digit++)
        address = address << 4 | (uint64_t)((*digit & 15) + (*digit >> 6 & 1) * 9);
    return address;
}

/* The padding before a function, or a mark such as __irqentry_text_start at a function's address.
 */
static bool is_no_function(const char *name)
{
    return name[0] == '_' && (strncmp(name, "__pfx_", 6) == 0 || strncmp(name, "__cfi_", 6) == 0 ||
                              strstr(name, "_text_start") || strstr(name, "_text_end"));
}

void kallsyms_read(struct kallsyms *symbols, FILE *file, bool whole)
{
    *symbols = (struct kallsyms){0};
    struct line line;
    while (read_line(file, &line)) {
        /* On arm64, the end of the text counts as data. */
        bool is_end =
            line.name[0] == '_' && line.name[1] == 'e' && strcmp(line.name, "_etext") == 0;
        bool is_code = line.type == 't' || line.type == 'T' || line.type == 'w' || line.type == 'W';
        if ((!is_end && !is_code) || is_no_function(line.name))
            continue;
        uint64_t address = address_of(&line);
        if (!address)
            break; /* hidden from this user */
        bool is_loaded = strchr(line.name, '\t');
        struct table_symbol symbol = {
            .start = address,
            .size = is_loaded ? MAX_LOADED_FUNCTION_SIZE : MAX_SYMBOL_SIZE,
            .is_local = line.type == 't',
            .is_label = true,
        };
        if (is_loaded) {
            symbol_table_add(&symbols->loaded, symbol, line.name);
        } else if (is_end) {
            symbols->core_end = address;
            if (!whole)
                break;
        } else if (!symbols->core_end) {
            symbol_table_add(&symbols->core, symbol, line.name);
        }
    }
    symbol_table_finish(&symbols->core);
    symbol_table_finish(&symbols->loaded);
    if (symbols->core.symbols.count)
        symbols->core_start = symbols->core.symbols.items[0].start;
}

void kallsyms_free(struct kallsyms *symbols)
{
    symbol_table_free(&symbols->core);
    symbol_table_free(&symbols->loaded);
}

struct kallsyms kallsyms_read_host(bool whole)
{
    struct kallsyms symbols = {0};
    char buffer[BUFFER_SIZE];
    FILE *file = fopen(KALLSYMS, "re");
    if (file) {
        setvbuf(file, buffer, _IOFBF, sizeof buffer);
        kallsyms_read(&symbols, file, whole);
        fclose(file);
    }
    return symbols;
}

uint64_t kallsyms_address_of(const char *name)
{
    FILE *file = fopen(KALLSYMS, "re");
    if (!file)
        return 0;
    struct line line;
    bool found = false;
    while (!found && read_line(file, &line))
        found = strcmp(line.name, name) == 0;
    fclose(file);
    return found ? address_of(&line) : 0;
}
