/* What the files of this folder share. Locks are taken in this order: the store's files, an
 * object's own, its CFI, its debug file, the store's list, the loader's. An object's own lock is
 * never held while a table loads. */
#ifndef OBJECTS_OBJECT_INTERNAL_H
#define OBJECTS_OBJECT_INTERNAL_H

#include "loader.h"
#include "range_names.h"

#include <symtop/objects.h>
#include <symtop/string_pool.h>

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define MAX_BUILD_ID_SIZE 64

struct build_id {
    uint8_t bytes[MAX_BUILD_ID_SIZE];
    size_t size;
};

/* What differs between the sources of names. Each is called with the object locked. */
struct object_operations {
    /* Fills in what it knows; `name` is the raw one, which must last until `spellings` is cleared.
     */
    void (*find_symbol)(struct object *object, uint64_t address, struct symbol *symbol);
    struct advice (*name_advice)(struct object *object);
    bool (*is_stale)(struct object *object); /* may be NULL */
    void (*release)(struct object *object);
};

struct object {
    struct object_store *store;
    const struct object_operations *operations; /* NULL where all names are added ones */
    uint32_t id;
    enum object_kind kind;
    char *name, *path;
    struct build_id build_id;
    _Atomic uint64_t generation;
    _Atomic uint32_t uses, references;
    /* At most one is set. */
    struct elf_object *elf;
    struct jit_object *jit;
    struct kernel_object *kernel;
    struct script_object *script;

    pthread_mutex_t lock;
    struct string_pool strings; /* all that were handed out */
    struct map spellings;       /* a raw name's address to the ids of its full and short forms */
    struct range_names added;
};

struct object_store {
    char *symfs;
    bool recorded;
    struct loader *loader;
    struct object *kernel, *unknown;
    _Atomic uint64_t generation;

    pthread_mutex_t files_lock;
    struct map files_by_source;  /* of struct known_source */
    struct map files_by_content; /* of objects */
    struct map jits_by_pid;
    struct map scripts;
    _Atomic size_t name_bytes, budget;

    pthread_mutex_t list_lock;
    VEC(struct object *) objects;
    VEC(struct object *) followed_jits;

    pthread_mutex_t listener_lock;
    void (*changed)(void *context);
    void *changed_context;
    void (*raise)(void *context, const struct notice *notice);
    void *raise_context;
};

struct object *object_new(struct object_store *store, enum object_kind kind, const char *name,
                          const char *path);
void object_free(struct object *object);
/* The first announces new names, the second new lines. The object must not be locked. */
void object_changed(struct object *object);
void object_store_notify(struct object_store *store);
/* These two need the object locked, and return strings that last. */
const char *object_keep_string(struct object *object, const char *text);
void object_spell(struct object *object, const char *raw, const char **full, const char **brief);

struct object *kernel_object_new(struct object_store *store, bool may_put_off);
/* Whether the store's kernel is the one that runs here. */
bool kernel_object_is_host(struct object *object);
/* Reads the kernel's symbols again if an address calls for it; unless `now`, only so often. */
void kernel_object_poll(struct object *object, bool now);

/* The same object for the same pid, whatever has become of the process. */
struct object *jit_object_of_pid(struct object_store *store, int32_t pid, int32_t mapped_by);
void jit_objects_poll(struct object_store *store);
struct advice jit_frame_advice(const struct object *object);

void script_object_symbol(const struct object *object, struct symbol *symbol);
int script_object_place(const struct object *object, uint64_t line, struct source_place *place);
int script_object_open_source(const struct object *object, const char *path);

static inline bool build_id_equals(const struct build_id *id, const void *bytes, size_t size)
{
    /* The kernel's records and perf's files hold 20 bytes: they cut longer ids and may pad
     * shorter ones with zeros, as `id` is. */
    return id->size && (size == id->size || size == 20) && memcmp(id->bytes, bytes, size) == 0;
}

#endif
