#include "digest.h"

#include "id_index.h"

#include <symtop/map.h>

#include <string.h>

static uint64_t digest_word(uint64_t digest, uint64_t word)
{
    return hash_mix(hash_step(digest, word));
}

static uint64_t digest_text(uint64_t digest, const char *text)
{
    return digest_word(digest, text ? hash_bytes(text, strlen(text)) + 1 : 0);
}

static uint64_t digest_zoom(uint64_t digest, const struct zoom *zoom)
{
    digest = digest_word(digest, zoom->kind);
    switch (zoom->kind) {
    case ZOOM_FUNCTION:
        return digest_word(digest, (uintptr_t)zoom->function);
    case ZOOM_PATH:
        for (size_t i = 0; i < zoom->path_length; i++)
            digest = digest_word(digest, (uintptr_t)zoom->path[i]);
        return digest_word(digest, zoom->bottom_up);
    case ZOOM_THREAD_NAME:
    case ZOOM_MODULE:
        return digest_text(digest, zoom->name);
    default:
        return digest_word(digest, zoom->id);
    }
}

uint64_t digest_frames(const struct query *query, const struct naming *naming)
{
    uint32_t epoch = query->inline_frames ? naming->line_epoch : naming->epoch;
    uint64_t digest = digest_word(digest_word(1, epoch), query->inline_frames);
    return digest_word(digest_word(digest, query->hide_kernel), query->hide_user) | 1;
}

uint64_t digest_condition(const struct query *query, const struct naming *naming,
                          const struct zoom *zoom)
{
    uint64_t digest = digest_frames(query, naming);
    return (zoom ? digest_zoom(digest, zoom) : digest_text(digest, query->filter)) | 1;
}

uint64_t digest_selection(const struct query *query, const struct naming *naming)
{
    const char *const texts[] = {query->filter, query->comms, query->dsos, query->symbols};
    uint64_t digest = digest_frames(query, naming);
    digest = digest_word(digest_word(digest, query->event), query->states);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        digest = digest_text(digest, texts[i]);
    for (size_t i = 0; i < query->zoom_count; i++)
        digest = digest_zoom(digest, &query->zooms[i]);
    return digest | 1;
}
