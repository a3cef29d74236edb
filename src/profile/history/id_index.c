#include "id_index.h"

#include <symtop/memory.h>

static void place(struct id_index *index, struct id_slot slot)
{
    size_t mask = index->capacity - 1, i = slot.tag & mask;
    while (index->slots[i].id)
        i = (i + 1) & mask;
    index->slots[i] = slot;
}

void id_index_reserve(struct id_index *index, size_t count)
{
    if (count * 4 <= index->capacity * 3)
        return;
    struct id_index old = *index;
    for (index->capacity = 16; count * 4 > index->capacity * 3;)
        index->capacity *= 2;
    index->slots = mem_zalloc(index->capacity, sizeof *index->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].id)
            place(index, old.slots[i]);
    free(old.slots);
}

void id_index_add(struct id_index *index, uint64_t hash, uint32_t id)
{
    id_index_reserve(index, ++index->count);
    place(index, (struct id_slot){id_search(hash).tag, id});
}

void id_index_free(struct id_index *index)
{
    free(index->slots);
    *index = (struct id_index){0};
}
