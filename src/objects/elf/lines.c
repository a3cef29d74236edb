/* Source places without waiting. Opening the DWARF and reading a compilation unit are left to the
 * loader; an address in a unit that has been read is answered at once. */
#include "dwarf_source.h"

#include <symtop/bounded_call.h>
#include <symtop/clock.h>

#include <errno.h>

#define ALLOCATION_OVERHEAD 16

struct known_places {
    int count;
    struct source_place places[];
};

struct object_lines {
    /* Whoever holds this may also take the object's lock; the other way round, only try. */
    pthread_mutex_t dwarf_lock;
    struct dwarf_source *source;

    /* Under the object's lock. */
    bool is_absent, is_queued, has_source;
    struct map known;  /* address to struct known_places */
    struct map wanted; /* a set of addresses */
    size_t known_bytes;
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
    object->elf->lines->known_bytes +=
        sizeof *known + (size_t)count * sizeof *places + ALLOCATION_OVERHEAD;
    for (int i = 0; i < count; i++) {
        struct source_place *place = &known->places[i];
        place->line = places[i].line;
        place->file = places[i].file ? object_keep_string(object, places[i].file) : NULL;
        if (places[i].function)
            object_display_name(object, places[i].function, &place->function,
                                &place->short_function);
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
    struct object_lines *lines = object->elf->lines;
    pthread_mutex_lock(&object->lock);
    lines->is_queued = false;
    bool was_fetched = object->elf->fetch_state == LOAD_DONE;
    pthread_mutex_unlock(&object->lock);

    pthread_mutex_lock(&lines->dwarf_lock);
    enum bounded_wait usual = bounded_calls_set_thread_wait(WAIT_LONG);
    if (!lines->source)
        lines->source = open_source(object);
    bounded_calls_set_thread_wait(usual);
    pthread_mutex_lock(&object->lock);
    struct map wanted = {0};
    if (lines->source) {
        wanted = lines->wanted;
        lines->wanted = (struct map){0};
    } else {
        /* A fetch that is under way, or ended just now, leads to another try. */
        elf_object_fetch(object);
        lines->is_absent = was_fetched || object->elf->fetch_state == LOAD_NOT_ASKED;
        if (lines->is_absent)
            map_free(&lines->wanted);
    }
    lines->has_source = lines->source;
    bool has_answers = lines->has_source || lines->is_absent;
    pthread_mutex_unlock(&object->lock);
    answer(object, &wanted);
    pthread_mutex_unlock(&lines->dwarf_lock);
    map_free(&wanted);
    if (has_answers)
        object_store_notify(object->store);
}

static void request_lines(struct object *object)
{
    if (!object->elf->lines->is_queued)
        loader_submit(object->store->loader, QUEUE_LINES, load_lines, object);
    object->elf->lines->is_queued = true;
}

void lines_retry(struct object *object)
{
    if (object->elf->lines && !object->elf->lines->has_source)
        request_lines(object);
}

static const struct known_places *find_at_once(struct object *object, uint64_t address)
{
    struct object_lines *lines = object->elf->lines;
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

static void make_lines(struct elf_object *elf)
{
    if (elf->lines)
        return;
    elf->lines = mem_zalloc(1, sizeof *elf->lines);
    elf->lines->is_absent = !elf->file;
    pthread_mutex_init(&elf->lines->dwarf_lock, NULL);
}

void object_add_stored_places(struct object *object, uint64_t address,
                              const struct source_place *places, int count)
{
    if (!object->elf)
        return;
    pthread_mutex_lock(&object->lock);
    make_lines(object->elf);
    remember(object, address, places, count);
    object_recount(object);
    pthread_mutex_unlock(&object->lock);
    /* A query may have found no lines for it before. */
    object->generation++;
    object->store->generation++;
}

/* Returns NULL where they are absent or have been asked for. */
static const struct known_places *find_or_request(struct object *object, uint64_t address)
{
    struct elf_object *elf = object->elf;
    make_lines(elf);
    const struct known_places *known = find_at_once(object, address);
    if (!known && !elf->lines->is_absent && !map_get(&elf->lines->wanted, address)) {
        map_put(&elf->lines->wanted, address, true);
        request_lines(object);
    }
    return known;
}

int object_source_places(struct object *object, uint64_t address,
                         struct source_place places[MAX_INLINE_DEPTH])
{
    struct elf_object *elf = object->elf;
    if (object->script)
        return script_object_place(object, address, places);
    if (!object_has_elf_addresses(object))
        return 0;
    pthread_mutex_lock(&object->lock);
    if (!elf->lines || !map_get(&elf->lines->known, address))
        elf->asked_at = clock_now();
    const struct known_places *known = find_or_request(object, address);
    int count = known ? known->count : elf->lines && elf->lines->is_absent ? 0 : -EAGAIN;
    if (known)
        memcpy(places, known->places, (size_t)count * sizeof *places);
    pthread_mutex_unlock(&object->lock);
    if (count >= 0 || !object->store->has_stopped_waiting)
        return count;
    object_store_tell_of_stop(object->store);
    return 0;
}

static bool is_settled(struct object *object, uint64_t address)
{
    return find_or_request(object, address) || object->elf->lines->is_absent;
}

bool lines_load_kept(struct object *object)
{
    return kept_names_check_unsaved(&object->kept, is_settled, object);
}

bool lines_have_source(const struct object_lines *lines)
{
    return lines && lines->has_source;
}

void lines_close_source(struct object_lines *lines)
{
    if (!lines)
        return;
    dwarf_source_free(lines->source);
    lines->source = NULL;
    lines->has_source = false;
}

size_t lines_size(const struct object_lines *lines)
{
    return lines ? sizeof *lines + lines->known_bytes +
                       lines->known.capacity * sizeof(struct map_slot)
                 : 0;
}

void lines_free(struct object_lines *lines)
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
