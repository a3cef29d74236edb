#include "cache_key.h"

#include "../history/id_index.h"

#include <symtop/map.h>

#include <string.h>

static uint64_t cache_key_word(uint64_t cache_key, uint64_t word)
{
    return hash_mix(hash_step(cache_key, word));
}

static uint64_t cache_key_text(uint64_t cache_key, const char *text)
{
    return cache_key_word(cache_key, text ? hash_bytes(text, strlen(text)) + 1 : 0);
}

static uint64_t cache_key_zoom(uint64_t cache_key, const struct zoom *zoom)
{
    cache_key = cache_key_word(cache_key, zoom->kind);
    switch (zoom->kind) {
    case ZOOM_FUNCTION:
        return cache_key_word(cache_key, (uintptr_t)zoom->function);
    case ZOOM_PATH:
        for (size_t i = 0; i < zoom->path_length; i++)
            cache_key = cache_key_word(cache_key, (uintptr_t)zoom->path[i]);
        return cache_key_word(cache_key, zoom->bottom_up);
    case ZOOM_THREAD_NAME:
    case ZOOM_MODULE:
    case ZOOM_CGROUP:
    case ZOOM_USER:
    case ZOOM_TITLE:
        return cache_key_text(cache_key, zoom->name);
    default:
        return cache_key_word(cache_key, zoom->id);
    }
}

uint64_t cache_key_frames(const struct query *query, const struct symbolizer *symbolizer)
{
    uint32_t epoch = query->inline_frames ? symbolizer->line_epoch : symbolizer->epoch;
    uint64_t cache_key = cache_key_word(cache_key_word(1, epoch), query->inline_frames);
    return cache_key_word(cache_key_word(cache_key, query->hide_kernel), query->hide_user) | 1;
}

uint64_t cache_key_condition(const struct query *query, const struct symbolizer *symbolizer,
                             const struct zoom *zoom)
{
    uint64_t cache_key = cache_key_frames(query, symbolizer);
    return (zoom ? cache_key_zoom(cache_key, zoom) : cache_key_text(cache_key, query->filter)) | 1;
}

uint64_t cache_key_selection(const struct query *query, const struct symbolizer *symbolizer)
{
    const char *const texts[] = {query->filter,    query->comms,   query->dsos, query->symbols,
                                 query->processes, query->cgroups, query->users};
    uint64_t cache_key = cache_key_frames(query, symbolizer);
    cache_key = cache_key_word(cache_key_word(cache_key, query->event), query->states);
    cache_key = cache_key_word(cache_key, query->frames);
    cache_key = cache_key_word(cache_key, query->hide_idle);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        cache_key = cache_key_text(cache_key, texts[i]);
    for (size_t i = 0; i < query->zoom_count; i++)
        cache_key = cache_key_zoom(cache_key, &query->zooms[i]);
    return cache_key | 1;
}
