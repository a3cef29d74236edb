#include "kept_names.h"

#define GROUP_SIZE 64

static uint64_t bit_of(uint64_t address)
{
    return UINT64_C(1) << address % GROUP_SIZE;
}

static void add_bits(struct map *set, uint64_t group, uint64_t bits)
{
    map_put(set, group, map_get(set, group) | bits);
}

bool kept_names_cover(const struct kept_names *kept, uint64_t address)
{
    return map_get(&kept->saved, address / GROUP_SIZE) & bit_of(address);
}

void kept_names_add(struct kept_names *kept, uint64_t address)
{
    if (!kept_names_cover(kept, address))
        add_bits(&kept->unsaved, address / GROUP_SIZE, bit_of(address));
}

bool kept_names_are_saved(const struct kept_names *kept)
{
    return !kept->unsaved.count;
}

bool kept_names_check_unsaved(const struct kept_names *kept,
                              bool (*check)(struct object *object, uint64_t address),
                              struct object *object)
{
    bool passed = true;
    map_each (slot, &kept->unsaved)
        for (uint64_t bits = slot->value; bits; bits &= bits - 1)
            passed &= check(object, slot->key * GROUP_SIZE + (uint64_t)__builtin_ctzll(bits));
    return passed;
}

void kept_names_save(struct kept_names *kept, kept_name_finder *find, struct object *object)
{
    map_each (slot, &kept->unsaved)
        add_bits(&kept->saved, slot->key, slot->value);
    map_free(&kept->unsaved);

    struct symbol_table table = {0};
    struct map starts = {0};
    map_each (slot, &kept->saved) {
        for (uint64_t bits = slot->value; bits; bits &= bits - 1) {
            struct symbol symbol = {0};
            find(object, slot->key * GROUP_SIZE + (uint64_t)__builtin_ctzll(bits), &symbol);
            if (!symbol.size || map_get(&starts, symbol.start))
                continue;
            map_put(&starts, symbol.start, true);
            struct table_symbol copy = {
                .start = symbol.start, .size = MIN(symbol.size, MAX_SYMBOL_SIZE) & MAX_SYMBOL_SIZE};
            symbol_table_add(&table, copy, symbol.name ? symbol.name : "");
        }
    }
    map_free(&starts);
    symbol_table_finish(&table);
    vec_trim(&table.symbols);
    vec_trim(&table.text);
    symbol_table_free(&kept->table);
    kept->table = table;
}

bool kept_names_find(const struct kept_names *kept, uint64_t address, struct symbol *symbol)
{
    const struct table_symbol *found = symbol_table_find(&kept->table, address);
    if (!found)
        return false;
    const char *name = symbol_table_name(&kept->table, found);
    symbol->start = found->start;
    symbol->size = found->size;
    symbol->name = *name ? name : NULL;
    return true;
}

size_t kept_names_size(const struct kept_names *kept)
{
    return (kept->unsaved.capacity + kept->saved.capacity) * sizeof(struct map_slot) +
           symbol_table_size(&kept->table);
}

void kept_names_free(struct kept_names *kept)
{
    map_free(&kept->unsaved);
    map_free(&kept->saved);
    symbol_table_free(&kept->table);
}
