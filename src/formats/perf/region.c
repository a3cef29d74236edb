#include "region.h"

#include <errno.h>

/* Lines cost a reading of the DWARF, so only objects with one part in this many of the samples get
 * them, and only addresses that are in one part in this many of the stacks. */
#define HOT_OBJECT_PARTS 100
#define HOT_ADDRESS_PARTS 5000

void region_count_address(struct region *region, uint64_t address, uint64_t samples)
{
    uint64_t count = map_get(&region->sampled, address);
    map_put(&region->sampled, address, count + MAX(samples, 1));
    if (count)
        return;
    vec_push(&region->unnamed, address);
    object_keep_name(region->object, address);
}

/* Returns whether there is no more to learn of the address. */
static bool write_name(struct region *region, uint64_t address, byte_buffer *out)
{
    struct symbol symbol;
    object_symbol(region->object, address, &symbol);
    /* A file's function without a symbol is still a row of its own. */
    bool is_file = region->source == REGION_FILE;
    if (!symbol.name && (!is_file || symbol.loading || (!symbol.start && !symbol.size)))
        return false;
    const char *name = symbol.name ? symbol.name : "";
    uint64_t size = MAX(symbol.size, address - symbol.start + 1);
    uint64_t identity[] = {symbol.start, size, hash_bytes(name, strlen(name))};
    uint64_t key = hash_bytes(identity, sizeof identity);
    if (!map_get(&region->written_names, key)) {
        map_put(&region->written_names, key, 1);
        struct name_note note = {region->number, symbol.start, size, name,
                                 is_file ? "" : symbol.module};
        note_write(out, is_file ? NOTE_FILE_NAME : NOTE_NAME, &note);
    }
    return true;
}

void region_write_new_names(struct region *region, byte_buffer *out)
{
    if (!region->unnamed.count)
        return;
    uint64_t generation = object_generation(region->object);
    size_t kept = generation == region->generation ? region->asked : 0;
    for (size_t i = kept; i < region->unnamed.count; i++)
        if (!write_name(region, region->unnamed.items[i], out))
            region->unnamed.items[kept++] = region->unnamed.items[i];
    region->asked = region->unnamed.count = kept;
    region->generation = generation;
}

void region_write_all_names(struct region *region, byte_buffer *out)
{
    map_each (slot, &region->sampled)
        write_name(region, slot->key, out);
}

void region_forget_named_addresses(struct region *region, size_t most, byte_buffer *out)
{
    region_write_all_names(region, out);
    map_free(&region->sampled);
    map_free(&region->written_names);
    map_free(&region->asked_for_lines);
    region->unnamed.count = MIN(region->unnamed.count, most);
    region->asked = MIN(region->asked, region->unnamed.count);
    vec_each (address, &region->unnamed)
        map_put(&region->sampled, *address, 1);
}

void region_find_hot_addresses(struct region *region, uint64_t all_samples)
{
    if (region->source != REGION_FILE || region->self_samples * HOT_OBJECT_PARTS < all_samples)
        return;
    map_each (slot, &region->sampled) {
        if (slot->value < all_samples / HOT_ADDRESS_PARTS ||
            map_get(&region->asked_for_lines, slot->key))
            continue;
        map_put(&region->asked_for_lines, slot->key, true);
        vec_push(&region->hot, slot->key);
    }
}

void region_write_lines(struct region *region, byte_buffer *out)
{
    size_t kept = 0;
    vec_each (address, &region->hot) {
        struct source_place places[MAX_INLINE_DEPTH];
        int count = object_source_places(region->object, *address, places);
        if (count == -EAGAIN)
            region->hot.items[kept++] = *address;
        for (int i = 0; i < count; i++)
            note_write(out, NOTE_PLACE,
                       &(struct place_note){region->number, *address, places[i].line,
                                            places[i].file ? places[i].file : "",
                                            places[i].function ? places[i].function : ""});
    }
    region->hot.count = kept;
}

void region_free(struct region *region)
{
    if (region->stores_names)
        object_unref(region->object);
    map_free(&region->sampled);
    map_free(&region->written_names);
    map_free(&region->asked_for_lines);
    vec_free(&region->unnamed);
    vec_free(&region->hot);
    free(region);
}
