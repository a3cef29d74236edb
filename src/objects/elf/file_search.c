/* A path is only a hint: the file may have been replaced or deleted, or lie in another mount
 * namespace. Every place is tried until a file has the mapping's build id or inode. */
#include "file_search.h"

#include "../kernel/kernel.h"
#include "../safe_open.h"

#include <symtop/bounded_call.h>
#include <symtop/procfs.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_VDSO_SIZE (UINT64_C(1) << 20)
#define MAX_DESCRIPTORS_SEARCHED 1024

/* It owns all that it points to, since it may be left behind with a thread that hangs. */
struct file_search {
    const struct object_source *source;
    struct object_source copy;
    uint8_t build_id[MAX_BUILD_ID_SIZE];
    char *path, *symfs;
    bool is_recorded;
    struct elf_file *file;
    enum file_fault fault;
};

/* Devices are not compared: overlayfs and btrfs show one to stat() and another in mappings. */
static bool has_inode(int fd, const struct object_source *source)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_ino != source->inode)
        return false;
    /* A deleted file's number is soon given to another. */
    long generation = 0;
    return !source->inode_generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
           (uint32_t)generation == (uint32_t)source->inode_generation;
}

static bool has_checksum(const struct object_source *source)
{
    return source->inode_generation >> 63;
}

static bool has_contents(const struct elf_file *file, const struct object_source *source)
{
    if (source->build_id_size)
        return build_id_equals(&file->build_id, source->build_id, source->build_id_size);
    return !has_checksum(source) || file->checksum == source->inode_generation;
}

static bool holds_other_than_elf(int fd)
{
    char magic[SELFMAG];
    return pread(fd, magic, sizeof magic, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0;
}

/* A filesystem without a size, such as that of memfds, reports no blocks. */
static uint64_t free_space_of(int fd)
{
    struct statvfs space;
    return fstatvfs(fd, &space) == 0 && space.f_blocks ? (uint64_t)space.f_bavail * space.f_frsize
                                                       : UINT64_MAX;
}

/* Returns whether the search is over. A copy that the user supplied has an inode of its own. */
static bool consider(struct file_search *search, int fd, bool is_copy)
{
    const struct object_source *source = search->source;
    if (fd < 0) {
        if (fd == -EACCES && search->fault == FILE_GONE)
            search->fault = FILE_DENIED;
        return false;
    }
    bool by_contents = source->build_id_size || has_checksum(source);
    if (!by_contents && !is_copy && source->inode && !has_inode(fd, source)) {
        close(fd);
        search->fault = FILE_REPLACED;
        return false;
    }
    if (!by_contents && !is_copy && holds_other_than_elf(fd)) {
        close(fd);
        search->fault = FILE_NOT_ELF;
        return true;
    }
    uint64_t free_space = free_space_of(fd);
    struct elf_file *file = elf_file_from_descriptor(fd);
    if (file && has_contents(file, source)) {
        file->free_space = free_space;
        search->file = file;
        return true;
    }
    search->fault = file ? FILE_REPLACED : elf_files_are_exhausted() ? FILE_TOO_MANY : FILE_DAMAGED;
    elf_file_free(file);
    return false;
}

/* Tries a link of procfs that may well be to some other file, which is then no fault. */
static bool consider_link(struct file_search *search, const char *link)
{
    enum file_fault before = search->fault;
    bool found = consider(search, open_regular(link), false);
    if (!found)
        search->fault = before;
    return found;
}

static bool search_descriptors(struct file_search *search)
{
    char link[64], target[512];
    snprintf(link, sizeof link, "/proc/%d/fd", search->source->pid);
    DIR *folder = opendir(link);
    if (!folder)
        return false;
    bool found = false;
    const struct dirent *entry;
    for (int i = 0; !found && i < MAX_DESCRIPTORS_SEARCHED && (entry = readdir(folder)); i++) {
        snprintf(link, sizeof link, "/proc/%d/fd/%.16s", search->source->pid, entry->d_name);
        ssize_t length = readlink(link, target, sizeof target - 1);
        target[MAX(length, 0)] = '\0';
        if (strncmp(target, search->source->path, strlen(search->source->path)) == 0)
            found = consider_link(search, link);
    }
    closedir(folder);
    return found;
}

static bool search_root(struct file_search *search, int32_t pid)
{
    int root = open_process_root(pid);
    bool found =
        root >= 0 && consider(search, open_regular_in_root(root, search->source->path), false);
    close_if_open(root);
    return found;
}

static bool search_process(struct file_search *search)
{
    const struct object_source *source = search->source;
    char mapped[80], program[32];
    snprintf(mapped, sizeof mapped, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, source->pid,
             source->start, source->end);
    snprintf(program, sizeof program, "/proc/%d/exe", source->pid);
    bool is_verifiable = source->build_id_size || source->inode;
    /* The first is for root alone. */
    return consider_link(search, mapped) || search_root(search, source->pid) ||
           (is_verifiable && (consider_link(search, program) || search_descriptors(search)));
}

static bool search_symfs(struct file_search *search, const char *symfs)
{
    int root = symfs ? open(symfs, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    const char *path = search->source->path;
    bool found = root >= 0 && (consider(search, open_regular_in_root(root, path), true) ||
                               consider(search, open_regular_in_root(root, basename(path)), true));
    close_if_open(root);
    return found;
}

static struct elf_file *own_vdso(void)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_from_memory(memcpy(mem_resize(NULL, size, 1), header, size), size);
}

static struct elf_file *process_vdso(const struct object_source *source)
{
    size_t size = MIN(source->end - source->start, MAX_VDSO_SIZE);
    uint8_t *bytes = mem_resize(NULL, size, 1);
    if (procfs_read_memory(source->pid, source->start, bytes, size))
        return elf_file_from_memory(bytes, size);
    free(bytes);
    return NULL;
}

static void search_vdso(struct file_search *search, struct object_store *store)
{
    const struct object_source *source = search->source;
    bool is_narrow = source->end <= UINT32_MAX;
    if (!store->recorded)
        search->file = is_narrow ? process_vdso(source) : own_vdso();
    else if (source->build_id_size || (!is_narrow && kernel_object_is_host(store->kernel)))
        search->file = own_vdso();
    if (search->file && !has_contents(search->file, source)) {
        elf_file_free(search->file);
        search->file = NULL;
        search->fault = FILE_REPLACED;
    }
}

static void run_search(void *argument)
{
    struct file_search *search = argument;
    if (search->is_recorded) {
        if (!search_symfs(search, search->symfs))
            search_root(search, getpid());
    } else if (!search_process(search) && !search_root(search, getpid())) {
        search_symfs(search, search->symfs);
    }
}

static void free_search(void *argument)
{
    struct file_search *search = argument;
    elf_file_free(search->file);
    free(search->path);
    free(search->symfs);
    free(search);
}

static struct file_search *search_new(const struct object_store *store,
                                      const struct object_source *source)
{
    struct file_search *search = mem_zalloc(1, sizeof *search);
    *search = (struct file_search){.source = &search->copy,
                                   .copy = *source,
                                   .path = mem_strdup(source->path),
                                   .symfs = store->symfs ? mem_strdup(store->symfs) : NULL,
                                   .is_recorded = store->recorded,
                                   .fault = FILE_GONE};
    search->copy.path = search->path;
    search->copy.build_id = search->build_id;
    search->copy.build_id_size = MIN(source->build_id_size, sizeof search->build_id);
    if (source->build_id_size)
        memcpy(search->build_id, source->build_id, search->copy.build_id_size);
    return search;
}

struct elf_file *mapped_file_open(struct object_store *store, const struct object_source *source,
                                  enum file_fault *fault)
{
    static const struct bounded_work work = {run_search, free_search};
    struct file_search *search = search_new(store, source);
    if (strcmp(source->path, "[vdso]") == 0) {
        search_vdso(search, store);
    } else if (source->path[0] == '/' && !bounded_call(&work, search, folder_key(source->path))) {
        object_store_raise(store, notice_make(NOTICE_FILE_NOT_ANSWERING, source->path));
        *fault = FILE_NOT_ANSWERING;
        return NULL;
    }
    struct elf_file *file = search->file;
    *fault = search->fault;
    search->file = NULL;
    free_search(search);
    return file;
}
