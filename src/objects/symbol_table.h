/* Function symbols, sorted by address, at 16 bytes each beside their names. Fill it, finish it,
 * then search it. A zeroed struct symbol_table is empty. */
#ifndef OBJECTS_SYMBOL_TABLE_H
#define OBJECTS_SYMBOL_TABLE_H

#include <symtop/vec.h>

#include <stdbool.h>
#include <stdint.h>

#define MAX_SYMBOL_SIZE ((UINT32_C(1) << 30) - 1)

struct table_symbol {
    uint64_t start;
    uint32_t name; /* offset in the table's text */
    uint32_t size : 30;
    bool is_local : 1;
    bool is_label : 1; /* its size is only a limit: it ends where the next function begins */
};

struct symbol_table {
    VEC(struct table_symbol) symbols;
    VEC(char) text;
};

/* Room for `size` bytes of names, followed by a NUL. Returns NULL once offsets would overflow. */
char *symbol_table_extend_text(struct symbol_table *table, size_t size, uint32_t *offset);
/* Adds the symbol under a copy of the name. */
void symbol_table_add(struct symbol_table *table, struct table_symbol symbol, const char *name);
/* Sorts, and keeps the best of the names that share an address. */
void symbol_table_finish(struct symbol_table *table);
const struct table_symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
void symbol_table_free(struct symbol_table *table);

static inline size_t symbol_table_size(const struct symbol_table *table)
{
    return table->symbols.capacity * sizeof *table->symbols.items + table->text.capacity;
}

static inline const char *symbol_table_name(const struct symbol_table *table,
                                            const struct table_symbol *symbol)
{
    return table->text.items + symbol->name;
}

#endif
