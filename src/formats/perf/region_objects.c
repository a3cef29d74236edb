#include "region_objects.h"

#include <symtop/text.h>

static size_t parse_build_id(const char *hex, uint8_t build_id[BUILD_ID_MAX])
{
    size_t size = MIN(strlen(hex) / 2, BUILD_ID_MAX);
    for (size_t i = 0; i < size; i++)
        build_id[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    return size;
}

static struct object *open_file(struct object_store *store, const struct region_note *note,
                                uint64_t *bias)
{
    uint8_t build_id[BUILD_ID_MAX];
    struct object_source source = {.start = note->start,
                                   .end = note->start + note->size,
                                   .file_offset = note->file_offset,
                                   .path = note->path,
                                   .major = (uint32_t)note->major,
                                   .minor = (uint32_t)note->minor,
                                   .inode = note->inode,
                                   .inode_generation = note->inode_generation,
                                   .build_id = build_id,
                                   .build_id_size = parse_build_id(note->build_id, build_id),
                                   .has_stored_names = note->has_names,
                                   .stored_bias = note->bias};
    return object_store_open(store, &source, bias);
}

static struct object *open_kernel(struct region_objects *objects, const struct region_note *note)
{
    if (!objects->knows_kernel) {
        struct kernel_identity kernel = {.address = note->start, .names_follow = true};
        text_copy(kernel.symbol, sizeof kernel.symbol, note->name);
        kernel.build_id_size = parse_build_id(note->build_id, kernel.build_id);
        object_store_set_kernel(objects->store, &kernel);
        objects->knows_kernel = true;
    }
    return object_store_kernel(objects->store);
}

static struct object *open_named(struct region_objects *objects, const struct region_note *note,
                                 const struct region_object *region)
{
    const struct region_object *first = map_get_pointer(&objects->named, note->object);
    if (first) {
        object_use(first->object);
        return first->object;
    }
    map_put_pointer(&objects->named, note->object, region);
    enum object_kind kind = note->source == REGION_JIT ? OBJECT_JIT
                            : note->is_module          ? OBJECT_KERNEL
                                                       : OBJECT_ELF;
    return object_store_new_named(objects->store, kind, note->name);
}

static struct object *open_script(struct object_store *store, const struct region_note *note)
{
    struct script_function function = {.runtime = (enum script_runtime)note->runtime,
                                       .name = note->name,
                                       .file = note->file,
                                       .path = note->path};
    return object_store_script(store, &function);
}

void region_objects_add(struct region_objects *objects, const struct region_note *note)
{
    struct region_object *region = mem_zalloc(1, sizeof *region);
    *region = (struct region_object){.bias = note->bias, .number = note->object};
    if (note->source == REGION_FILE) {
        region->object = open_file(objects->store, note, &region->bias);
    } else if (note->source == REGION_JIT || note->source == REGION_NAMED) {
        region->object = open_named(objects, note, region);
        region->takes_names = true;
    } else if (note->source == REGION_SCRIPT && note->runtime < SCRIPT_RUNTIME_COUNT) {
        region->object = open_script(objects->store, note);
    } else {
        region->takes_names = note->source == REGION_KERNEL;
        region->object =
            region->takes_names ? open_kernel(objects, note) : object_store_unknown(objects->store);
        object_use(region->object);
    }
    map_put_pointer(&objects->regions, objects->count++, region);
}

bool region_objects_name(struct region_objects *objects, const struct name_note *note)
{
    const struct region_object *region = region_objects_get(objects, note->region);
    if (!region || !region->takes_names)
        return false;
    object_add_module_symbol(region->object, note->start, note->size, note->name, note->module);
    return true;
}

bool region_objects_name_in_file(struct region_objects *objects, const struct name_note *note)
{
    const struct region_object *region = region_objects_get(objects, note->region);
    if (region)
        object_add_stored_symbol(region->object, note->start, note->size, note->name);
    return region;
}

static void clear_places(struct region_objects *objects)
{
    for (int i = 0; i < objects->place_count; i++) {
        free((char *)objects->places[i].file);
        free((char *)objects->places[i].function);
    }
    objects->place_count = 0;
}

bool region_objects_place(struct region_objects *objects, const struct place_note *note)
{
    const struct region_object *region = region_objects_get(objects, note->region);
    if (!region || objects->place_count == MAX_INLINE_DEPTH)
        return false;
    objects->places[objects->place_count++] =
        (struct source_place){.function = *note->function ? mem_strdup(note->function) : NULL,
                              .file = *note->file ? mem_strdup(note->file) : NULL,
                              .line = (uint32_t)note->line};
    if (!*note->function) {
        object_add_stored_places(region->object, note->address, objects->places,
                                 objects->place_count);
        clear_places(objects);
    }
    return true;
}

static void release_region(struct region_object *region)
{
    object_unuse(region->object);
    free(region);
}

bool region_objects_end(struct region_objects *objects, uint64_t number)
{
    struct region_object *region = map_get_pointer(&objects->regions, number);
    if (!region)
        return false;
    if (map_get_pointer(&objects->named, region->number) == region)
        map_remove(&objects->named, region->number);
    map_remove(&objects->regions, number);
    release_region(region);
    return true;
}

void region_objects_free(struct region_objects *objects)
{
    map_each (slot, &objects->regions)
        release_region((struct region_object *)(uintptr_t)slot->value);
    clear_places(objects);
    map_free(&objects->regions);
    map_free(&objects->named);
}
