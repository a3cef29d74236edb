/* Interned strings: equal texts get one small id, counted from 0, and one copy that stays in place
 * until the pool is freed. A zeroed struct string_pool is empty. */
#ifndef SYMTOP_STRING_POOL_H
#define SYMTOP_STRING_POOL_H

#include <symtop/map.h>
#include <symtop/vec.h>

struct string_pool {
    VEC(char *) texts;
    struct map ids;
};

uint32_t string_pool_add(struct string_pool *pool, const char *text);
void string_pool_free(struct string_pool *pool);

static inline const char *string_pool_text(const struct string_pool *pool, uint32_t id)
{
    return pool->texts.items[id];
}

#endif
