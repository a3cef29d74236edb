/* A process's anonymous code, named from its perf map and its jitdump file, which are followed for
 * as long as it lives. */
#include "jit.h"

#include "../bounded_io.h"
#include "../elf/file_search.h"
#include "../loader.h"
#include "../object.h"
#include "jit_map.h"
#include "jit_process.h"
#include "jitdump.h"

#include <symtop/clock.h>

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_MAP_SIZE (INT64_C(1) << 30)
#define CHUNK_SIZE 65536 /* and so the longest line */
#define MARK_SIZE 256

struct jit_object {
    /* The loader's own. */
    struct jit_process process, ancestor;
    struct stat status; /* of the map when it was last read */
    off_t read_up_to;
    uint64_t mark; /* tells a map that grew from one that was rewritten */
    int dump_fd;
    uint64_t dump_read_up_to;
    bool has_new_names;

    atomic_bool is_queued, has_ended;
    atomic_bool is_unmapped; /* the next look is the last */
    /* Under the object's lock. */
    struct range_names names, dumped_names;
    struct object_source *dump; /* or NULL */
    bool is_dump_new;
    bool was_read, is_shrunk;
    int failure, dump_failure;

    /* Of object_has_jit_map(). */
    bool has_seen_map;
    uint64_t first_look, next_look;
};

static void add_name(void *context, uint64_t start, uint64_t size, const char *name)
{
    struct object *object = context;
    pthread_mutex_lock(&object->lock);
    object->jit->has_new_names |= range_names_add(&object->jit->names, start, size, name, NULL);
    pthread_mutex_unlock(&object->lock);
}

/* A hash of the first and the last bytes before `end`. */
static uint64_t mark_of(int fd, off_t end)
{
    char bytes[2][MARK_SIZE] = {0};
    off_t size = MIN(end, MARK_SIZE);
    if (bounded_read(fd, bytes[0], (size_t)size, 0) < 0 ||
        bounded_read(fd, bytes[1], (size_t)size, (uint64_t)(end - size)) < 0)
        return 0;
    return hash_bytes(bytes, sizeof bytes);
}

static void read_new_lines(struct object *object, int fd, const struct stat *status)
{
    struct jit_object *jit = object->jit;
    bool same_file = status->st_ino == jit->status.st_ino;
    if (same_file && status->st_size == jit->status.st_size &&
        memcmp(&status->st_mtim, &jit->status.st_mtim, sizeof status->st_mtim) == 0)
        return;
    if (!same_file || status->st_size <= jit->status.st_size ||
        mark_of(fd, jit->read_up_to) != jit->mark)
        jit->read_up_to = 0;
    jit->status = *status;
    char *chunk = mem_resize(NULL, CHUNK_SIZE, 1);
    bool in_long_line = false;
    while (jit->read_up_to < status->st_size && !loader_is_stopping(object->store->loader)) {
        ssize_t length = bounded_read(fd, chunk, CHUNK_SIZE, (uint64_t)jit->read_up_to);
        const char *newline = length > 0 ? memchr(chunk, '\n', (size_t)length) : NULL;
        if (!newline && length < CHUNK_SIZE)
            break;
        if (!newline || in_long_line)
            jit->read_up_to += newline ? newline + 1 - chunk : length;
        else
            jit->read_up_to += (off_t)jit_map_parse(chunk, (size_t)length, add_name, object);
        in_long_line = !newline;
    }
    free(chunk);
    jit->mark = mark_of(fd, jit->read_up_to);
}

static int read_map(struct object *object)
{
    struct jit_object *jit = object->jit;
    struct stat status;
    int fd = jit_process_open_map(&jit->process, &status);
    if (fd == -ENOENT && jit->ancestor.pid != jit->process.pid)
        fd = jit_process_open_map(&jit->ancestor, &status);
    if (fd < 0)
        return fd;
    if (status.st_size <= MAX_MAP_SIZE)
        read_new_lines(object, fd, &status);
    bounded_close(fd);
    return status.st_size <= MAX_MAP_SIZE ? 0 : -EFBIG;
}

static void add_dumped_name(void *context, const struct jitdump_code *code)
{
    struct object *object = context;
    struct range_names *names = &object->jit->dumped_names;
    struct symbol symbol = {.name = code->name};
    pthread_mutex_lock(&object->lock);
    if (!symbol.name)
        range_names_find(names, code->moved_from, &symbol);
    if (symbol.name && names->bytes < MAX_MAP_SIZE)
        object->jit->has_new_names |=
            range_names_add(names, code->start, code->size, symbol.name, NULL);
    pthread_mutex_unlock(&object->lock);
}

static int read_new_records(struct object *object)
{
    struct jit_object *jit = object->jit;
    struct stat status;
    if (jit->dump_fd < 0 || cached_stat(jit->dump_fd, &status) < 0)
        return -ENOENT;
    char *chunk = mem_resize(NULL, CHUNK_SIZE, 1);
    uint64_t size = (uint64_t)status.st_size;
    int64_t step = 1;
    while (step > 0 && jit->dump_read_up_to < size && !loader_is_stopping(object->store->loader)) {
        uint64_t offset = jit->dump_read_up_to;
        step = bounded_read(jit->dump_fd, chunk, CHUNK_SIZE, offset);
        if (step > 0)
            step =
                jitdump_parse(chunk, (size_t)step, offset, size - offset, add_dumped_name, object);
        jit->dump_read_up_to += (uint64_t)MAX(step, 0);
    }
    free(chunk);
    return (int)MIN(step, 0);
}

static void close_dump(struct jit_object *jit)
{
    bounded_close(jit->dump_fd);
    jit->dump_fd = -1;
    jit->dump_read_up_to = 0;
}

/* Returns whether there was a new one. */
static bool open_new_dump(struct object *object)
{
    struct jit_object *jit = object->jit;
    pthread_mutex_lock(&object->lock);
    struct object_source *dump = jit->is_dump_new ? object_source_copy(jit->dump) : NULL;
    jit->is_dump_new = false;
    pthread_mutex_unlock(&object->lock);
    if (!dump)
        return false;
    close_dump(jit);
    jit->dump_fd = mapped_file_descriptor(object->store, dump);
    free(dump);
    return true;
}

static void follow_files(struct object *object)
{
    struct jit_object *jit = object->jit;
    jit->is_queued = false;
    bool had_ended = jit->has_ended;
    if (!open_new_dump(object) && had_ended)
        return;
    /* Asked first, so that the last reading follows the process's last write. */
    bool is_alive = !jit->is_unmapped && jit_process_is_alive(&jit->process);
    jit->has_new_names = false;
    int failure = had_ended ? jit->failure : read_map(object);
    int dump_failure = read_new_records(object);
    if (!is_alive) {
        jit_process_release(&jit->process);
        jit_process_release(&jit->ancestor);
        close_dump(jit);
    }
    pthread_mutex_lock(&object->lock);
    bool changed = jit->has_new_names || !jit->was_read;
    jit->has_ended = !is_alive;
    jit->was_read = !jit->is_dump_new;
    jit->failure = failure;
    jit->dump_failure = dump_failure;
    pthread_mutex_unlock(&object->lock);
    if (changed)
        object_changed(object);
}

static void request_read(struct object *object)
{
    if (!atomic_exchange(&object->jit->is_queued, true))
        loader_submit(object->store->loader, QUEUE_SYMBOLS, follow_files, object);
}

void jit_objects_poll(struct object_store *store)
{
    pthread_mutex_lock(&store->list_lock);
    vec_each (object, &store->followed_jits)
        if (!(*object)->jit->has_ended)
            request_read(*object);
    pthread_mutex_unlock(&store->list_lock);
}

static void stop_following(struct object *object)
{
    struct object_store *store = object->store;
    pthread_mutex_lock(&store->list_lock);
    vec_each (followed, &store->followed_jits)
        if (*followed == object)
            *followed = store->followed_jits.items[--store->followed_jits.count];
    pthread_mutex_unlock(&store->list_lock);
}

static void start_over(struct jit_object *jit)
{
    jit->is_shrunk = jit->was_read = false;
    jit->has_ended = false;
    jit->is_dump_new = jit->dump;
}

bool object_source_is_jitdump(const struct object_source *source)
{
    const char *name = strrchr(source->path, '/');
    return name && (fnmatch("/jit-[0-9]*.dump", name, 0) == 0 ||
                    fnmatch("/jit-[0-9]*.dump (deleted)", name, 0) == 0);
}

void object_add_jitdump(struct object *object, const struct object_source *source)
{
    struct jit_object *jit = object->jit;
    pthread_mutex_lock(&object->lock);
    free(jit->dump);
    jit->dump = object_source_copy(source);
    jit->is_dump_new = true;
    jit->was_read = false;
    if (jit->is_shrunk)
        start_over(jit);
    if (!object->store->recorded)
        request_read(object);
    pthread_mutex_unlock(&object->lock);
}

bool object_has_jit_map(struct object *object, int32_t pid, bool may_block)
{
    struct jit_object *jit = object->jit;
    pthread_mutex_lock(&object->lock);
    bool has_map = jit->dump || jit->has_seen_map || (jit->was_read && !jit->failure);
    uint64_t now = may_block && !has_map ? clock_now() : 0;
    bool is_due = now > jit->next_look;
    /* A runtime makes its map early on, if at all, so the looks grow rarer. */
    if (is_due) {
        jit->first_look = jit->first_look ? jit->first_look : now;
        jit->next_look = now + MIN((now - jit->first_look) / 16, NS_PER_S);
    }
    pthread_mutex_unlock(&object->lock);
    if (!is_due)
        return has_map;
    struct jit_process process = jit_process_inspect(pid);
    struct stat status;
    int fd = jit_process_open_map(&process, &status);
    jit_process_release(&process);
    if (fd >= 0)
        bounded_close(fd);
    else if (!jit_process_will_write_map(&process))
        return false;
    pthread_mutex_lock(&object->lock);
    jit->has_seen_map = true;
    pthread_mutex_unlock(&object->lock);
    return true;
}

static void find_symbol(struct object *object, uint64_t address, struct symbol *symbol)
{
    struct jit_object *jit = object->jit;
    if (jit->is_shrunk && (kept_names_cover(&object->kept, address) || !object->store->recorded)) {
        kept_names_find(&object->kept, address, symbol);
        return;
    }
    /* A recording's process may run the code again, and its files are still there. */
    if (jit->is_shrunk)
        start_over(jit);
    range_names_find(&jit->names, address, symbol);
    if (!symbol->name)
        range_names_find(&jit->dumped_names, address, symbol);
    symbol->loading = !jit->was_read;
    if (!symbol->loading)
        return;
    kept_names_add(&object->kept, address);
    request_read(object);
}

void jit_object_shrink(struct object *object)
{
    struct jit_object *jit = object->jit;
    stop_following(object);
    jit->is_unmapped = true;
    pthread_mutex_lock(&object->lock);
    if (object_is_used(object) || !object_is_referenced(object)) {
        /* It comes up again, or is about to be freed. */
    } else if (!jit->has_ended || !jit->was_read) {
        request_read(object);
    } else if (!jit->is_shrunk) {
        object_save_kept_names(object);
        range_names_free(&jit->names);
        range_names_free(&jit->dumped_names);
        jit->status = (struct stat){0};
        jit->is_shrunk = object->is_counted = true;
        object_recount(object);
        object_mark_departed(object);
    }
    pthread_mutex_unlock(&object->lock);
}

static struct advice name_advice(struct object *object)
{
    static const char *const remedies[] = {
        [RUNTIME_OTHER] = "have the runtime write /tmp/perf-PID.map: node --perf-basic-prof, "
                          "jcmd PID Compiler.perfmap, DOTNET_PerfMapEnabled=1",
        [RUNTIME_NODE] = "JavaScript needs no map where symtop can read the process; for "
                         "WebAssembly, start node with --perf-basic-prof",
        [RUNTIME_JVM] = "HotSpot 11 to 25 needs no map where symtop can read the process; "
                        "otherwise run jcmd PID Compiler.perfmap",
    };
    static const char *const further_remedies[] = {
        [RUNTIME_OTHER] = "have the runtime list all the code that it generates, stubs included",
        [RUNTIME_NODE] = "none, unless node was told to list only functions",
        [RUNTIME_JVM] = ("the map lists only the code of one moment: remove /tmp/perf-PID.map and "
                         "start symtop again, or run jcmd PID Compiler.perfmap once more"),
    };
    const char *further = further_remedies[object->jit->process.runtime];
    const char *remedy = remedies[object->jit->process.runtime];
    if (object->string_bytes > MAX_JIT_STRING_BYTES)
        return (struct advice){"the process has given its code more than 64 MiB of names",
                               "start symtop again"};
    if (object->jit->dump && object->jit->dump_failure == -ENOENT)
        return (struct advice){
            "the jitdump file is gone, unreadable, or not the one that was written",
            object->store->symfs ? "put the original in the symfs folder"
                                 : "give --symfs DIR with the original in it"};
    if (object->jit->dump && object->jit->dump_failure)
        return (struct advice){"the jitdump file is damaged", remedy};
    if (object->jit->dump && object->jit->failure == -ENOENT)
        return (struct advice){"the jitdump file does not list this code", further};
    switch (object->jit->failure) {
    case 0:
        return (struct advice){"the JIT map does not list this code", further};
    case -ENOENT:
        return (struct advice){"code compiled at run time, with no map of its names", remedy};
    case -ESTALE:
        return (struct advice){"the JIT map was left by an earlier process with this pid", remedy};
    case -EFBIG:
        return (struct advice){"the JIT map is larger than 1 GiB", "restart the process"};
    default:
        return (struct advice){"the JIT map is unreadable, no regular file, or another user's",
                               "remove /tmp/perf-PID.map and have the runtime write it again"};
    }
}

struct advice jit_frame_advice(const struct object *object)
{
    static const char *const remedies[] = {
        [RUNTIME_OTHER] = "have the runtime keep it, or turn its compiler off",
        [RUNTIME_NODE] =
            "nothing can be done: a few of V8's stubs use the register for other things",
        [RUNTIME_JVM] =
            ("HotSpot 11 to 25 needs none where symtop can read the process and it has "
             "no /tmp/perf-PID.map; otherwise start java with -XX:+PreserveFramePointer"),
    };
    return (struct advice){"code compiled at run time keeps no frame pointer",
                           remedies[object->jit->process.runtime]};
}

static size_t size_of(const struct object *object)
{
    return sizeof *object->jit;
}

static void release(struct object *object)
{
    jit_process_release(&object->jit->process);
    jit_process_release(&object->jit->ancestor);
    range_names_free(&object->jit->names);
    range_names_free(&object->jit->dumped_names);
    close_dump(object->jit);
    free(object->jit->dump);
    free(object->jit);
}

static struct object *jit_object_new(struct object_store *store, int32_t pid, int32_t mapped_by)
{
    static const struct object_operations operations = {.find_symbol = find_symbol,
                                                        .name_advice = name_advice,
                                                        .size = size_of,
                                                        .release = release};
    char path[48];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
    struct object *object = object_new(store, OBJECT_JIT, "[jit]", path);
    struct jit_object *jit = mem_zalloc(1, sizeof *jit);
    object->operations = &operations;
    object->jit = jit;
    jit->dump_fd = -1;
    jit->process = store->recorded ? jit_process_recorded(pid) : jit_process_inspect(pid);
    jit->ancestor = store->recorded || mapped_by == pid ? jit_process_recorded(mapped_by)
                                                        : jit_process_inspect(mapped_by);
    return object;
}

static struct object *recorded_jit(struct object_store *store, int32_t pid, int32_t mapped_by)
{
    uint64_t key = hash_mix((uint32_t)pid);
    pthread_mutex_lock(&store->index_lock);
    struct object *object = map_get_pointer(&store->index, key);
    if (object && object->jit) {
        object_use(object);
    } else {
        object = jit_object_new(store, pid, mapped_by);
        object_index_add(object, key);
    }
    pthread_mutex_unlock(&store->index_lock);
    return object;
}

struct object *object_store_jit(struct object_store *store, int32_t pid, int32_t mapped_by)
{
    if (store->recorded)
        return recorded_jit(store, pid, mapped_by);
    struct object *object = jit_object_new(store, pid, mapped_by);
    pthread_mutex_lock(&store->list_lock);
    vec_push(&store->followed_jits, object);
    pthread_mutex_unlock(&store->list_lock);
    request_read(object);
    return object;
}
