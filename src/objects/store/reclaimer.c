#include "reclaimer.h"

#include "../elf/elf_object.h"
#include "../jit/jit.h"

#include <symtop/clock.h>
#include <symtop/procfs.h>
#include <symtop/thread_start.h>

#include <time.h>

#define SHORTEST_PAUSE (10 * NS_PER_MS)

/* An unused object keeps its file and its tables this long, in case its program runs again. */
#define FILE_IDLE_TIME (2 * NS_PER_S)
#define TABLES_IDLE_TIME (60 * NS_PER_S)
#define MAX_IDLE_OBJECTS 512
/* A program that this many processes have run keeps its tables for a moment whatever the budget. */
#define FREQUENT_MAPPERS 3

/* Deleted files that symtop alone may be holding get this much of each filesystem. */
#define MAX_PINNED_BYTES (UINT64_C(256) << 20)
#define PINNED_PART_OF_FREE_SPACE 8
/* A pass that copies for longer may fall ever further behind the target. */
#define LONGEST_COPYING (20 * NS_PER_MS)
#define BLOCK_SIZE 512

/* A file that was written just before it ran is likely to be deleted soon, and is watched closely.
 */
#define NEW_FILE_AGE_S 60
#define NEW_FILE_WATCH (10 * NS_PER_S)
#define OLD_FILE_CHECK (10 * NS_PER_S)
#define SHORT_LIFE (500 * NS_PER_MS)

enum mapper_state {
    MAPPER_GONE, /* or not asked yet */
    MAPPER_MAPS_IT,
    MAPPER_UNMAPPED_IT, /* of which the kernel writes no record */
};

/* An ELF object that has a file or tables to give back. */
struct tracked_object {
    struct object *object;
    uint64_t opened_at, unused_since, next_check, unmapped_at;
    size_t table_size; /* as it was when the object fell out of use */
    bool was_open, is_new, is_deleted;
    enum mapper_state mapper;
};

struct reclaimer {
    struct object_store *store;
    pthread_t thread;
    bool has_thread;
    atomic_bool must_end;
    pthread_mutex_t lock;                 /* stands in for the thread where there is none */
    VEC(struct tracked_object *) tracked; /* the oldest first */
    struct map by_object;

    /* Of the pass under way. */
    uint64_t now, next_pass;
    struct map pinned_bytes; /* by device */
    size_t idle_count, idle_bytes;
};

/* Returns whether the time has come; if not, the next pass is no later. */
static bool is_due(struct reclaimer *reclaimer, uint64_t time)
{
    if (time > reclaimer->now)
        reclaimer->next_pass = MIN(reclaimer->next_pass, time);
    return time <= reclaimer->now;
}

static void review(void *context, struct object *object)
{
    struct reclaimer *reclaimer = context;
    struct tracked_object *entry = map_get_pointer(&reclaimer->by_object, (uintptr_t)object);
    bool is_used = object_is_used(object);
    if (object->jit && !is_used)
        jit_object_shrink(object);
    if (entry) {
        entry->unused_since = 0;
        return;
    }
    bool is_dropped = !object->elf || (object->is_counted && !is_used);
    if ((is_dropped && object_free_if_unwanted(object)) || !object->elf)
        return;
    entry = mem_zalloc(1, sizeof *entry);
    entry->object = object;
    vec_push(&reclaimer->tracked, entry);
    map_put_pointer(&reclaimer->by_object, (uintptr_t)object, entry);
}

static enum mapper_state ask_mapper(const struct object *object)
{
    struct procfs_maps maps;
    bool is_there = procfs_maps_read(object->elf->last_mapper, &maps) == 0, maps_it = false;
    vec_each (mapping, &maps.mappings)
        maps_it |= strncmp(mapping->path, object->path, strlen(object->path)) == 0 ||
                   mapping->inode == object->elf->file->status.st_ino;
    procfs_maps_free(&maps);
    return maps_it ? MAPPER_MAPS_IT : is_there ? MAPPER_UNMAPPED_IT : MAPPER_GONE;
}

static void check_file(struct reclaimer *reclaimer, struct tracked_object *entry, bool is_used)
{
    struct elf_file *file = entry->object->elf->file;
    uint64_t now = reclaimer->now;
    if (!entry->was_open) {
        entry->opened_at = entry->next_check = now;
        entry->is_new = entry->is_deleted || time(NULL) - file->status.st_ctime < NEW_FILE_AGE_S;
        entry->is_deleted = false;
        entry->mapper = MAPPER_GONE;
    }
    if (now >= entry->next_check) {
        uint64_t age = now - entry->opened_at;
        if (!entry->is_deleted) {
            entry->is_new &= age < NEW_FILE_WATCH;
            entry->is_deleted = elf_file_is_deleted(file);
            reclaimer->store->short_lived_files += entry->is_deleted && age < SHORT_LIFE;
        }
        if (entry->mapper != MAPPER_UNMAPPED_IT)
            entry->unmapped_at = now;
        if (entry->is_deleted && is_used)
            entry->mapper = ask_mapper(entry->object);
        /* Old files are checked together, which saves wake-ups. */
        uint64_t step = age < NEW_FILE_WATCH ? FILE_IDLE_TIME : OLD_FILE_CHECK;
        entry->next_check =
            entry->is_new ? now + MIN(age / 2 + 1, FILE_IDLE_TIME) : (now / step + 1) * step;
    }
    is_due(reclaimer, entry->next_check);
}

enum pin_level {
    PINS_LITTLE,
    PINS_TOO_MUCH,
    PINS_FAR_TOO_MUCH, /* the newer files alone take twice the limit */
};

/* An old file that is deleted while in use is most likely being upgraded under running processes,
 * of which only the last is known here. It stays for as long as it is used. */
static enum pin_level count_pinned(struct reclaimer *reclaimer, const struct tracked_object *entry,
                                   bool is_used)
{
    if (!entry->is_deleted || (is_used && (entry->mapper == MAPPER_MAPS_IT || !entry->is_new)))
        return PINS_LITTLE;
    const struct elf_file *file = entry->object->elf->file;
    uint64_t limit = MIN(file->free_space / PINNED_PART_OF_FREE_SPACE, MAX_PINNED_BYTES);
    uint64_t newer = map_get(&reclaimer->pinned_bytes, file->status.st_dev);
    uint64_t total = newer + MAX((uint64_t)file->status.st_blocks, 1) * BLOCK_SIZE;
    map_put(&reclaimer->pinned_bytes, file->status.st_dev, total);
    return newer > 2 * limit ? PINS_FAR_TOO_MUCH : total > limit ? PINS_TOO_MUCH : PINS_LITTLE;
}

/* Samples in it may still be waiting to be unwound, for which a copy serves best. */
static void release_held_file(struct reclaimer *reclaimer, struct object *object, bool is_urgent)
{
    struct elf_file *file = object->elf->file;
    bool has_time = !is_urgent || clock_now() < reclaimer->now + LONGEST_COPYING;
    if (has_time && elf_file_copy_to_memory(file))
        return;
    object_prefetch(object);
    if ((is_urgent || elf_object_prepare_release(object)) && elf_file_release(file))
        file->is_lost = true;
    else
        reclaimer->next_pass = reclaimer->now;
}

static bool is_over_budget(struct reclaimer *reclaimer, const struct tracked_object *entry)
{
    const struct object_store *store = reclaimer->store;
    const struct elf_object *elf = entry->object->elf;
    if (++reclaimer->idle_count > MAX_IDLE_OBJECTS)
        return true;
    uint64_t needed_at =
        MAX(elf->asked_at, elf->mapper_count >= FREQUENT_MAPPERS ? entry->unused_since : 0);
    bool fits = reclaimer->idle_bytes + entry->table_size + store->name_bytes <= store->budget;
    if (!fits)
        return is_due(reclaimer, needed_at + FILE_IDLE_TIME);
    reclaimer->idle_bytes += entry->table_size;
    return false;
}

/* Returns whether the object has given back all that it can. */
static bool reclaim_unused(struct reclaimer *reclaimer, struct tracked_object *entry,
                           enum pin_level level)
{
    struct object *object = entry->object;
    struct elf_file *file = object->elf->file;
    if (!entry->unused_since) {
        entry->unused_since = reclaimer->now;
        entry->table_size = elf_object_table_size(object);
        pthread_mutex_lock(&object->lock);
        object_unuse(atomic_exchange(&object->elf->replacement, NULL));
        pthread_mutex_unlock(&object->lock);
    }
    uint64_t since = MAX(entry->unused_since, entry->is_deleted ? 0 : object->elf->asked_at);
    bool is_live = !reclaimer->store->recorded;
    if (level != PINS_LITTLE ||
        (is_live &&
         is_due(reclaimer, since + (entry->is_deleted ? FILE_IDLE_TIME : TABLES_IDLE_TIME))) ||
        is_over_budget(reclaimer, entry)) {
        if (!elf_object_shrink(object)) {
            /* Its names are yet to be loaded, and the target's disk cannot wait for that. */
            if (level != PINS_LITTLE)
                release_held_file(reclaimer, object, level == PINS_FAR_TOO_MUCH);
            is_due(reclaimer, reclaimer->now + FILE_IDLE_TIME);
            return false;
        }
        if (file && entry->is_deleted) {
            file->is_lost = !elf_file_is_held(file);
            pthread_mutex_lock(&object->lock);
            if (object_is_referenced(object))
                object_mark_departed(object);
            pthread_mutex_unlock(&object->lock);
        }
        return true;
    }
    /* An open file would keep its filesystem from being unmounted. */
    if (is_live && entry->was_open && is_due(reclaimer, since + FILE_IDLE_TIME) &&
        elf_object_prepare_release(object) && !object_is_used(object) && elf_file_release(file))
        entry->was_open = false;
    return false;
}

static bool reclaim(struct reclaimer *reclaimer, struct tracked_object *entry)
{
    struct object *object = entry->object;
    bool is_used = object_is_used(object);
    bool is_open = object->elf->file && elf_file_is_open(object->elf->file);
    if (is_open && !reclaimer->store->recorded)
        check_file(reclaimer, entry, is_used);
    entry->was_open = is_open;
    enum pin_level level = is_open ? count_pinned(reclaimer, entry, is_used) : PINS_LITTLE;
    if (!is_used)
        return reclaim_unused(reclaimer, entry, level);
    /* A recording may map more files than can be held, and they stay where they are. */
    if (reclaimer->store->recorded && is_open && object->elf->file->mapping &&
        is_due(reclaimer, object->elf->asked_at + FILE_IDLE_TIME))
        elf_file_release(object->elf->file);
    bool was_unloaded = entry->mapper == MAPPER_UNMAPPED_IT && object->elf->mapper_count == 1 &&
                        is_due(reclaimer, entry->unmapped_at + FILE_IDLE_TIME);
    if (is_open && (level != PINS_LITTLE || was_unloaded))
        release_held_file(reclaimer, object, level == PINS_FAR_TOO_MUCH);
    return false;
}

/* The newest objects come first, so that the oldest are those beyond each limit. */
static void run_pass(struct reclaimer *reclaimer)
{
    reclaimer->now = clock_now();
    reclaimer->next_pass = TIME_NEVER;
    reclaimer->idle_count = reclaimer->idle_bytes = 0;
    map_clear(&reclaimer->pinned_bytes);
    object_store_review(reclaimer->store, review, reclaimer);
    for (size_t i = reclaimer->tracked.count; i-- && !reclaimer->must_end;) {
        struct tracked_object *entry = reclaimer->tracked.items[i];
        if (!reclaim(reclaimer, entry))
            continue;
        map_remove(&reclaimer->by_object, (uintptr_t)entry->object);
        object_free_if_unwanted(entry->object);
        free(entry);
        reclaimer->tracked.items[i] = NULL;
    }
    size_t kept = 0;
    vec_each (entry, &reclaimer->tracked)
        if (*entry)
            reclaimer->tracked.items[kept++] = *entry;
    reclaimer->tracked.count = kept;
    reclaimer->store->cache_bytes = reclaimer->idle_bytes;
}

/* Returns whether something came up for review. */
static bool wait_until(struct reclaimer *reclaimer, uint64_t time)
{
    struct timespec end = clock_timespec(time);
    return !reclaimer->must_end &&
           sem_clockwait(&reclaimer->store->review_is_due, CLOCK_MONOTONIC, &end) == 0;
}

static void *run_passes(void *argument)
{
    struct reclaimer *reclaimer = argument;
    while (!reclaimer->must_end) {
        run_pass(reclaimer);
        wait_until(reclaimer, reclaimer->next_pass);
        while (wait_until(reclaimer, reclaimer->now + SHORTEST_PAUSE))
            continue;
    }
    return NULL;
}

struct reclaimer *reclaimer_new(struct object_store *store)
{
    struct reclaimer *reclaimer = mem_zalloc(1, sizeof *reclaimer);
    reclaimer->store = store;
    pthread_mutex_init(&reclaimer->lock, NULL);
    reclaimer->has_thread =
        thread_start(&reclaimer->thread, "symtop-reclaim", run_passes, reclaimer) == 0;
    return reclaimer;
}

void reclaimer_poll(struct reclaimer *reclaimer)
{
    if (reclaimer->has_thread || pthread_mutex_trylock(&reclaimer->lock) != 0)
        return;
    run_pass(reclaimer);
    pthread_mutex_unlock(&reclaimer->lock);
}

void reclaimer_free(struct reclaimer *reclaimer)
{
    reclaimer->must_end = true;
    sem_post(&reclaimer->store->review_is_due);
    if (reclaimer->has_thread)
        pthread_join(reclaimer->thread, NULL);
    vec_each (entry, &reclaimer->tracked)
        free(*entry);
    vec_free(&reclaimer->tracked);
    map_free(&reclaimer->by_object);
    map_free(&reclaimer->pinned_bytes);
    free(reclaimer);
}
