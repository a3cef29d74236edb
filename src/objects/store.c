#include "object_internal.h"

#include <elf.h>
#include <libelf.h>

struct object_store *object_store_new(const struct object_store_options *options)
{
    struct object_store *store = mem_zalloc(1, sizeof *store);
    elf_version(EV_CURRENT);
    store->symfs = options->symfs ? mem_strdup(options->symfs) : NULL;
    store->recorded = options->recorded;
    store->budget = SIZE_MAX;
    store->loader = loader_new();
    pthread_mutex_init(&store->files_lock, NULL);
    pthread_mutex_init(&store->list_lock, NULL);
    pthread_mutex_init(&store->listener_lock, NULL);
    store->unknown = object_store_new_named(store, OBJECT_UNKNOWN, "[unknown]");
    store->kernel = kernel_object_new(store, options->puts_off_kernel_names);
    return store;
}

void object_store_free(struct object_store *store)
{
    if (!store)
        return;
    loader_free(store->loader);
    vec_each (object, &store->objects)
        object_free(*object);
    vec_free(&store->objects);
    vec_free(&store->followed_jits);
    map_each (slot, &store->files_by_source)
        free((void *)(uintptr_t)slot->value);
    map_free(&store->files_by_source);
    map_free(&store->files_by_content);
    map_free(&store->jits_by_pid);
    map_free(&store->scripts);
    free(store->symfs);
    free(store);
}

struct object *object_store_kernel(struct object_store *store)
{
    return store->kernel;
}

struct object *object_store_unknown(struct object_store *store)
{
    return store->unknown;
}

struct object *object_store_new_named(struct object_store *store, enum object_kind kind,
                                      const char *name)
{
    return object_new(store, kind, name, name);
}

uint64_t object_store_generation(const struct object_store *store)
{
    return store->generation;
}

void object_store_on_change(struct object_store *store, void (*changed)(void *), void *context)
{
    pthread_mutex_lock(&store->listener_lock);
    store->changed = changed;
    store->changed_context = context;
    pthread_mutex_unlock(&store->listener_lock);
}

void object_store_on_notice(struct object_store *store,
                            void (*raise)(void *context, const struct notice *notice),
                            void *context)
{
    pthread_mutex_lock(&store->listener_lock);
    store->raise = raise;
    store->raise_context = context;
    pthread_mutex_unlock(&store->listener_lock);
}

size_t object_store_memory(const struct object_store *store)
{
    return store->name_bytes;
}

void object_store_set_budget(struct object_store *store, size_t bytes)
{
    store->budget = bytes;
}

bool object_store_is_full(const struct object_store *store)
{
    return store->name_bytes > store->budget;
}

void object_store_stop_waiting(struct object_store *store)
{
    loader_stop(store->loader);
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

void object_store_poll(struct object_store *store)
{
    jit_objects_poll(store);
    kernel_object_poll(store->kernel, false);
}

void object_store_settle(struct object_store *store)
{
    /* A look that is under way may have begun before the last lines were written. */
    loader_wait(store->loader);
    jit_objects_poll(store);
    kernel_object_poll(store->kernel, true);
    loader_wait(store->loader);
}
