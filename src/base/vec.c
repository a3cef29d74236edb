#include <symtop/vec.h>

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = *capacity + *capacity / 2 + 4;
    *capacity = MAX(wanted, grown);
    return mem_resize(items, *capacity, item_size);
}
