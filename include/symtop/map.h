/* A hash map from 64-bit keys to non-zero 64-bit values (an index plus one, or a pointer).
 * A zeroed struct map is empty. */
#ifndef SYMTOP_MAP_H
#define SYMTOP_MAP_H

#include <symtop/memory.h>

#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key, value;
};

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

static inline uint64_t hash_mix(uint64_t value)
{
    value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15ULL;
    return value ^ (value >> 29);
}

uint64_t hash_bytes(const void *bytes, size_t size);

/* Returns 0 for a key that is absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    if (!map->count)
        return 0;
    for (size_t i = hash_mix(key);; i++) {
        const struct map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot->value;
    }
}

PREFETCHER void map_prefetch(const struct map *map, uint64_t key)
{
    if (map->count)
        __builtin_prefetch(&map->slots[hash_mix(key) & (map->capacity - 1)]);
}

void map_put(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);
void map_clear(struct map *map);
void map_free(struct map *map);

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    return (void *)(uintptr_t)map_get(map, key);
}

static inline void map_put_pointer(struct map *map, uint64_t key, const void *pointer)
{
    map_put(map, key, (uintptr_t)pointer);
}

/* The next used slot after `slot`, or the first for NULL. */
struct map_slot *map_next(const struct map *map, const struct map_slot *slot);

/* The map must not gain or lose keys during the loop. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none. */
#define map_each(slot, map)                                                                        \
    for (struct map_slot *slot = map_next(map, NULL); slot; slot = map_next(map, slot))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
