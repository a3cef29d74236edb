#include "symbol_table.h"

#include <symtop/search.h>

#include <string.h>

/* How many symbols nested in a function are looked past, to find the function. */
#define MAX_NESTED 8
#define DIGIT_BITS 10
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)

char *symbol_table_extend_text(struct symbol_table *table, size_t size, uint32_t *offset)
{
    if (size >= UINT32_MAX - table->text.count)
        return NULL;
    *offset = (uint32_t)table->text.count;
    vec_reserve(&table->text, table->text.count + size + 1);
    table->text.count += size + 1;
    table->text.items[*offset + size] = '\0';
    return table->text.items + *offset;
}

void symbol_table_add(struct symbol_table *table, struct table_symbol symbol, const char *name)
{
    size_t length = strlen(name);
    char *copy = symbol_table_extend_text(table, length, &symbol.name);
    if (!copy)
        return;
    memcpy(copy, name, length + 1);
    vec_push(&table->symbols, symbol);
}

static size_t obscurity(const char *name)
{
    /* The vDSO's own names tell its functions from the C library's that call them. */
    if (strncmp(name, "__vdso_", 7) == 0)
        return 0;
    return strncmp(name, "__GI_", 5) == 0 ? SIZE_MAX : 1 + strspn(name, "_");
}

/* The name that a programmer would have written: `malloc`, not `__GI___libc_malloc`. */
static int compare_aliases(const struct symbol_table *table, const struct table_symbol *a,
                           const struct table_symbol *b)
{
    const char *first = symbol_table_name(table, a), *second = symbol_table_name(table, b);
    int order = ORDER(a->is_label, b->is_label);
    if (!order)
        order = ORDER(obscurity(first), obscurity(second));
    if (!order)
        order = ORDER(a->is_local, b->is_local);
    if (!order)
        order = ORDER(strlen(first), strlen(second));
    return order ? order : strcmp(first, second);
}

/* A radix sort, since qsort() would take most of the time to a large program's first names. */
static void sort_by_start(struct symbol_table *table)
{
    size_t count = table->symbols.count;
    struct table_symbol *from = table->symbols.items, *to = mem_resize(NULL, count, sizeof *to);
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= from[i].start ^ from[0].start;
    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        size_t places[DIGIT_MASK + 2] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].start >> shift & DIGIT_MASK) + 1]++;
        for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[places[from[i].start >> shift & DIGIT_MASK]++] = from[i];
        struct table_symbol *sorted = to;
        to = from;
        from = sorted;
    }
    free(to);
    table->symbols.items = from;
    table->symbols.capacity = count;
}

static bool is_sorted(const struct symbol_table *table)
{
    for (size_t i = 1; i < table->symbols.count; i++)
        if (table->symbols.items[i - 1].start > table->symbols.items[i].start)
            return false;
    return true;
}

void symbol_table_finish(struct symbol_table *table)
{
    if (!is_sorted(table))
        sort_by_start(table);
    size_t kept = 0;
    vec_each (symbol, &table->symbols) {
        struct table_symbol *last = kept ? &table->symbols.items[kept - 1] : NULL;
        if (last && last->start == symbol->start) {
            if (compare_aliases(table, symbol, last) < 0)
                *last = *symbol;
            continue;
        }
        if (last && symbol->start - last->start < last->size) {
            if (last->is_label)
                last->size = (symbol->start - last->start) & MAX_SYMBOL_SIZE;
            else if (symbol->is_label)
                continue;
        }
        table->symbols.items[kept++] = *symbol;
    }
    table->symbols.count = kept;
}

static uint64_t start_at(const void *symbols, size_t index)
{
    return ((const struct table_symbol *)symbols)[index].start;
}

const struct table_symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t low = search_up_to(address, table->symbols.items, table->symbols.count, start_at);
    for (size_t back = 1; back <= MIN(low, MAX_NESTED); back++) {
        const struct table_symbol *symbol = &table->symbols.items[low - back];
        if (address - symbol->start < symbol->size)
            return symbol;
    }
    return NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    vec_free(&table->symbols);
    vec_free(&table->text);
}
