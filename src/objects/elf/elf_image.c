#include "elf_file.h"

#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2

const uint8_t *elf_image_load(struct elf_image *image, uint64_t offset, uint64_t size)
{
    if (offset > image->file->size || size > MAX_SECTION_SIZE ||
        !elf_file_read(image->file, offset, image->bytes + offset, size))
        return NULL;
    return image->bytes + offset;
}

static void load_headers(struct elf_image *image)
{
    const struct elf_file *file = image->file;
    elf_image_load(image, 0, sizeof file->header);
    elf_image_load(image, file->header.e_phoff, file->header.e_phnum * sizeof(Elf64_Phdr));
    /* With 65,280 sections or more, the header gives no count; the table then ends the file. */
    uint64_t rest = file->size - MIN(file->header.e_shoff, file->size);
    uint64_t size = (uint64_t)file->header.e_shnum * file->header.e_shentsize;
    if (file->header.e_shoff)
        elf_image_load(image, file->header.e_shoff, size ? MIN(size, rest) : rest);
}

bool elf_image_open(struct elf_image *image, struct elf_file *file)
{
    *image = (struct elf_image){.file = file, .size = file->size + 1};
    /* The extra byte ends any string that a damaged file leaves open. */
    void *bytes = mmap(NULL, image->size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, file->size, MADV_NOHUGEPAGE);
    image->bytes = bytes;
    load_headers(image);
    image->elf = elf_memory(bytes, file->size);
    /* The header is missing if the file was emptied or could not be read, and libelf then crashes.
     */
    if (elf_kind(image->elf) != ELF_K_ELF) {
        elf_file_is_intact(file); /* notes that it was overwritten */
        elf_image_close(image);
        return false;
    }
    if (elf_getshdrstrndx(image->elf, &image->names_index) == 0)
        elf_image_load_section(image, elf_getscn(image->elf, image->names_index));
    return true;
}

void elf_image_hide_sections(struct elf_image *image)
{
    elf_end(image->elf);
    if (image->file->header.e_ident[EI_CLASS] == ELFCLASS64) {
        Elf64_Ehdr *header = (void *)image->bytes;
        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    } else {
        Elf32_Ehdr *header = (void *)image->bytes;
        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    }
    image->elf = elf_memory((char *)image->bytes, image->file->size);
}

void elf_image_close(struct elf_image *image)
{
    elf_end(image->elf);
    if (image->bytes)
        munmap(image->bytes, image->size);
    vec_each (bytes, &image->decompressed)
        free(*bytes);
    vec_free(&image->decompressed);
    *image = (struct elf_image){0};
}

Elf_Data *elf_image_load_section(struct elf_image *image, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
        !elf_image_load(image, header.sh_offset, header.sh_size))
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

bool elf_section_set_contents(Elf_Scn *section, const void *bytes, size_t size)
{
    /* Which of the two libdw asks for depends on its version. */
    Elf_Data *converted = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
    if (!converted || !raw)
        return false;
    converted->d_buf = raw->d_buf = (void *)bytes;
    converted->d_size = raw->d_size = size;
    converted->d_type = raw->d_type = ELF_T_BYTE;
    return true;
}

/* libelf knows zstd only from 0.189 on, and then only if it was built with it. */
static bool decompress_zstd(struct elf_image *image, Elf_Scn *section, GElf_Shdr header,
                            uint64_t size)
{
    size_t skipped = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
    /* The size is the file's claim, so a failure to allocate must not end the program. */
    void *bytes = malloc(size + 1);
    if (!bytes)
        return false;
    vec_push(&image->decompressed, bytes);
    const uint8_t *packed = image->bytes + header.sh_offset + skipped;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return ZSTD_decompress(bytes, size, packed, header.sh_size - skipped) == size &&
           elf_section_set_contents(section, bytes, size) && gelf_update_shdr(section, &header);
}

bool elf_image_load_dwarf(struct elf_image *image, Elf_Scn *section)
{
    GElf_Shdr header;
    GElf_Chdr compression;
    if (!gelf_getshdr(section, &header) || !elf_image_load(image, header.sh_offset, header.sh_size))
        return false;
    if (!(header.sh_flags & SHF_COMPRESSED))
        return true;
    if (!gelf_getchdr(section, &compression) || compression.ch_size > MAX_SECTION_SIZE)
        return false;
    return compression.ch_type == COMPRESSED_WITH_ZSTD
               ? decompress_zstd(image, section, header, compression.ch_size)
               : elf_compress(section, 0, 0) >= 0;
}

Elf_Scn *elf_image_next(const struct elf_image *image, Elf_Scn *section, GElf_Shdr *header,
                        const char **name)
{
    while ((section = elf_nextscn(image->elf, section))) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS || !header->sh_size)
            continue;
        *name = elf_strptr(image->elf, image->names_index, header->sh_name);
        if (*name)
            return section;
    }
    return NULL;
}

Elf_Scn *elf_image_find(const struct elf_image *image, const char *name, GElf_Shdr *header)
{
    const char *found;
    Elf_Scn *section = NULL;
    while ((section = elf_image_next(image, section, header, &found)))
        if (strcmp(found, name) == 0 ||
            (strncmp(found, ".zdebug", 7) == 0 && strcmp(found + 2, name + 1) == 0))
            break;
    return section;
}

Elf_Data *elf_image_load_named(struct elf_image *image, const char *name)
{
    GElf_Shdr header;
    return elf_image_load_section(image, elf_image_find(image, name, &header));
}
