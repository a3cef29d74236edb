#include "names.h"
#include "object_internal.h"

struct object *object_new(struct object_store *store, enum object_kind kind, const char *name,
                          const char *path)
{
    struct object *object = mem_zalloc(1, sizeof *object);
    object->store = store;
    object->kind = kind;
    object->uses = 1;
    object->name = mem_strdup(name);
    object->path = mem_strdup(path);
    pthread_mutex_init(&object->lock, NULL);
    pthread_mutex_lock(&store->list_lock);
    object->id = (uint32_t)store->objects.count;
    vec_push(&store->objects, object);
    pthread_mutex_unlock(&store->list_lock);
    return object;
}

void object_free(struct object *object)
{
    if (object->operations)
        object->operations->release(object);
    range_names_free(&object->added);
    map_free(&object->spellings);
    string_pool_free(&object->strings);
    free(object->name);
    free(object->path);
    free(object);
}

void object_use(struct object *object)
{
    if (object)
        object->uses++;
}

void object_unuse(struct object *object)
{
    if (object)
        object->uses--;
}

void object_ref(struct object *object)
{
    if (object)
        object->references++;
}

void object_unref(struct object *object)
{
    if (object)
        object->references--;
}

void object_keep_name(struct object *object, uint64_t address)
{
    (void)object, (void)address;
}

uint32_t object_id(const struct object *object)
{
    return object->id;
}

enum object_kind object_kind(const struct object *object)
{
    return object->kind;
}

const char *object_name(const struct object *object)
{
    return object->name;
}

const char *object_path(const struct object *object)
{
    return object->path;
}

uint64_t object_generation(const struct object *object)
{
    return object->generation;
}

size_t object_build_id(const struct object *object, const uint8_t **build_id)
{
    *build_id = object->build_id.bytes;
    return object->build_id.size;
}

const char *object_keep_string(struct object *object, const char *text)
{
    return string_pool_text(&object->strings, string_pool_add(&object->strings, text));
}

void object_spell(struct object *object, const char *raw, const char **full, const char **brief)
{
    struct string_pool *strings = &object->strings;
    uint64_t ids = map_get(&object->spellings, (uintptr_t)raw);
    if (!ids) {
        char *demangled = name_demangle(raw);
        char *shortened = name_shorten(demangled ? demangled : raw);
        uint64_t full_id = string_pool_add(strings, demangled ? demangled : raw);
        ids = (full_id + 1) << 32 | string_pool_add(strings, shortened);
        map_put(&object->spellings, (uintptr_t)raw, ids);
        free(demangled);
        free(shortened);
    }
    *full = string_pool_text(strings, (uint32_t)(ids >> 32) - 1);
    *brief = string_pool_text(strings, (uint32_t)ids);
}

void object_add_symbol(struct object *object, uint64_t start, uint64_t size, const char *name)
{
    object_add_module_symbol(object, start, size, name, NULL);
}

void object_add_module_symbol(struct object *object, uint64_t start, uint64_t size,
                              const char *name, const char *module)
{
    pthread_mutex_lock(&object->lock);
    bool changed = range_names_add(&object->added, start, size, object_keep_string(object, name),
                                   module ? object_keep_string(object, module) : NULL);
    pthread_mutex_unlock(&object->lock);
    if (changed) {
        object->store->name_bytes += 2 * strlen(name) + 200;
        object->generation++;
        object->store->generation++;
    }
}

static bool has_only_added_names(const struct object *object)
{
    return !object->operations || object->added.tree;
}

void object_symbol(struct object *object, uint64_t address, struct symbol *symbol)
{
    *symbol = (struct symbol){.module = object->name};
    if (object->script) {
        script_object_symbol(object, symbol);
        return;
    }
    pthread_mutex_lock(&object->lock);
    if (has_only_added_names(object))
        range_names_find(&object->added, address, symbol);
    else
        object->operations->find_symbol(object, address, symbol);
    if (symbol->name)
        object_spell(object, symbol->name, &symbol->name, &symbol->short_name);
    pthread_mutex_unlock(&object->lock);
}

bool object_is_stale(struct object *object)
{
    pthread_mutex_lock(&object->lock);
    bool stale = !has_only_added_names(object) && object->operations->is_stale &&
                 object->operations->is_stale(object);
    pthread_mutex_unlock(&object->lock);
    return stale;
}

struct advice object_name_advice(struct object *object)
{
    if (object->kind == OBJECT_UNKNOWN)
        return (struct advice){"the address lies in no mapping that symtop knows of",
                               "if records were lost, raise -m; a few are usual during exec"};
    struct advice advice = {"the input has no name for this code",
                            "record again, with the program's symbols or JIT map in place"};
    pthread_mutex_lock(&object->lock);
    if (!has_only_added_names(object) && object->operations->name_advice)
        advice = object->operations->name_advice(object);
    pthread_mutex_unlock(&object->lock);
    return advice;
}
