#include "../jit/jit.h"
#include "../kernel/kernel.h"
#include "../loader.h"
#include "../object.h"
#include "reclaimer.h"

#include <symtop/bounded_call.h>

#include <elf.h>
#include <libelf.h>

struct object_store *object_store_new(const struct object_store_options *options)
{
    struct object_store *store = mem_zalloc(1, sizeof *store);
    elf_version(EV_CURRENT);
    store->symfs = options->symfs ? mem_strdup(options->symfs) : NULL;
    store->recorded = options->recorded;
    store->budget = SIZE_MAX;
    store->loader = loader_new(store);
    bounded_calls_set_wait(options->recorded ? WAIT_VERY_LONG : WAIT_BRIEFLY);
    sem_init(&store->review_is_due, 0, 0);
    pthread_mutex_init(&store->index_lock, NULL);
    pthread_mutex_init(&store->list_lock, NULL);
    pthread_mutex_init(&store->listener_lock, NULL);
    store->unknown = object_new(store, OBJECT_UNKNOWN, "[unknown]", "[unknown]");
    store->kernel = kernel_object_new(store, options);
    store->reclaimer = reclaimer_new(store);
    return store;
}

void object_store_free(struct object_store *store)
{
    if (!store)
        return;
    object_store_on_change(store, NULL, NULL);
    object_store_on_notice(store, NULL, NULL);
    loader_stop(store->loader);
    bounded_calls_set_wait(WAIT_A_MOMENT);
    reclaimer_free(store->reclaimer);
    /* A job that is stuck in a library may yet wake, and must find the store there. */
    if (!loader_free(store->loader))
        return;
    for (struct object *object = LIST_FIRST(&store->objects), *next; object; object = next) {
        next = LIST_NEXT(object, in_store);
        object_free(object);
    }
    bounded_calls_set_wait(WAIT_BRIEFLY);
    vec_free(&store->followed_jits);
    map_free(&store->index);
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
    struct object *object = object_new(store, kind, name, name);
    object->is_counted = true;
    object_recount(object);
    return object;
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

bool object_store_is_recorded(const struct object_store *store)
{
    return store->recorded;
}

void object_store_want_lines(struct object_store *store)
{
    store->wants_lines = true;
}

size_t object_store_memory(const struct object_store *store)
{
    return store->name_bytes + store->cache_bytes;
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
    store->has_stopped_waiting = true;
    bounded_calls_set_wait(WAIT_A_MOMENT);
    loader_stop(store->loader);
}

uint64_t object_store_short_lived_files(const struct object_store *store)
{
    return store->short_lived_files;
}

uint64_t object_store_recoveries(const struct object_store *store)
{
    return store->reopened_files + bounded_calls_recovered();
}

void object_store_poll(struct object_store *store)
{
    jit_objects_poll(store);
    kernel_object_poll(store->kernel, false);
    reclaimer_poll(store->reclaimer);
}

void object_store_settle(struct object_store *store)
{
    /* A look that is under way may have begun before the last lines were written. */
    bool is_complete = loader_wait(store->loader);
    jit_objects_poll(store);
    kernel_object_poll(store->kernel, true);
    if (!loader_wait(store->loader) || !is_complete)
        object_store_tell_of_stop(store);
}
