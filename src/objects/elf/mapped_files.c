/* From a mapping to its object. A mapping is looked up by what the kernel says of it, at no system
 * call; a file that had to be opened is looked up again by its contents, so that procfs, the
 * kernel's records and a hundred containers all arrive at one object. */
#include "elf_object.h"

#include <symtop/clock.h>

#include <string.h>

/* How long an answer holds that an inode gave, since its file can be rewritten, or a failure, since
 * the next process may live long enough to be asked. */
#define RECHECK_PAUSE (50 * NS_PER_MS)

struct known_source {
    struct object *object; /* NULL for generated code */
    uint64_t checked;
};

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "[anon",     "[heap",         "[stack",
                                           "/SYSV",  "/dev/zero", "/anon_hugepage"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return !*path;
}

static uint64_t hash_with_path(const uint64_t *words, size_t count, const char *path)
{
    return hash_mix(hash_bytes(words, count * sizeof *words)) ^ hash_bytes(path, strlen(path));
}

static uint64_t source_key(const struct object_source *source)
{
    /* 32-bit processes have a vDSO of their own. */
    bool is_narrow = source->path[0] == '[' && source->end <= UINT32_MAX;
    uint64_t words[] = {hash_bytes(source->build_id, source->build_id_size),
                        (uint64_t)source->major << 32 | source->minor, source->inode,
                        source->inode_generation, is_narrow};
    return hash_with_path(words, COUNT_OF(words), source->path);
}

static uint64_t content_key(const struct elf_file *file, const char *path)
{
    uint64_t words[] = {file->checksum, file->status.st_dev, file->status.st_ino,
                        (uint64_t)file->status.st_mtim.tv_sec,
                        (uint64_t)file->status.st_mtim.tv_nsec};
    return hash_with_path(words, file->build_id.size ? 1 : COUNT_OF(words), path);
}

static bool is_usable(const struct object *object)
{
    return object && object->elf->file && !object->elf->file->changed;
}

static struct object *adopt_file(struct object_store *store, const struct object_source *source,
                                 struct elf_file *file)
{
    uint64_t key = content_key(file, source->path);
    struct object *object = map_get_pointer(&store->files_by_content, key);
    if (is_usable(object)) {
        elf_file_free(file);
        return object;
    }
    object = elf_object_new(store, source, file, FILE_FOUND);
    map_put_pointer(&store->files_by_content, key, object);
    return object;
}

static struct object *open_anew(struct object_store *store, struct object_source source,
                                struct object *before)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(source.path), mark_length = sizeof mark - 1;
    if (length > mark_length && strcmp(source.path + length - mark_length, mark) == 0)
        length -= mark_length;
    char *path = mem_strndup(source.path, length);
    source.path = path;
    enum file_fault fault;
    struct elf_file *file = mapped_file_open(store, &source, &fault);
    struct object *object = before;
    if (file)
        object = adopt_file(store, &source, file);
    else if (fault == FILE_NOT_ELF)
        object = NULL;
    else if (!before || (is_usable(before) && !elf_file_is_intact(before->elf->file)))
        object = elf_object_new(store, &source, NULL, fault);
    free(path);
    return object;
}

static bool still_holds(const struct object_store *store, const struct known_source *known,
                        const struct object_source *source)
{
    if (store->recorded)
        return true;
    if (is_usable(known->object) && (source->build_id_size || source->path[0] == '['))
        return true;
    return clock_now() - known->checked < RECHECK_PAUSE;
}

/* Segments may share a page of the file, so one with the mapping's permission comes first. */
static uint64_t bias_of(const struct elf_file *file, const struct object_source *source)
{
    const GElf_Phdr *best = NULL;
    uint64_t offset = source->file_offset, size = source->end - source->start;
    vec_each (segment, &file->segments) {
        if (segment->p_type != PT_LOAD || segment->p_offset >= offset + size ||
            segment->p_offset + segment->p_filesz <= offset)
            continue;
        if (!best)
            best = segment;
        if (!(segment->p_flags & PF_X) == source->is_data) {
            best = segment;
            break;
        }
    }
    return source->start - offset - (best ? best->p_vaddr - best->p_offset : 0);
}

struct object *object_store_open_file(struct object_store *store,
                                      const struct object_source *source, uint64_t *bias)
{
    *bias = 0;
    if (is_anonymous(source->path))
        return NULL;
    uint64_t key = source_key(source);
    pthread_mutex_lock(&store->files_lock);
    struct known_source *known = map_get_pointer(&store->files_by_source, key);
    if (!known || !still_holds(store, known, source)) {
        if (!known) {
            known = mem_zalloc(1, sizeof *known);
            map_put_pointer(&store->files_by_source, key, known);
        }
        known->object = open_anew(store, *source, known->object);
        known->checked = clock_now();
    }
    struct object *object = known->object;
    if (object && object->elf->file) {
        *bias = bias_of(object->elf->file, source);
    } else if (object) {
        struct elf_object *elf = object->elf;
        *bias = source->start - source->file_offset;
        elf->mapped_from = MIN(elf->mapped_from, source->file_offset);
        elf->mapped_to = MAX(elf->mapped_to, source->end - *bias);
    }
    pthread_mutex_unlock(&store->files_lock);
    return object;
}

struct object *object_store_open(struct object_store *store, const struct object_source *source,
                                 uint64_t *bias)
{
    struct object *object = object_store_open_file(store, source, bias);
    return object ? object : jit_object_of_pid(store, source->pid, source->pid);
}
