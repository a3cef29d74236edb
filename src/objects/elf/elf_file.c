#include "elf_file.h"

#include "../bounded_io.h"

#include <symtop/procfs.h>

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#define HEAD_SIZE 4096
#define CHECKED_TAIL_SIZE 65536
#define MAX_SEGMENTS 256
#define MAX_HELD_DESCRIPTORS 256
#define MAX_HELD_MAPPINGS 30000 /* of the 65,530 that a process may have */
#define MAX_COPIED_BYTES ((size_t)32 << 20)
#define HOST_BYTE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB)

static atomic_uint held_descriptors, held_mappings;
static atomic_size_t copied_bytes;

static ssize_t read_from_mapping(const struct elf_file *file, uint64_t offset, void *into,
                                 size_t size)
{
    uint8_t *from = (uint8_t *)file->mapping + offset;
    uint64_t slack = offset % (uint64_t)getpagesize();
    ssize_t copied = file->is_local ? read_mapping(from, into, size)
                                    : bounded_read_mapping(from, into, size, file->status.st_dev);
    if (copied > 0)
        madvise(from - slack, (size_t)copied + slack, MADV_DONTNEED);
    return copied;
}

static bool read_held(struct elf_file *file, uint64_t offset, void *into, size_t size)
{
    if (file->memory) {
        memcpy(into, file->memory + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        uint8_t *to = (uint8_t *)into + done;
        uint64_t from = offset + done;
        ssize_t copied = file->mapping ? read_from_mapping(file, from, to, size - done)
                         : file->is_local
                             ? pread(file->fd, to, size - done, (off_t)(file->base + from))
                             : bounded_read(file->fd, to, size - done, file->base + from);
        if (copied == -ETIMEDOUT && !atomic_exchange(&file->timed_out, true) && file->owner)
            object_store_raise(file->owner->store,
                               notice_make(NOTICE_FILE_NOT_ANSWERING, file->owner->path));
        if (copied <= 0)
            return false;
        done += (size_t)copied;
    }
    return true;
}

/* Returns whether it is held, and then with the lock taken for reading. */
static bool lock_contents(struct elf_file *file)
{
    for (;;) {
        pthread_rwlock_rdlock(&file->lock);
        if (elf_file_is_held(file))
            return true;
        pthread_rwlock_unlock(&file->lock);
        if (file->is_lost || !file->reopen) {
            file->missed_read = true;
            return false;
        }
        file->reopen(file->owner);
    }
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *into, size_t size)
{
    /* How the contents are held is no part of what the caller sees. */
    struct elf_file *held = (struct elf_file *)file;
    if (offset > file->size || size > file->size - offset || !lock_contents(held))
        return false;
    bool done = read_held(held, offset, into, size);
    pthread_rwlock_unlock(&held->lock);
    return done;
}

static void read_build_id(struct elf_file *file, const uint8_t *head, size_t head_size)
{
    vec_each (segment, &file->segments) {
        uint8_t notes[HEAD_SIZE];
        size_t size = MIN(segment->p_filesz, sizeof notes);
        if (segment->p_type != PT_NOTE || file->build_id.size)
            continue;
        if (segment->p_offset < head_size && size <= head_size - segment->p_offset)
            build_id_from_notes(&file->build_id, head + segment->p_offset, size);
        else if (elf_file_read(file, segment->p_offset, notes, size))
            build_id_from_notes(&file->build_id, notes, size);
    }
}

/* The head holds the layout and any build id. Without one, the tail adds the symbols' names. */
static uint64_t checksum_of(const struct elf_file *file, const uint8_t *head, size_t head_size)
{
    uLong crc = crc32_z(0, head, head_size);
    if (file->checks_tail) {
        size_t size = MIN(file->size, CHECKED_TAIL_SIZE);
        uint8_t *tail = mem_resize(NULL, size, 1);
        crc = elf_file_read(file, file->size - size, tail, size) ? crc32_z(crc, tail, size) : 0;
        free(tail);
    }
    return UINT64_C(1) << 63 | file->size << 32 | crc;
}

static bool read_segments(struct elf_file *file)
{
    bool wide = file->header.e_ident[EI_CLASS] == ELFCLASS64;
    size_t count = file->header.e_phnum;
    if (count > MAX_SEGMENTS)
        return false;
    vec_reserve(&file->segments, count);
    file->segments.count = count;
    if (wide)
        return elf_file_read(file, file->header.e_phoff, file->segments.items,
                             count * sizeof(Elf64_Phdr));
    Elf32_Phdr narrow[MAX_SEGMENTS];
    if (!elf_file_read(file, file->header.e_phoff, narrow, count * sizeof *narrow))
        return false;
    for (size_t i = 0; i < count; i++) {
        const Elf32_Phdr *from = &narrow[i];
        file->segments.items[i] =
            (GElf_Phdr){from->p_type,  from->p_flags,  from->p_offset, from->p_vaddr,
                        from->p_paddr, from->p_filesz, from->p_memsz,  from->p_align};
    }
    return true;
}

static bool parse_header(GElf_Ehdr *header, const uint8_t *head)
{
    memcpy(header, head, sizeof *header);
    if (memcmp(head, ELFMAG, SELFMAG) != 0 || head[EI_DATA] != HOST_BYTE_ORDER)
        return false;
    if (head[EI_CLASS] != ELFCLASS32)
        return head[EI_CLASS] == ELFCLASS64;
    Elf32_Ehdr narrow;
    memcpy(&narrow, head, sizeof narrow);
    header->e_entry = narrow.e_entry;
    header->e_phoff = narrow.e_phoff;
    header->e_shoff = narrow.e_shoff;
    header->e_phnum = narrow.e_phnum;
    header->e_shnum = narrow.e_shnum;
    header->e_shentsize = narrow.e_shentsize;
    return true;
}

/* dwz's shared files have sections alone, and `perf inject --jit` gives the note no segment. */
static void read_build_id_section(struct elf_file *file)
{
    struct elf_image image;
    const Elf_Data *notes =
        elf_image_open(&image, file) ? elf_image_load_named(&image, ".note.gnu.build-id") : NULL;
    if (notes)
        build_id_from_notes(&file->build_id, notes->d_buf, notes->d_size);
    elf_image_close(&image);
}

/* The headers stay for as long as the history names the file, which may be one of many thousands.
 */
static void keep_useful_segments(struct elf_file *file)
{
    size_t kept = 0;
    vec_each (segment, &file->segments) {
        uint32_t type = segment->p_type;
        if (type == PT_LOAD || type == PT_DYNAMIC || type == PT_INTERP || type == PT_TLS ||
            type == PT_GNU_EH_FRAME)
            file->segments.items[kept++] = *segment;
    }
    file->segments.count = kept;
    vec_trim(&file->segments);
}

static struct elf_file *read_headers(struct elf_file *file)
{
    uint8_t head[HEAD_SIZE];
    size_t size = MIN(file->size, sizeof head);
    if (size < sizeof file->header || !elf_file_read(file, 0, head, size) ||
        !parse_header(&file->header, head) || !read_segments(file)) {
        elf_file_free(file);
        return NULL;
    }
    read_build_id(file, head, size);
    file->checks_tail = !file->build_id.size;
    if (!file->build_id.size)
        read_build_id_section(file);
    file->checksum = checksum_of(file, head, size);
    keep_useful_segments(file);
    return file;
}

/* Most descriptors are left to the counters. Returns whether the file can be held at all. */
static bool spare_descriptor(struct elf_file *file)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (held_descriptors <= MIN(limit.rlim_cur / 8, MAX_HELD_DESCRIPTORS))
        return true;
    void *mapping = elf_files_are_exhausted() ? MAP_FAILED
                                              : mmap(NULL, file->size, PROT_READ, MAP_PRIVATE,
                                                     file->fd, (off_t)file->base);
    if (mapping == MAP_FAILED)
        return false;
    file->mapping = mapping;
    held_mappings++;
    bounded_close(file->fd);
    file->fd = -1;
    held_descriptors--;
    return true;
}

bool elf_files_are_exhausted(void)
{
    return held_mappings >= MAX_HELD_MAPPINGS;
}

static struct elf_file *file_new(int fd)
{
    struct elf_file *file = mem_zalloc(1, sizeof *file);
    pthread_rwlock_init(&file->lock, NULL);
    file->fd = fd;
    return file;
}

struct elf_file *elf_file_in_archive(int fd, uint64_t base)
{
    if (fd < 0)
        return NULL;
    struct elf_file *file = file_new(fd);
    held_descriptors++;
    file->base = base;
    file->is_local = file_is_plainly_local(fd);
    if (cached_stat(fd, &file->status) == 0 && (uint64_t)file->status.st_size > base)
        file->size = (uint64_t)file->status.st_size - base;
    file = read_headers(file);
    if (!file || spare_descriptor(file))
        return file;
    elf_file_free(file);
    return NULL;
}

struct elf_file *elf_file_from_descriptor(int fd)
{
    return elf_file_in_archive(fd, 0);
}

struct elf_file *elf_file_from_memory(uint8_t *bytes, size_t size)
{
    struct elf_file *file = file_new(-1);
    file->memory = bytes;
    file->size = size;
    return read_headers(file);
}

static void close_file(struct elf_file *file)
{
    if (file->fd >= 0) {
        bounded_close(file->fd);
        held_descriptors--;
    }
    if (file->mapping) {
        munmap(file->mapping, file->size);
        held_mappings--;
    }
    file->fd = -1;
    file->mapping = NULL;
}

static void drop_contents(struct elf_file *file)
{
    close_file(file);
    if (file->memory && S_ISREG(file->status.st_mode))
        copied_bytes -= file->size;
    free(file->memory);
    file->memory = NULL;
}

void elf_file_free(struct elf_file *file)
{
    if (!file)
        return;
    drop_contents(file);
    vec_free(&file->segments);
    free(file);
}

bool elf_file_is_open(const struct elf_file *file)
{
    return file->fd >= 0 || file->mapping;
}

bool elf_file_is_held(const struct elf_file *file)
{
    return elf_file_is_open(file) || file->memory;
}

bool elf_file_is_deleted(struct elf_file *file)
{
    pthread_rwlock_rdlock(&file->lock);
    struct stat status;
    uint64_t start = (uintptr_t)file->mapping, page = (uint64_t)getpagesize();
    bool is_deleted =
        start ? procfs_maps_deleted_file(getpid(), start,
                                         start + (file->size + page - 1) / page * page)
              : file->fd >= 0 && cached_stat(file->fd, &status) == 0 && !status.st_nlink;
    pthread_rwlock_unlock(&file->lock);
    return is_deleted;
}

bool elf_file_release(struct elf_file *file)
{
    if (pthread_rwlock_trywrlock(&file->lock) != 0)
        return false;
    drop_contents(file);
    pthread_rwlock_unlock(&file->lock);
    return true;
}

bool elf_file_copy_to_memory(struct elf_file *file)
{
    if (copied_bytes + file->size > MAX_COPIED_BYTES)
        return false;
    uint8_t *bytes = mem_resize(NULL, file->size, 1);
    if (!elf_file_read(file, 0, bytes, file->size) || !elf_file_is_intact(file) ||
        pthread_rwlock_trywrlock(&file->lock) != 0) {
        free(bytes);
        return false;
    }
    copied_bytes += file->size;
    file->memory = bytes;
    close_file(file);
    pthread_rwlock_unlock(&file->lock);
    return true;
}

/* A build id vouches for a file that was merely touched. */
static bool differs_in_status(const struct elf_file *file, const struct stat *now)
{
    bool touched = memcmp(&now->st_mtim, &file->status.st_mtim, sizeof now->st_mtim) != 0;
    return now->st_size != file->status.st_size || (touched && !file->build_id.size);
}

bool elf_file_take_contents(struct elf_file *file, struct elf_file *other)
{
    if (other->checksum != file->checksum || other->base != file->base ||
        differs_in_status(file, &other->status))
        return false;
    if (!elf_file_is_held(file)) {
        pthread_rwlock_wrlock(&file->lock);
        if (!elf_file_is_held(file)) {
            file->fd = atomic_exchange(&other->fd, -1);
            file->mapping = atomic_exchange(&other->mapping, NULL);
            file->memory = atomic_exchange(&other->memory, NULL);
            file->is_local = other->is_local;
            file->free_space = other->free_space;
        }
        file->is_lost = false;
        pthread_rwlock_unlock(&file->lock);
    }
    elf_file_free(other);
    return true;
}

static bool was_written(struct elf_file *file)
{
    struct stat now;
    pthread_rwlock_rdlock(&file->lock);
    bool is_known = file->fd >= 0 && cached_stat(file->fd, &now) == 0;
    pthread_rwlock_unlock(&file->lock);
    return is_known && differs_in_status(file, &now);
}

bool elf_file_is_intact(struct elf_file *file)
{
    uint8_t head[HEAD_SIZE];
    size_t size = MIN(file->size, sizeof head);
    if (!was_written(file) && elf_file_read(file, 0, head, size) &&
        checksum_of(file, head, size) == file->checksum)
        return !file->changed;
    if (!file->missed_read && !file->timed_out)
        file->changed = true;
    return false;
}

/* Segments may share a page of the file, so one with the mapping's permission comes first. */
const GElf_Phdr *elf_file_mapped_segment(const struct elf_file *file,
                                         const struct object_source *source)
{
    const GElf_Phdr *first = NULL;
    uint64_t offset = source->file_offset - file->base, size = source->end - source->start;
    vec_each (segment, &file->segments) {
        if (segment->p_type != PT_LOAD || segment->p_offset >= offset + size ||
            segment->p_offset + segment->p_filesz <= offset)
            continue;
        if (!(segment->p_flags & PF_X) == source->is_data)
            return segment;
        first = first ? first : segment;
    }
    return first;
}

const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
    vec_each (segment, &file->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

size_t elf_file_read_at(const struct elf_file *file, uint64_t address, void *into, size_t size)
{
    const GElf_Phdr *segment = elf_file_segment_at(file, address);
    if (!segment)
        return 0;
    uint64_t within = address - segment->p_vaddr;
    size = MIN(size, segment->p_filesz - within);
    return elf_file_read(file, segment->p_offset + within, into, size) ? size : 0;
}
