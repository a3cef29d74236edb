#include "object.h"

#include "names.h"

/* The word of counts. Whoever sets the last bit puts the object on the list to review. */
#define ONE_REFERENCE UINT64_C(1)
#define ONE_USE (UINT64_C(1) << 32)
#define IS_LISTED (UINT64_C(1) << 63)
#define REFERENCES (ONE_USE - ONE_REFERENCE)
#define USES (IS_LISTED - ONE_USE)

#define MAX_INDEX_KEYS 32
/* What tables and the allocator add to an object, and to a string. */
#define OBJECT_OVERHEAD 256
#define STRING_OVERHEAD 64

struct object *object_new(struct object_store *store, enum object_kind kind, const char *name,
                          const char *path)
{
    struct object *object = mem_zalloc(1, sizeof *object);
    object->store = store;
    object->kind = kind;
    object->counts = ONE_USE;
    object->name = mem_strdup(name);
    object->path = mem_strdup(path);
    pthread_mutex_init(&object->lock, NULL);
    pthread_mutex_lock(&store->list_lock);
    object->id = store->next_id++;
    LIST_INSERT_HEAD(&store->objects, object, in_store);
    pthread_mutex_unlock(&store->list_lock);
    return object;
}

void object_free(struct object *object)
{
    pthread_mutex_lock(&object->store->list_lock);
    LIST_REMOVE(object, in_store);
    pthread_mutex_unlock(&object->store->list_lock);
    object->store->name_bytes -= object->counted_bytes;
    if (object->operations)
        object->operations->release(object);
    range_names_free(&object->added);
    kept_names_free(&object->kept);
    map_free(&object->display_names);
    string_pool_free(&object->strings);
    vec_free(&object->index_keys);
    free(object->name);
    free(object->path);
    free(object);
}

static void index_remove(struct object *object, uint64_t key)
{
    if (map_get_pointer(&object->store->index, key) == object)
        map_remove(&object->store->index, key);
}

void object_index_add(struct object *object, uint64_t key)
{
    if (map_get_pointer(&object->store->index, key) == object)
        return;
    if (object->index_keys.count == MAX_INDEX_KEYS) {
        uint64_t *oldest = object->index_keys.items + 1;
        index_remove(object, *oldest);
        memmove(oldest, oldest + 1, (--object->index_keys.count - 1) * sizeof *oldest);
    }
    vec_push(&object->index_keys, key);
    map_put_pointer(&object->store->index, key, object);
}

bool object_free_if_unwanted(struct object *object)
{
    struct object_store *store = object->store;
    pthread_mutex_lock(&store->index_lock);
    bool is_unwanted = object->counts == 0;
    for (size_t i = 0; is_unwanted && i < object->index_keys.count; i++)
        index_remove(object, object->index_keys.items[i]);
    pthread_mutex_unlock(&store->index_lock);
    if (is_unwanted)
        object_free(object);
    return is_unwanted;
}

static void list_for_review(struct object *object)
{
    /* Once it is on the list, the object may be freed at any moment. */
    struct object_store *store = object->store;
    object->next_to_review = store->to_review;
    while (!atomic_compare_exchange_weak(&store->to_review, &object->next_to_review, object))
        continue;
    sem_post(&store->review_is_due);
}

void object_ask_for_review(struct object *object)
{
    if (!(atomic_fetch_or(&object->counts, IS_LISTED) & IS_LISTED))
        list_for_review(object);
}

void object_store_review(struct object_store *store, void (*visit)(void *, struct object *),
                         void *context)
{
    struct object *oldest = NULL, *next;
    for (struct object *object = atomic_exchange(&store->to_review, NULL); object; object = next) {
        next = object->next_to_review;
        object->next_to_review = oldest;
        oldest = object;
    }
    for (struct object *object = oldest; object; object = next) {
        next = object->next_to_review;
        object->counts &= ~IS_LISTED;
        visit(context, object);
    }
}

static void drop_count(struct object *object, uint64_t one)
{
    uint64_t before = object->counts, after;
    do {
        after = before - one;
        if (!(after & USES) && (one == ONE_USE || !(after & REFERENCES)))
            after |= IS_LISTED;
    } while (!atomic_compare_exchange_weak(&object->counts, &before, after));
    if (after & ~before & IS_LISTED)
        list_for_review(object);
}

void object_use(struct object *object)
{
    if (object)
        object->counts += ONE_USE;
}

void object_unuse(struct object *object)
{
    if (object)
        drop_count(object, ONE_USE);
}

void object_ref(struct object *object)
{
    if (object)
        object->counts += ONE_REFERENCE;
}

void object_unref(struct object *object)
{
    if (object)
        drop_count(object, ONE_REFERENCE);
}

bool object_is_used(const struct object *object)
{
    return object->counts & USES;
}

bool object_is_referenced(const struct object *object)
{
    return object->counts & REFERENCES;
}

void object_keep_name(struct object *object, uint64_t address)
{
    if (!object || !(object->elf || object->jit))
        return;
    pthread_mutex_lock(&object->lock);
    kept_names_add(&object->kept, address);
    pthread_mutex_unlock(&object->lock);
}

void object_save_kept_names(struct object *object)
{
    kept_names_save(&object->kept, object->operations->find_symbol, object);
}

void object_recount(struct object *object)
{
    size_t bytes = object->added.bytes;
    if (object->is_counted || object->kind == OBJECT_JIT || object->added.tree)
        bytes += object->string_bytes + object->display_names.capacity * sizeof(struct map_slot);
    if (object->is_counted)
        bytes += sizeof *object + OBJECT_OVERHEAD + strlen(object->name) + strlen(object->path) +
                 kept_names_size(&object->kept) +
                 (object->operations ? object->operations->size(object) : 0);
    object->store->name_bytes += bytes - object->counted_bytes;
    object->counted_bytes = bytes;
}

struct object_source *object_source_copy(const struct object_source *source)
{
    size_t path_size = strlen(source->path) + 1;
    struct object_source *copy = mem_zalloc(1, sizeof *copy + path_size + source->build_id_size);
    uint8_t *path = (uint8_t *)(copy + 1), *build_id = path + path_size;
    *copy = *source;
    copy->path = memcpy(path, source->path, path_size);
    copy->build_id = build_id;
    if (source->build_id_size)
        memcpy(build_id, source->build_id, source->build_id_size);
    return copy;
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

uint32_t object_string_id(struct object *object, const char *text)
{
    size_t count = object->strings.texts.count;
    uint32_t id = string_pool_add(&object->strings, text);
    if (id == count) {
        object->string_bytes += strlen(text) + STRING_OVERHEAD;
        object_recount(object);
    }
    return id;
}

const char *object_keep_string(struct object *object, const char *text)
{
    return string_pool_text(&object->strings, object_string_id(object, text));
}

void object_display_name(struct object *object, const char *raw, const char **full,
                         const char **brief)
{
    uint64_t key = hash_bytes(raw, strlen(raw)), ids = map_get(&object->display_names, key);
    if (!ids) {
        char *demangled = name_demangle(raw);
        char *shortened = name_shorten(demangled ? demangled : raw);
        uint64_t full_id = object_string_id(object, demangled ? demangled : raw);
        ids = (full_id + 1) << 32 | object_string_id(object, shortened);
        map_put(&object->display_names, key, ids);
        free(demangled);
        free(shortened);
    }
    *full = string_pool_text(&object->strings, (uint32_t)(ids >> 32) - 1);
    *brief = string_pool_text(&object->strings, (uint32_t)ids);
}

void object_add_symbol(struct object *object, uint64_t start, uint64_t size, const char *name)
{
    object_add_module_symbol(object, start, size, name, NULL);
}

void object_add_module_symbol(struct object *object, uint64_t start, uint64_t size,
                              const char *name, const char *module)
{
    pthread_mutex_lock(&object->lock);
    bool changed = range_names_add(&object->added, start, size, name,
                                   module ? object_keep_string(object, module) : NULL);
    object_recount(object);
    pthread_mutex_unlock(&object->lock);
    if (changed) {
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
    /* Its name is as the runtime gave it, and never changes. */
    if (object->script) {
        object->operations->find_symbol(object, address, symbol);
        return;
    }
    pthread_mutex_lock(&object->lock);
    if (has_only_added_names(object))
        range_names_find(&object->added, address, symbol);
    else
        object->operations->find_symbol(object, address, symbol);
    if (symbol->name && object->jit && object->string_bytes > MAX_JIT_STRING_BYTES &&
        !map_get(&object->display_names, hash_bytes(symbol->name, strlen(symbol->name))))
        symbol->name = NULL;
    if (symbol->name)
        object_display_name(object, symbol->name, &symbol->name, &symbol->short_name);
    pthread_mutex_unlock(&object->lock);
    if (symbol->loading && object->store->has_stopped_waiting) {
        symbol->loading = false;
        object_store_tell_of_stop(object->store);
    }
}

void object_prefetch(struct object *object)
{
    pthread_mutex_lock(&object->lock);
    if (object->operations && object->operations->prefetch)
        object->operations->prefetch(object);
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
    else if (object->added_advice.cause)
        advice = object->added_advice;
    pthread_mutex_unlock(&object->lock);
    return advice;
}

void object_set_name_advice(struct object *object, struct advice advice)
{
    pthread_mutex_lock(&object->lock);
    if (!object->added_advice.cause && *advice.cause)
        object->added_advice = (struct advice){object_keep_string(object, advice.cause),
                                               object_keep_string(object, advice.remedy)};
    pthread_mutex_unlock(&object->lock);
}

void object_changed(struct object *object)
{
    object->generation++;
    object->store->generation++;
    object_store_notify(object->store);
}

void object_store_notify(struct object_store *store)
{
    pthread_mutex_lock(&store->listener_lock);
    if (store->changed)
        store->changed(store->changed_context);
    pthread_mutex_unlock(&store->listener_lock);
}

void object_store_raise(struct object_store *store, struct notice notice)
{
    pthread_mutex_lock(&store->listener_lock);
    if (store->raise)
        store->raise(store->raise_context, &notice);
    pthread_mutex_unlock(&store->listener_lock);
}

void object_store_tell_of_stop(struct object_store *store)
{
    if (!atomic_exchange(&store->has_told_of_stop, true))
        object_store_raise(store, notice_make(NOTICE_NAMES_CUT_SHORT));
}
