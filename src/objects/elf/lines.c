/* Source places without waiting. Opening the DWARF and reading a compilation unit are left to the
 * loader; an address in a unit that has been read is answered at once. */
#include "dwarf_source.h"

#include <errno.h>

struct known_places {
    int count;
    struct source_place places[];
};

struct lines {
    /* Whoever holds this may also take the object's lock; the other way round, only try. */
    pthread_mutex_t dwarf_lock;
    struct dwarf_source *source;

    /* Under the object's lock. */
    bool is_absent, is_queued, has_source;
    struct map known;  /* address to struct known_places */
    struct map wanted; /* a set of addresses */
};

/* The object is locked. */
static const struct known_places *remember(struct object *object, uint64_t address,
                                           const struct source_place *places, int count)
{
    struct known_places *known = map_get_pointer(&object->elf->lines->known, address);
    if (known)
        return known;
    known = mem_zalloc(1, sizeof *known + (size_t)count * sizeof *places);
    known->count = count;
    for (int i = 0; i < count; i++) {
        struct source_place *place = &known->places[i];
        place->line = places[i].line;
        place->file = places[i].file ? object_keep_string(object, places[i].file) : NULL;
        if (places[i].function)
            object_spell(object, places[i].function, &place->function, &place->short_function);
    }
    map_put_pointer(&object->elf->lines->known, address, known);
    return known;
}

static struct dwarf_source *open_source(struct object *object)
{
    struct dwarf_source *source = dwarf_source_open(object, object->elf->file);
    return source ? source : dwarf_source_open(object, elf_object_debug_file(object));
}

static void answer(struct object *object, const struct map *wanted)
{
    map_each (slot, wanted) {
        if (loader_is_stopping(object->store->loader))
            return;
        struct source_place places[MAX_INLINE_DEPTH];
        int count = dwarf_source_places(object->elf->lines->source, slot->key, places);
        pthread_mutex_lock(&object->lock);
        remember(object, slot->key, places, count);
        pthread_mutex_unlock(&object->lock);
    }
}

static void load_lines(struct object *object)
{
    struct lines *lines = object->elf->lines;
    pthread_mutex_lock(&object->lock);
    lines->is_queued = false;
    bool was_fetched = object->elf->fetch_state == LOAD_DONE;
    pthread_mutex_unlock(&object->lock);

    pthread_mutex_lock(&lines->dwarf_lock);
    if (!lines->source)
        lines->source = open_source(object);
    pthread_mutex_lock(&object->lock);
    struct map wanted = {0};
    if (lines->source) {
        wanted = lines->wanted;
        lines->wanted = (struct map){0};
    } else {
        /* A fetch that is under way, or ended just now, leads to another try. */
        elf_object_fetch(object);
        lines->is_absent = was_fetched || object->elf->fetch_state == LOAD_NOT_ASKED;
    }
    lines->has_source = lines->source;
    bool has_news = lines->has_source || lines->is_absent;
    pthread_mutex_unlock(&object->lock);
    answer(object, &wanted);
    pthread_mutex_unlock(&lines->dwarf_lock);
    map_free(&wanted);
    if (has_news)
        object_store_notify(object->store);
}

static void request_lines(struct object *object)
{
    if (!object->elf->lines->is_queued)
        loader_submit(object->store->loader, LANE_LINES, load_lines, object);
    object->elf->lines->is_queued = true;
}

void lines_retry(struct object *object)
{
    if (object->elf->lines && !object->elf->lines->has_source)
        request_lines(object);
}

static const struct known_places *find_at_once(struct object *object, uint64_t address)
{
    struct lines *lines = object->elf->lines;
    const struct known_places *known = map_get_pointer(&lines->known, address);
    if (known || !lines->has_source || pthread_mutex_trylock(&lines->dwarf_lock) != 0)
        return known;
    struct source_place places[MAX_INLINE_DEPTH];
    if (dwarf_source_is_ready(lines->source, address))
        known =
            remember(object, address, places, dwarf_source_places(lines->source, address, places));
    pthread_mutex_unlock(&lines->dwarf_lock);
    return known;
}

int object_source_places(struct object *object, uint64_t address,
                         struct source_place places[MAX_INLINE_DEPTH])
{
    struct elf_object *elf = object->elf;
    if (object->script)
        return script_object_place(object, address, places);
    if (!elf || !elf->file)
        return 0;
    pthread_mutex_lock(&object->lock);
    if (!elf->lines) {
        elf->lines = mem_zalloc(1, sizeof *elf->lines);
        pthread_mutex_init(&elf->lines->dwarf_lock, NULL);
    }
    const struct known_places *known = find_at_once(object, address);
    int count = known ? known->count : elf->lines->is_absent ? 0 : -EAGAIN;
    if (known)
        memcpy(places, known->places, (size_t)count * sizeof *places);
    if (count < 0 && !map_get(&elf->lines->wanted, address)) {
        map_put(&elf->lines->wanted, address, true);
        request_lines(object);
    }
    pthread_mutex_unlock(&object->lock);
    return count;
}

void lines_free(struct lines *lines)
{
    if (!lines)
        return;
    dwarf_source_free(lines->source);
    map_each (slot, &lines->known)
        free((void *)(uintptr_t)slot->value);
    map_free(&lines->known);
    map_free(&lines->wanted);
    free(lines);
}
