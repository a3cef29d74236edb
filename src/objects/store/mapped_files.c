/* From a mapping to its object. A mapping is looked up by what the kernel says of it, at no system
 * call; a file that had to be opened is looked up again by its contents, so that procfs, the
 * kernel's records and a hundred containers all arrive at one object. */
#include "../elf/elf_object.h"

#include <symtop/bounded_call.h>
#include <symtop/clock.h>
#include <symtop/procfs.h>

#include <string.h>

/* How long an answer holds that an inode gave, since its file can be rewritten, or a failure, since
 * the next process may live long enough to be asked. */
#define RECHECK_PAUSE (50 * NS_PER_MS)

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
                        source->inode_generation, is_narrow + 2U * source->has_stored_names};
    return hash_with_path(words, COUNT_OF(words), source->path);
}

static uint64_t content_key(const struct elf_file *file, const char *path)
{
    uint64_t words[] = {file->checksum + file->base, file->status.st_dev, file->status.st_ino,
                        (uint64_t)file->status.st_mtim.tv_sec,
                        (uint64_t)file->status.st_mtim.tv_nsec};
    return hash_with_path(words, file->build_id.size ? 1 : COUNT_OF(words), path);
}

static bool is_usable(const struct object *object)
{
    const struct elf_file *file = object && object->elf ? object->elf->file : NULL;
    return file && !file->changed && !file->missed_read && !file->timed_out;
}

/* With a use taken. */
static struct object *find_indexed(struct object_store *store, uint64_t key)
{
    pthread_mutex_lock(&store->index_lock);
    struct object *object = map_get_pointer(&store->index, key);
    object = object && object->elf ? object : NULL;
    object_use(object);
    pthread_mutex_unlock(&store->index_lock);
    return object;
}

static void add_to_index(struct object *object, uint64_t key)
{
    pthread_mutex_lock(&object->store->index_lock);
    object_index_add(object, key);
    pthread_mutex_unlock(&object->store->index_lock);
}

static bool is_fresh(const struct object_store *store, uint64_t checked_at)
{
    return store->recorded || clock_now() - checked_at < RECHECK_PAUSE;
}

static bool is_generated_code(struct object_store *store, uint64_t key)
{
    pthread_mutex_lock(&store->index_lock);
    struct generated_code known = store->generated_code[key % GENERATED_CODE_SLOTS];
    pthread_mutex_unlock(&store->index_lock);
    return known.key == key && is_fresh(store, known.checked);
}

static void note_generated_code(struct object_store *store, uint64_t key)
{
    pthread_mutex_lock(&store->index_lock);
    store->generated_code[key % GENERATED_CODE_SLOTS] = (struct generated_code){key, clock_now()};
    pthread_mutex_unlock(&store->index_lock);
}

static struct object *adopt_file(struct object_store *store, const struct object_source *source,
                                 struct elf_file *file)
{
    uint64_t key = content_key(file, source->path);
    struct object *object = find_indexed(store, key);
    if (is_usable(object) && elf_file_take_contents(object->elf->file, file))
        return object;
    object_unuse(object);
    object = elf_object_new(store, source, file, FILE_FOUND);
    add_to_index(object, key);
    return object;
}

/* Whether what is known of a mapping is better than a search that failed. */
static bool outlasts_failure(struct object *known, enum file_fault fault)
{
    if (!known || known->elf->file)
        return is_usable(known) &&
               (!elf_file_is_held(known->elf->file) || elf_file_is_intact(known->elf->file));
    return (known->elf->fault == FILE_NOT_ANSWERING) == (fault == FILE_NOT_ANSWERING);
}

static struct object *open_anew(struct object_store *store, struct object_source source,
                                struct object *known)
{
    char *path = mem_strndup(source.path, procfs_undeleted_length(source.path));
    source.path = path;
    enum file_fault fault;
    struct elf_file *file = mapped_file_open(store, &source, &fault);
    struct object *object = NULL;
    if (file) {
        object = adopt_file(store, &source, file);
    } else if (fault != FILE_NOT_ELF && outlasts_failure(known, fault)) {
        object = known;
        object_use(object);
    } else if (fault != FILE_NOT_ELF) {
        object = elf_object_new(store, &source, NULL, fault);
        store->short_lived_files +=
            path[0] == '/' && (fault == FILE_GONE || fault == FILE_REPLACED);
    }
    free(path);
    return object;
}

static bool still_holds(const struct object *known, const struct object_source *source)
{
    const struct elf_file *file = known->elf->file;
    if (file && !elf_file_is_held(file))
        return false;
    return (is_usable(known) && (source->build_id_size || source->path[0] == '[')) ||
           is_fresh(known->store, known->elf->checked_at);
}

/* Whether the mapping is of a part of the file that the known object does not cover. */
static bool lies_elsewhere(const struct object *known, const struct object_source *source)
{
    const struct elf_file *file = known ? known->elf->file : NULL;
    return file && !source->is_data && !elf_file_mapped_segment(file, source);
}

/* An archive holds several objects, which only the offset tells apart. */
static struct object *object_of_mapping(struct object_store *store,
                                        const struct object_source *source)
{
    uint64_t key = source_key(source), member_key = hash_mix(key + source->file_offset + 1);
    struct object *known = find_indexed(store, key);
    bool is_elsewhere = lies_elsewhere(known, source);
    if (!known || is_elsewhere) {
        object_unuse(known);
        known = find_indexed(store, member_key);
    }
    bool may_be_archive = !source->path[procfs_undeleted_length(source->path)];
    uint64_t generated_key = may_be_archive ? member_key : key;
    if (known ? still_holds(known, source) : is_generated_code(store, generated_key))
        return known;
    struct object *object = open_anew(store, *source, known);
    object_unuse(known);
    if (!object) {
        note_generated_code(store, generated_key);
        return NULL;
    }
    object->elf->checked_at = clock_now();
    bool is_member = is_elsewhere || (object->elf->file && object->elf->file->base);
    add_to_index(object, is_member ? member_key : key);
    object_ask_for_review(object);
    return object;
}

/* Returns the mapping's bias. */
static uint64_t note_mapping(struct elf_object *elf, const struct object_source *source)
{
    if (atomic_exchange(&elf->last_mapper, source->pid) != source->pid)
        elf->mapper_count++;
    uint64_t bias = source->start - source->file_offset;
    if (!elf->file) {
        bias = source->has_stored_names ? source->stored_bias : bias;
        elf->mapped_from = MIN(elf->mapped_from, source->start - bias);
        elf->mapped_to = MAX(elf->mapped_to, source->end - bias);
        return bias;
    }
    const GElf_Phdr *segment = elf_file_mapped_segment(elf->file, source);
    return bias + elf->file->base - (segment ? segment->p_vaddr - segment->p_offset : 0);
}

struct object *object_store_open_file(struct object_store *store,
                                      const struct object_source *source, uint64_t *bias)
{
    struct object *object = is_anonymous(source->path) ? NULL : object_of_mapping(store, source);
    *bias = object ? note_mapping(object->elf, source) : 0;
    return object;
}

struct object *object_store_open(struct object_store *store, const struct object_source *source,
                                 uint64_t *bias)
{
    struct object *object = object_store_open_file(store, source, bias);
    return object ? object : object_store_jit(store, source->pid, source->pid);
}

/* The filesystem may be slow for good, so all that a round will need is read here. */
static void retry_file(struct object *object)
{
    struct object_source source;
    object_identity(object, &source);
    source.pid = object->elf->last_mapper;
    object->elf->checked_at = 0;
    enum bounded_wait usual = bounded_calls_set_thread_wait(WAIT_LONG);
    struct object *found = object_of_mapping(object->store, &source);
    if (is_usable(found)) {
        elf_file_copy_to_memory(found->elf->file);
        cfi_tables_load(found);
        object->elf->replacement = found;
        object->store->reopened_files++;
    } else {
        object_unuse(found);
    }
    bounded_calls_set_thread_wait(usual);
    object->elf->is_retrying = false;
}

struct object *object_reopen(struct object *object, int32_t pid, uint64_t start, uint64_t end,
                             uint64_t *bias)
{
    struct elf_object *elf = object ? object->elf : NULL;
    if (!elf || !(elf->file ? elf->file->timed_out : elf->fault == FILE_NOT_ANSWERING))
        return NULL;
    pthread_mutex_lock(&object->lock);
    bool may_retry = !elf->is_retrying;
    struct object *found = elf->replacement;
    object_use(found);
    if (!found && may_retry) {
        elf->is_retrying = true;
        elf->last_mapper = pid;
        loader_submit(object->store->loader, QUEUE_NETWORK, retry_file, object);
    }
    pthread_mutex_unlock(&object->lock);
    /* Without a file, a frame's address was its offset. */
    if (found && !elf->file)
        *bias = note_mapping(
            found->elf, &(struct object_source){
                            .pid = pid, .start = start, .end = end, .file_offset = start - *bias});
    return found;
}
