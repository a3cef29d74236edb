#include "stored_symbols.h"

bool stored_symbols_add(struct stored_symbols *stored, uint64_t start, uint64_t size,
                        const char *name)
{
    uint64_t extent[] = {start, size, *name != '\0'}, key = hash_bytes(extent, sizeof extent);
    if (map_get(&stored->known, key))
        return false;
    map_put(&stored->known, key, true);
    struct table_symbol symbol = {.start = start,
                                  .size = MIN(size, MAX_SYMBOL_SIZE) & MAX_SYMBOL_SIZE};
    symbol_table_add(*name ? &stored->named : &stored->unnamed, symbol, name);
    stored->is_finished = false;
    return true;
}

void stored_symbols_find(struct stored_symbols *stored, uint64_t address, struct symbol *symbol)
{
    if (!stored->is_finished) {
        symbol_table_finish(&stored->named);
        symbol_table_finish(&stored->unnamed);
        stored->is_finished = true;
    }
    const struct table_symbol *found = symbol_table_find(&stored->named, address);
    if (found)
        symbol->name = symbol_table_name(&stored->named, found);
    if (found || (found = symbol_table_find(&stored->unnamed, address))) {
        symbol->start = found->start;
        symbol->size = found->size;
    }
}

size_t stored_symbols_size(const struct stored_symbols *stored)
{
    return symbol_table_size(&stored->named) + symbol_table_size(&stored->unnamed) +
           stored->known.capacity * sizeof(struct map_slot);
}

void stored_symbols_free(struct stored_symbols *stored)
{
    symbol_table_free(&stored->named);
    symbol_table_free(&stored->unnamed);
    map_free(&stored->known);
}
