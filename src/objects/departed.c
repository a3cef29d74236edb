/* The names of deleted programs and of dead processes' generated code, gathered in one object of
 * each kind, so that ten thousand builds of one program cost as much as one. */
#include "object.h"

/* A full object is replaced, and is freed once no history refers to it. */
#define PART_OF_BUDGET 4

void object_mark_departed(struct object *object)
{
    if (!object->store->recorded && !atomic_exchange(&object->has_departed, true))
        object->store->departed_bytes += object->counted_bytes;
}

uint64_t object_store_departed_bytes(const struct object_store *store)
{
    return store->departed_bytes;
}

static bool is_full(struct object *object)
{
    pthread_mutex_lock(&object->lock);
    size_t bytes = object->counted_bytes;
    pthread_mutex_unlock(&object->lock);
    return bytes > object->store->budget / PART_OF_BUDGET;
}

/* With a use taken. */
static struct object *shared_object(struct object_store *store, bool is_jit)
{
    pthread_mutex_lock(&store->index_lock);
    struct object **shared = is_jit ? &store->departed_jits : &store->departed_files;
    if (!*shared || is_full(*shared)) {
        object_unuse(*shared);
        const char *name = is_jit ? "[jit]" : "[deleted]";
        *shared = object_new(store, is_jit ? OBJECT_JIT : OBJECT_ELF, name, name);
        (*shared)->is_counted = true;
    }
    struct object *object = *shared;
    object_use(object);
    pthread_mutex_unlock(&store->index_lock);
    return object;
}

bool frame_merge_departed(struct frame *frame)
{
    struct symbol symbol;
    if (!frame->object || !frame->object->has_departed || object_is_used(frame->object))
        return false;
    object_symbol(frame->object, frame->address, &symbol);
    if (!symbol.name)
        return false;
    struct object *shared = shared_object(frame->object->store, frame->object->jit);
    pthread_mutex_lock(&shared->lock);
    uint64_t address = object_string_id(shared, symbol.name) + UINT64_C(1);
    /* No frame has the address yet, so no name changes and the generation stays. */
    range_names_add(&shared->added, address, 1, symbol.name, NULL);
    object_recount(shared);
    pthread_mutex_unlock(&shared->lock);
    *frame = (struct frame){shared, address};
    return true;
}
