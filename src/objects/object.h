/* What every kind of object has, and the part of the store that objects share.
 *
 * Locks are taken in this order: the store's index, an object's own, its CFI, its debug file, a
 * file's contents, the store's list, the loader's. Neither of the first two is held while a table
 * loads, and the index's is held for no system call that can block. */
#ifndef OBJECTS_OBJECT_H
#define OBJECTS_OBJECT_H

#include "build_id.h"
#include "kept_names.h"
#include "range_names.h"

#include <symtop/objects.h>
#include <symtop/string_pool.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>

#define GENERATED_CODE_SLOTS 64
/* Strings that were handed out stay, and a compiler can invent names without end. */
#define MAX_JIT_STRING_BYTES ((size_t)64 << 20)

/* What differs between the sources of names. All but `release` are called with the object locked,
 * and may be NULL. */
struct object_operations {
    /* Fills in what it knows; `name` is the raw one, and need only last while the lock is held. */
    void (*find_symbol)(struct object *object, uint64_t address, struct symbol *symbol);
    struct advice (*name_advice)(struct object *object);
    bool (*is_stale)(struct object *object);
    void (*prefetch)(struct object *object);
    /* The bytes that stay for as long as the object does. */
    size_t (*size)(const struct object *object);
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
    _Atomic uint64_t counts; /* both in one word, so that they are read at one instant */
    /* At most one is set. */
    struct elf_object *elf;
    struct jit_object *jit;
    struct kernel_object *kernel;
    struct script_object *script;

    LIST_ENTRY(object) in_store;
    struct object *next_to_review;
    VEC(uint64_t) index_keys; /* under the index's lock */

    pthread_mutex_t lock;
    struct string_pool strings; /* all that were handed out */
    struct map display_names;   /* a raw name's hash to the ids of its full and short forms */
    struct range_names added;
    struct advice added_advice; /* in the strings */
    struct kept_names kept;
    size_t string_bytes, counted_bytes;
    bool is_counted; /* towards object_store_memory() */
    atomic_bool has_departed;
};

/* A mapped file that proved to hold no ELF object. */
struct generated_code {
    uint64_t key, checked;
};

struct object_store {
    char *symfs;
    bool recorded;
    struct loader *loader;
    struct reclaimer *reclaimer;
    struct object *_Atomic kernel; /* of the recording that is being read */
    struct object *unknown;
    _Atomic uint64_t generation, short_lived_files, reopened_files, departed_bytes;
    _Atomic size_t name_bytes, cache_bytes, budget;
    atomic_bool wants_lines, has_stopped_waiting, has_told_of_stop;

    /* Objects whose counts have fallen to 0, for the reclaimer. */
    struct object *_Atomic to_review;
    sem_t review_is_due;

    pthread_mutex_t index_lock;
    struct map index; /* hashes of mappings, contents, pids and functions, to their objects */
    struct generated_code generated_code[GENERATED_CODE_SLOTS];
    struct object *departed_files, *departed_jits; /* each with a use, or NULL */

    pthread_mutex_t list_lock;
    LIST_HEAD(, object) objects;
    uint32_t next_id;
    VEC(struct object *) followed_jits;

    pthread_mutex_t listener_lock;
    void (*changed)(void *context);
    void *changed_context;
    void (*raise)(void *context, const struct notice *notice);
    void *raise_context;
};

/* With one use. */
struct object *object_new(struct object_store *store, enum object_kind kind, const char *name,
                          const char *path);
/* For a store that is being freed. */
void object_free(struct object *object);
/* Returns whether it was freed, which it is unless it is used or referenced. */
bool object_free_if_unwanted(struct object *object);
bool object_is_used(const struct object *object);
bool object_is_referenced(const struct object *object);

/* Brings the object to the reclaimer's notice. The caller holds a count. */
void object_ask_for_review(struct object *object);
/* Visits, and takes off the list, each object that is to be reviewed. `visit` may free it. */
void object_store_review(struct object_store *store, void (*visit)(void *, struct object *),
                         void *context);

/* With the index locked. The index holds no count, so a finder takes one before it unlocks. An
 * object's first key stays; of many later ones, the oldest go. */
void object_index_add(struct object *object, uint64_t key);

/* The first announces new names, the second new lines. The object must not be locked. */
void object_changed(struct object *object);
void object_store_notify(struct object_store *store);
/* Says, once, that names are missing because of object_store_stop_waiting(). */
void object_store_tell_of_stop(struct object_store *store);
/* Starts loading names, so that the file is read while it is intact and its process is there. */
void object_prefetch(struct object *object);

/* The rest need the object locked. The first two return strings that last. */
const char *object_keep_string(struct object *object, const char *text);
void object_display_name(struct object *object, const char *raw, const char **full,
                         const char **brief);
uint32_t object_string_id(struct object *object, const char *text);
/* For a shrunk object whose file or process is gone for good. */
void object_mark_departed(struct object *object);
/* Copies the names of the kept addresses, so that the tables can go. */
void object_save_kept_names(struct object *object);
/* Brings its share of object_store_memory() up to date. */
void object_recount(struct object *object);

#endif
