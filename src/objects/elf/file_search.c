/* A path is only a hint: the file may have been replaced or deleted, or lie in another mount
 * namespace. Every place is tried until a file has the mapping's build id or inode. */
#include "file_search.h"

#include "../kernel/kernel.h"
#include "../safe_open.h"

#include <symtop/bounded_call.h>
#include <symtop/process_memory.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_VDSO_SIZE (UINT64_C(1) << 20)
/* How far before its code a library in an archive may begin. */
#define MAX_MEMBER_HEAD (UINT64_C(64) << 20)
#define MEMBER_ALIGNMENT 4096
#define MAX_DESCRIPTORS_SEARCHED 1024

/* It owns all that it points to, since it may be left behind with a thread that hangs. */
struct file_search {
    struct object_source *source;
    char *symfs;
    bool is_recorded, takes_any_kind;
    int fd; /* of a file of any kind */
    struct elf_file *file;
    enum file_fault fault;
};

bool is_injected_code(const char *path)
{
    return fnmatch("*/jitted-[0-9]*-[0-9]*.so", path, 0) == 0;
}

/* Devices are not compared: overlayfs and btrfs show one to stat() and another in mappings. */
static bool has_inode(int fd, const struct object_source *source)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_ino != source->inode)
        return false;
    /* `perf inject --jit` makes up the generations of the files that it writes. */
    if (is_injected_code(source->path))
        return true;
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

static bool holds_other_than_elf(int fd, uint64_t offset)
{
    char magic[SELFMAG];
    return pread(fd, magic, sizeof magic, (off_t)offset) == SELFMAG &&
           memcmp(magic, ELFMAG, SELFMAG) != 0;
}

static struct elf_file *read_elf_at(int fd, uint64_t base)
{
    return holds_other_than_elf(fd, base)
               ? NULL
               : elf_file_in_archive(fcntl(fd, F_DUPFD_CLOEXEC, 0), base);
}

/* Whatever the archive's format, a library that is mapped from it is stored plain, and begins on a
 * page. Deleted files are left out: that is where compilers put the code that they generate. */
static struct elf_file *find_member(int fd, const struct object_source *source)
{
    struct stat status;
    if (source->is_data || fstat(fd, &status) < 0 || !status.st_nlink ||
        source->file_offset >= (uint64_t)status.st_size)
        return NULL;
    for (uint64_t base = source->file_offset / MEMBER_ALIGNMENT * MEMBER_ALIGNMENT;
         base && source->file_offset - base < MAX_MEMBER_HEAD; base -= MEMBER_ALIGNMENT) {
        struct elf_file *member = read_elf_at(fd, base);
        if (member && elf_file_mapped_segment(member, source))
            return member;
        elf_file_free(member);
    }
    return NULL;
}

/* A filesystem without a size, such as that of memfds, reports no blocks. */
static uint64_t free_space_of(int fd)
{
    struct statvfs space;
    return fstatvfs(fd, &space) == 0 && space.f_blocks ? (uint64_t)space.f_bavail * space.f_frsize
                                                       : UINT64_MAX;
}

static bool consider_elf(struct file_search *search, int fd, bool is_known_by_inode)
{
    const struct object_source *source = search->source;
    struct elf_file *file = read_elf_at(fd, 0);
    bool matches = file && has_contents(file, source);
    struct elf_file *member =
        file && elf_file_mapped_segment(file, source) ? NULL : find_member(fd, source);
    /* A library may follow a program in one file, and the kernel then gives the program's id. */
    if (member) {
        elf_file_free(file);
        file = member;
        matches |= has_contents(member, source);
    }
    if (matches) {
        file->free_space = free_space_of(fd);
        search->file = file;
        return true;
    }
    if (!file && is_known_by_inode && holds_other_than_elf(fd, 0)) {
        search->fault = FILE_NOT_ELF;
        return true;
    }
    search->fault = file ? FILE_REPLACED : elf_files_are_exhausted() ? FILE_TOO_MANY : FILE_DAMAGED;
    elf_file_free(file);
    return false;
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
    bool is_known_by_inode = !source->build_id_size && !has_checksum(source) && !is_copy;
    if (is_known_by_inode && source->inode && !has_inode(fd, source)) {
        close(fd);
        search->fault = FILE_REPLACED;
        return false;
    }
    if (search->takes_any_kind) {
        search->fd = fd;
        return true;
    }
    bool is_over = consider_elf(search, fd, is_known_by_inode);
    close(fd);
    return is_over;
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
    if (process_memory_read_once(source->pid, source->start, bytes, size))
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
    close_if_open(search->fd);
    free(search->source);
    free(search->symfs);
    free(search);
}

static struct file_search *search_new(const struct object_store *store,
                                      const struct object_source *source)
{
    struct file_search *search = mem_zalloc(1, sizeof *search);
    *search = (struct file_search){.source = object_source_copy(source),
                                   .symfs = store->symfs ? mem_strdup(store->symfs) : NULL,
                                   .is_recorded = store->recorded,
                                   .fd = -1,
                                   .fault = FILE_GONE};
    return search;
}

/* Returns false, having given the search away, if it did not end in time. */
static bool search_files(struct object_store *store, struct file_search *search, const char *path)
{
    static const struct bounded_work work = {run_search, free_search};
    uint64_t device = (uint64_t)search->source->major << 32 | search->source->minor;
    if (path[0] != '/' || bounded_call(&work, search, device ? hash_mix(device) : folder_key(path)))
        return true;
    object_store_raise(store, notice_make(NOTICE_FILE_NOT_ANSWERING, path));
    return false;
}

int mapped_file_descriptor(struct object_store *store, const struct object_source *source)
{
    struct file_search *search = search_new(store, source);
    search->takes_any_kind = true;
    if (!search_files(store, search, source->path))
        return -1;
    int fd = search->fd;
    search->fd = -1;
    free_search(search);
    return fd;
}

struct elf_file *mapped_file_open(struct object_store *store, const struct object_source *source,
                                  enum file_fault *fault)
{
    struct file_search *search = search_new(store, source);
    if (strcmp(source->path, "[vdso]") == 0) {
        search_vdso(search, store);
    } else if (!search_files(store, search, source->path)) {
        *fault = FILE_NOT_ANSWERING;
        return NULL;
    }
    struct elf_file *file = search->file;
    *fault = search->fault;
    search->file = NULL;
    free_search(search);
    return file;
}
