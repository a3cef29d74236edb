#include <symtop/string_pool.h>

#include <string.h>

uint32_t string_pool_add(struct string_pool *pool, const char *text)
{
    /* Texts whose hashes collide take the following keys. */
    uint64_t key = hash_bytes(text, strlen(text)), found;
    for (; (found = map_get(&pool->ids, key)); key++)
        if (strcmp(pool->texts.items[found - 1], text) == 0)
            return (uint32_t)(found - 1);
    vec_push(&pool->texts, mem_strdup(text));
    map_put(&pool->ids, key, pool->texts.count);
    return (uint32_t)(pool->texts.count - 1);
}

void string_pool_free(struct string_pool *pool)
{
    vec_each (text, &pool->texts)
        free(*text);
    vec_free(&pool->texts);
    map_free(&pool->ids);
}
