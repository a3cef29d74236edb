/* The objects that a recording's regions stand for. Each is used until its region ends. Zeroed and
 * given a store, it is empty. */
#ifndef FORMATS_PERF_REGION_OBJECTS_H
#define FORMATS_PERF_REGION_OBJECTS_H

#include "notes.h"

#include <symtop/map.h>
#include <symtop/objects.h>

struct region_object {
    struct object *object;
    uint64_t bias;
    uint64_t number; /* the object's, in the file */
    bool takes_names;
};

struct region_objects {
    struct object_store *store;
    struct map regions; /* by number */
    uint64_t count;
    struct map named; /* an object's number to its first region */
    bool knows_kernel;
    struct source_place places[MAX_INLINE_DEPTH]; /* of one address, until its last comes */
    int place_count;
};

void region_objects_add(struct region_objects *objects, const struct region_note *note);
/* These four return false where there is no such region. */
bool region_objects_name(struct region_objects *objects, const struct name_note *note);
bool region_objects_name_in_file(struct region_objects *objects, const struct name_note *note);
bool region_objects_place(struct region_objects *objects, const struct place_note *note);
bool region_objects_end(struct region_objects *objects, uint64_t number);
void region_objects_free(struct region_objects *objects);

static inline const struct region_object *region_objects_get(const struct region_objects *objects,
                                                             uint64_t number)
{
    return map_get_pointer(&objects->regions, number);
}

#endif
