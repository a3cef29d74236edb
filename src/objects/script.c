/* A function of a script. There are tens of thousands, so each is little more than its strings. */
#include "script.h"

#include "bounded_io.h"
#include "object.h"
#include "safe_open.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_USER ((uid_t)-1)

struct script_object {
    enum script_runtime runtime;
    uid_t user;          /* of the process that gave the path */
    _Atomic int32_t pid; /* the latest that ran it from that path */
    const char *name, *file;
    char label[]; /* "name (file)", followed by the two */
};

static const char *const runtime_names[SCRIPT_RUNTIME_COUNT] = {
    [SCRIPT_PYTHON] = "[python]", [SCRIPT_PHP] = "[php]", [SCRIPT_RUBY] = "[ruby]",
    [SCRIPT_JAVA] = "[java]",     [SCRIPT_JS] = "[js]",
};

static void find_symbol(struct object *object, uint64_t line, struct symbol *symbol)
{
    (void)line;
    symbol->name = symbol->short_name = object->script->label;
    if (object->script->runtime == SCRIPT_JAVA)
        symbol->name = object->script->name;
}

static size_t size_of(const struct object *object)
{
    return sizeof *object->script +
           2 * (strlen(object->script->name) + strlen(object->script->file));
}

static void release(struct object *object)
{
    free(object->script);
}

static uid_t user_of(int32_t pid)
{
    char path[32];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return pid > 0 && stat(path, &status) == 0 ? status.st_uid : NO_USER;
}

static struct object *script_object_new(struct object_store *store,
                                        const struct script_function *function)
{
    static const struct object_operations operations = {
        .find_symbol = find_symbol, .size = size_of, .release = release};
    size_t name_size = strlen(function->name) + 1, file_size = strlen(function->file) + 1;
    size_t label_size = name_size + file_size + 2;
    struct script_object *script =
        mem_zalloc(1, sizeof *script + label_size + name_size + file_size);
    snprintf(script->label, label_size, *function->file ? "%s (%s)" : "%s%s", function->name,
             function->file);
    if (function->runtime == SCRIPT_JAVA)
        script->label[strcspn(script->label, "(")] = '\0';
    script->name = memcpy(script->label + label_size, function->name, name_size);
    script->file = memcpy(script->label + label_size + name_size, function->file, file_size);
    script->runtime = function->runtime;
    script->pid = function->pid;
    script->user = user_of(function->pid);
    struct object *object =
        object_new(store, OBJECT_SCRIPT, runtime_names[function->runtime], function->path);
    object->operations = &operations;
    object->script = script;
    object->is_counted = true;
    object_recount(object);
    return object;
}

static bool is_same_function(const struct script_object *script,
                             const struct script_function *function)
{
    return script && script->runtime == function->runtime &&
           strcmp(script->name, function->name) == 0 && strcmp(script->file, function->file) == 0;
}

struct object *object_store_script(struct object_store *store,
                                   const struct script_function *function)
{
    struct script_function wanted = *function;
    wanted.file = wanted.file ? wanted.file : "";
    wanted.path = wanted.path ? wanted.path : "";
    uint64_t key = hash_mix(hash_bytes(wanted.name, strlen(wanted.name)) + wanted.runtime) ^
                   hash_bytes(wanted.file, strlen(wanted.file));
    pthread_mutex_lock(&store->index_lock);
    struct object *object = map_get_pointer(&store->index, key);
    if (object && is_same_function(object->script, &wanted)) {
        object_use(object);
        if (wanted.pid && strcmp(object->path, wanted.path) == 0)
            object->script->pid = wanted.pid;
    } else {
        object = script_object_new(store, &wanted);
        object_index_add(object, key);
    }
    pthread_mutex_unlock(&store->index_lock);
    return object;
}

bool object_script_function(const struct object *object, struct script_function *function)
{
    const struct script_object *script = object->script;
    if (script)
        *function = (struct script_function){script->runtime, script->name, script->file,
                                             object->path, script->pid};
    return script;
}

int script_object_place(const struct object *object, uint64_t line, struct source_place *place)
{
    const char *file = *object->path ? object->path : object->script->file;
    line = script_line(line);
    *place = (struct source_place){.file = file, .line = (uint32_t)line};
    return line && line <= UINT32_MAX && *file;
}

/* The path comes from the target's memory. Root must not be led to show a file that the process
 * could not read, and procfs's files, which have no size, are no source. */
static int open_under(const struct script_object *script, int32_t pid, const char *path)
{
    int root = open_process_root(pid), fd = open_regular_in_root(root, path);
    close_if_open(root);
    struct stat status;
    if (fd < 0 || (cached_stat(fd, &status) == 0 && status.st_size > 0 &&
                   (status.st_mode & S_IROTH || status.st_uid == script->user ||
                    script->user == 0 || geteuid() != 0)))
        return fd;
    bounded_close(fd);
    return -EPERM;
}

int script_object_open_source(const struct object *object, const char *path)
{
    const struct script_object *script = object->script;
    int32_t pid = script->pid;
    char in_folder[4200];
    if (*path != '/') {
        char link[32], folder[2048] = "";
        snprintf(link, sizeof link, "/proc/%d/cwd", pid ? pid : getpid());
        if (readlink(link, folder, sizeof folder - 1) < 0)
            return -ENOENT;
        snprintf(in_folder, sizeof in_folder, "%s/%s", folder, path);
        path = in_folder;
    }
    int fd = pid ? open_under(script, pid, path) : -ENOENT;
    return fd == -ENOENT ? open_under(script, getpid(), path) : fd;
}
