/* Separate debug files, in the places where debuggers look, under --symfs, the process's root and
 * ours. A file counts only if it has the build id, or the checksum that a debug link gives. */
#include "../safe_open.h"
#include "elf_object.h"

#include <symtop/cursor.h>
#include <symtop/text.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define CHECKSUM_CHUNK_SIZE 65536

struct debug_search {
    const struct build_id *id;
    uint32_t link_checksum;
    bool is_split; /* such a file has no id, but each of its units has */
    int root;
    struct elf_file *found;
};

static bool has_link_checksum(const struct elf_file *file, uint32_t wanted)
{
    uint8_t *chunk = mem_resize(NULL, CHECKSUM_CHUNK_SIZE, 1);
    uLong checksum = 0;
    uint64_t done = 0;
    for (size_t size; done < MIN(file->size, 2 * MAX_SECTION_SIZE); done += size) {
        size = MIN(file->size - done, CHECKSUM_CHUNK_SIZE);
        if (!elf_file_read(file, done, chunk, size))
            break;
        checksum = crc32_z(checksum, chunk, size);
    }
    free(chunk);
    return done == file->size && checksum == wanted;
}

/* A stripped copy has the same build id, and nothing to add. */
static bool is_match(const struct debug_search *search, struct elf_file *file)
{
    if (search->id->size && !build_id_equals(&file->build_id, search->id->bytes, search->id->size))
        return false;
    struct elf_image image;
    GElf_Shdr header;
    bool adds = elf_image_open(&image, file) &&
                (search->is_split ? elf_image_find(&image, ".debug_info.dwo", &header) != NULL
                                  : elf_image_find(&image, ".symtab", &header) ||
                                        elf_image_find(&image, ".debug_info", &header) ||
                                        elf_image_find(&image, ".debug_str", &header));
    elf_image_close(&image);
    return adds &&
           (search->id->size || search->is_split || has_link_checksum(file, search->link_checksum));
}

__attribute__((format(printf, 2, 3))) static void try_path(struct debug_search *search,
                                                           const char *format, ...)
{
    if (search->found)
        return;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    struct elf_file *file = elf_file_from_descriptor(open_regular_in_root(search->root, path));
    if (file && is_match(search, file))
        search->found = file;
    else
        elf_file_free(file);
}

static void try_build_id(struct debug_search *search, const char *folder)
{
    char hex[2 * MAX_BUILD_ID_SIZE + 1];
    for (size_t i = 0; i < search->id->size; i++)
        snprintf(hex + 2 * i, 3, "%02x", search->id->bytes[i]);
    if (search->id->size > 1)
        try_path(search, "%s/.build-id/%.2s/%s.debug", folder, hex, hex + 2);
}

static int folder_length(const char *path)
{
    return (int)(text_file_name(path) - path);
}

enum {
    ROOT_SYMFS,
    ROOT_PROCESS,
    ROOT_OWN,
    ROOT_COUNT
};

static int open_root(const struct object *object, int which)
{
    const struct object_store *store = object->store;
    if (which == ROOT_SYMFS)
        return store->symfs ? open(store->symfs, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (which == ROOT_OWN)
        return open_process_root(getpid());
    return store->recorded ? -1 : open_process_root(object->elf->source.pid);
}

static void read_debug_link(struct elf_file *file, char name[NAME_MAX + 1], uint32_t *checksum)
{
    struct elf_image image;
    const Elf_Data *data =
        elf_image_open(&image, file) ? elf_image_load_named(&image, ".gnu_debuglink") : NULL;
    struct cursor cursor = cursor_over(data ? data->d_buf : "", data ? data->d_size : 0);
    const char *link = cursor_string(&cursor);
    cursor_take(&cursor, 3 - strlen(link) % 4);
    *checksum = cursor_u32(&cursor);
    snprintf(name, NAME_MAX + 1, "%s", cursor.overrun ? "" : text_file_name(link));
    elf_image_close(&image);
}

static struct elf_file *search_debug_file(struct object *object)
{
    struct debug_search search = {.id = &object->build_id};
    const char *path = object->path;
    char link[NAME_MAX + 1];
    read_debug_link(object->elf->file, link, &search.link_checksum);
    for (int which = 0; which < ROOT_COUNT && !search.found; which++) {
        search.root = open_root(object, which);
        try_build_id(&search, DEBUG_FOLDER);
        if (*link) {
            try_path(&search, "%.*s%s", folder_length(path), path, link);
            try_path(&search, "%.*s.debug/%s", folder_length(path), path, link);
            try_path(&search, DEBUG_FOLDER "%.*s%s", folder_length(path), path, link);
        }
        if (which == ROOT_SYMFS && *link)
            try_path(&search, "%s", link);
        if (which == ROOT_SYMFS && search.id->size) {
            try_build_id(&search, "");
            try_path(&search, "%s", path);
            try_path(&search, "%s", text_file_name(path));
            try_path(&search, "%s.debug", text_file_name(path));
        }
        close_if_open(search.root);
    }
    return search.found;
}

struct elf_file *elf_object_debug_file(struct object *object)
{
    struct elf_object *elf = object->elf;
    pthread_mutex_lock(&elf->debug_lock);
    if (!elf->debug_file_was_sought)
        elf->debug_file = search_debug_file(object);
    elf->debug_file_was_sought = true;
    struct elf_file *file = elf->fetched_file ? elf->fetched_file : elf->debug_file;
    pthread_mutex_unlock(&elf->debug_lock);
    return file;
}

/* Where the file that names a relative path lies. */
static void path_of(const struct object *object, const struct elf_file *file, char path[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    if (length > 0)
        path[length] = '\0';
    else
        snprintf(path, PATH_MAX, "%s", object->path);
}

struct elf_file *shared_debug_file_open(struct object *object, const struct elf_file *user,
                                        const char *path, const struct build_id *id)
{
    struct debug_search search = {.id = id};
    char beside[PATH_MAX];
    path_of(object, user, beside);
    for (int which = 0; which < ROOT_COUNT && !search.found; which++) {
        search.root = open_root(object, which);
        try_build_id(&search, DEBUG_FOLDER);
        try_path(&search, "%.*s%s", *path == '/' ? 0 : folder_length(beside), beside, path);
        if (which == ROOT_SYMFS)
            try_path(&search, "%s", text_file_name(path));
        close_if_open(search.root);
    }
    return search.found;
}

struct elf_file *split_debug_file_open(struct object *object, const char *path)
{
    struct debug_search search = {.id = &(struct build_id){.size = 0}, .is_split = true};
    const char *name = text_file_name(path);
    char folder[PATH_MAX];
    for (int which = 0; which < ROOT_COUNT && !search.found; which++) {
        search.root = open_root(object, which);
        if (*path == '/')
            try_path(&search, "%s", path);
        try_path(&search, "%.*s%s", folder_length(object->path), object->path, name);
        try_path(&search, DEBUG_FOLDER "%.*s%s", folder_length(object->path), object->path, name);
        if (which == ROOT_SYMFS)
            try_path(&search, "%s", name);
        if (which == ROOT_OWN && *path != '/' && getcwd(folder, sizeof folder))
            try_path(&search, "%s/%s", folder, path);
        close_if_open(search.root);
    }
    return search.found;
}

/* The path comes from the object's DWARF. Root must not be led to show a file that the object's
 * owner could not read, and procfs's files, which have no size, are no source. */
static bool is_safe_source(const struct object *object, int fd)
{
    uid_t author = object->elf->file->status.st_uid;
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_size > 0 &&
           (status.st_mode & S_IROTH || status.st_uid == author || author == 0 || geteuid() != 0);
}

int object_open_source(struct object *object, const char *path)
{
    if (object->script)
        return script_object_open_source(object, path);
    int fd = -ENOENT;
    for (int which = 0; which < ROOT_COUNT && fd < 0 && object_machine(object); which++) {
        int root = open_root(object, which);
        if (root < 0)
            continue;
        fd = *path != '/' && which == ROOT_OWN ? open_regular(path)
                                               : open_regular_in_root(root, path);
        close(root);
        if (fd >= 0 && !is_safe_source(object, fd)) {
            close(fd);
            fd = -EPERM;
        }
    }
    return fd;
}
