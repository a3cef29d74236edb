#include "elf_file.h"

#include <symtop/cursor.h>

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>
#include <zlib.h>

#define HEAD_SIZE 4096
#define CHECKED_TAIL_SIZE 65536
#define MAX_SEGMENTS 256
#define MAX_HELD_DESCRIPTORS 256
#define MAX_HELD_MAPPINGS 30000 /* of the 65,530 that a process may have */
#define HOST_BYTE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB)

static atomic_uint held_descriptors, held_mappings;

/* The kernel copies, so a page beyond a truncated file's end is an error, not a SIGBUS. */
static ssize_t read_mapping(const struct elf_file *file, uint64_t offset, void *into, size_t size)
{
    uint64_t slack = offset % (uint64_t)getpagesize();
    struct iovec to = {into, size}, from = {(uint8_t *)file->mapping + offset, size};
    ssize_t copied = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    madvise((uint8_t *)from.iov_base - slack, size + slack, MADV_DONTNEED);
    return copied;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *into, size_t size)
{
    if (offset > file->size || size > file->size - offset)
        return false;
    if (file->memory) {
        memcpy(into, file->memory + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        uint8_t *to = (uint8_t *)into + done;
        ssize_t copied = file->mapping ? read_mapping(file, offset + done, to, size - done)
                                       : pread(file->fd, to, size - done, (off_t)(offset + done));
        if (copied <= 0)
            return false;
        done += (size_t)copied;
    }
    return true;
}

void build_id_from_notes(struct build_id *id, const void *notes, size_t size)
{
    for (struct cursor cursor = cursor_over(notes, size); cursor.left;) {
        uint64_t name_size = cursor_u32(&cursor), id_size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        const char *name = cursor_take(&cursor, (name_size + 3) & ~UINT64_C(3));
        const void *bytes = cursor_take(&cursor, id_size);
        if (!cursor.overrun && type == NT_GNU_BUILD_ID && name_size == 4 &&
            memcmp(name, "GNU", 4) == 0 && id_size <= sizeof id->bytes) {
            memcpy(id->bytes, bytes, id_size);
            id->size = id_size;
            return;
        }
        cursor_take(&cursor, -id_size % 4);
    }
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
    if (!file->build_id.size) {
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

/* dwz's shared files have sections alone. */
static void read_build_id_section(struct elf_file *file)
{
    struct elf_image image;
    const Elf_Data *notes =
        elf_image_open(&image, file) ? elf_image_load_named(&image, ".note.gnu.build-id") : NULL;
    if (notes)
        build_id_from_notes(&file->build_id, notes->d_buf, notes->d_size);
    elf_image_close(&image);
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
    if (file->segments.count)
        read_build_id(file, head, size);
    else
        read_build_id_section(file);
    file->checksum = checksum_of(file, head, size);
    return file;
}

/* Most descriptors are left to the counters. Returns whether the file can be held at all. */
static bool spare_descriptor(struct elf_file *file)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (held_descriptors <= MIN(limit.rlim_cur / 8, MAX_HELD_DESCRIPTORS))
        return true;
    void *mapping = elf_files_are_exhausted()
                        ? MAP_FAILED
                        : mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, file->fd, 0);
    if (mapping == MAP_FAILED)
        return false;
    file->mapping = mapping;
    held_mappings++;
    close(file->fd);
    file->fd = -1;
    held_descriptors--;
    return true;
}

bool elf_files_are_exhausted(void)
{
    return held_mappings >= MAX_HELD_MAPPINGS;
}

struct elf_file *elf_file_from_descriptor(int fd)
{
    if (fd < 0)
        return NULL;
    struct elf_file *file = mem_zalloc(1, sizeof *file);
    file->fd = fd;
    held_descriptors++;
    if (fstat(fd, &file->status) == 0)
        file->size = (uint64_t)file->status.st_size;
    file = read_headers(file);
    if (!file || spare_descriptor(file))
        return file;
    elf_file_free(file);
    return NULL;
}

struct elf_file *elf_file_from_memory(uint8_t *bytes, size_t size)
{
    struct elf_file *file = mem_zalloc(1, sizeof *file);
    file->fd = -1;
    file->memory = bytes;
    file->size = size;
    return read_headers(file);
}

void elf_file_free(struct elf_file *file)
{
    if (!file)
        return;
    if (file->fd >= 0) {
        close(file->fd);
        held_descriptors--;
    }
    if (file->mapping) {
        munmap(file->mapping, file->size);
        held_mappings--;
    }
    free(file->memory);
    vec_free(&file->segments);
    free(file);
}

static bool was_written(const struct elf_file *file)
{
    struct stat now;
    if (file->fd < 0 || fstat(file->fd, &now) < 0)
        return false;
    bool touched = memcmp(&now.st_mtim, &file->status.st_mtim, sizeof now.st_mtim) != 0;
    return now.st_size != file->status.st_size || (touched && !file->build_id.size);
}

bool elf_file_is_intact(struct elf_file *file)
{
    uint8_t head[HEAD_SIZE];
    size_t size = MIN(file->size, sizeof head);
    if (was_written(file) || !elf_file_read(file, 0, head, size) ||
        checksum_of(file, head, size) != file->checksum)
        file->changed = true;
    return !file->changed;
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
