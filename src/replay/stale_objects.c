#include "stale_objects.h"

#include <symtop/text.h>

#include <stdio.h>
#include <string.h>

/* Past this all are forgotten, and one that is sampled again counts twice. */
#define MAX_SEEN 65536

static void list_name(struct stale_objects *stale, const char *name)
{
    size_t place = MIN(stale->count, LISTED_STALE_OBJECTS);
    stale->count++;
    for (; place && strcmp(name, stale->names[place - 1]) < 0; place--)
        if (place < LISTED_STALE_OBJECTS)
            memcpy(stale->names[place], stale->names[place - 1], sizeof *stale->names);
    if (place < LISTED_STALE_OBJECTS)
        text_copy(stale->names[place], sizeof *stale->names, name);
}

void stale_objects_note(struct stale_objects *stale, const struct batch *batch)
{
    map_each (slot, &batch->used) {
        struct object *object = (struct object *)(uintptr_t)slot->value;
        if (object_kind(object) == OBJECT_SCRIPT || map_get(&stale->seen, object_id(object)))
            continue;
        if (stale->seen.count == MAX_SEEN)
            map_clear(&stale->seen);
        map_put(&stale->seen, object_id(object), 1);
        if (object_is_stale(object))
            list_name(stale, object_name(object));
    }
}

struct notice stale_objects_notice(const struct stale_objects *stale)
{
    char names[sizeof stale->names + 2 * sizeof ", "] = "", more[32] = "";
    for (size_t i = 0; i < MIN(stale->count, LISTED_STALE_OBJECTS); i++) {
        size_t length = strlen(names);
        snprintf(names + length, sizeof names - length, "%s%s", i ? ", " : "", stale->names[i]);
    }
    if (stale->count > LISTED_STALE_OBJECTS)
        snprintf(more, sizeof more, " and %zu more", stale->count - LISTED_STALE_OBJECTS);
    return notice_make(NOTICE_CHANGED_FILES, names, more);
}

void stale_objects_free(struct stale_objects *stale)
{
    map_free(&stale->seen);
}
