/* Finds items by hash in an array that the caller keeps, at 8 bytes a slot. The caller compares the
 * candidates. Ids are not 0, and are never removed. A zeroed index is empty. */
#ifndef PROFILE_HISTORY_ID_INDEX_H
#define PROFILE_HISTORY_ID_INDEX_H

#include <symtop/memory.h>

#include <stddef.h>
#include <stdint.h>

/* The most that an id costs, just after the slots have doubled. */
#define ID_INDEX_BYTES 24

struct id_slot {
    uint32_t tag, id;
};

struct id_index {
    struct id_slot *slots;
    size_t count, capacity;
};

struct id_search {
    uint32_t tag, position;
};

/* Only the upper half of a hash is used. */
static inline uint64_t hash_step(uint64_t hash, uint64_t value)
{
    return ((hash << 29 | hash >> 35) ^ value) * 0x9e3779b97f4a7c15ULL;
}

static inline struct id_search id_search(uint64_t hash)
{
    return (struct id_search){(uint32_t)(hash >> 32), (uint32_t)(hash >> 32)};
}

/* The next candidate, or 0. */
static inline uint32_t id_index_next(const struct id_index *index, struct id_search *search)
{
    if (!index->count)
        return 0;
    for (;;) {
        struct id_slot slot = index->slots[search->position++ & (index->capacity - 1)];
        if (!slot.id || slot.tag == search->tag)
            return slot.id;
    }
}

PREFETCHER void id_index_prefetch(const struct id_index *index, uint64_t hash)
{
    if (index->count)
        __builtin_prefetch(&index->slots[id_search(hash).position & (index->capacity - 1)]);
}

void id_index_reserve(struct id_index *index, size_t count);
void id_index_add(struct id_index *index, uint64_t hash, uint32_t id);
void id_index_free(struct id_index *index);

#endif
