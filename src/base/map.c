#include <symtop/map.h>
#include <symtop/memory.h>

#include <string.h>

uint64_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = size;
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, MIN(size - done, sizeof word));
        hash = hash_mix(hash ^ word) + done;
    }
    return hash;
}

/* The slot that holds the key, or the free one where it belongs. */
static struct map_slot *probe(const struct map *map, uint64_t key)
{
    for (size_t i = hash_mix(key);; i++) {
        struct map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->slots = mem_zalloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *probe(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (map->count * 3 >= map->capacity * 2)
        grow(map);
    struct map_slot *slot = probe(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t mask = map->capacity - 1, hole = (size_t)(probe(map, key) - map->slots);
    /* Later entries move up into the hole, so that no tombstones pile up under churn. */
    for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        size_t home = hash_mix(map->slots[i].key) & mask;
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

void map_clear(struct map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

struct map_slot *map_next(const struct map *map, const struct map_slot *slot)
{
    for (size_t i = slot ? (size_t)(slot - map->slots) + 1 : 0; i < map->capacity; i++)
        if (map->slots[i].value)
            return &map->slots[i];
    return NULL;
}
