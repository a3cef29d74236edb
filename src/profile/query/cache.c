#include "cache.h"

void query_cache_clear_tree(struct query_cache *cache)
{
    vec_free(&cache->tree.nodes);
    vec_free(&cache->tree.recurs);
    vec_free(&cache->tree.held);
    cache->tree.cache_key = 0;
}

static void free_cache(struct query_cache *cache)
{
    name_filter_free(&cache->filter);
    stack_test_cache_free(&cache->tests);
    query_cache_clear_tree(cache);
    scratch_release(&cache->scratch, 0);
    free(cache);
}

struct query_cache *query_cache_of(struct history *history)
{
    if (!history->cache) {
        history->cache = mem_zalloc(1, sizeof *history->cache);
        history->free_cache = free_cache;
    }
    return history->cache;
}
