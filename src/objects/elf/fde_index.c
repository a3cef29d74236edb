#include "fde_index.h"

#include <symtop/cursor.h>
#include <symtop/search.h>

#include <dwarf.h>

#define LAZY_SECTION_SIZE ((uint64_t)256 * 1024)
#define CHUNK_SIZE 4096

static uint64_t take_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; shift < 64 && byte & 0x80; shift += 7) {
        byte = cursor_u8(cursor);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

/* A number in one of the DW_EH_PE_ formats, whatever it is relative to. */
static uint64_t take_encoded(const struct fde_index *index, struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return index->file->header.e_ident[EI_CLASS] == ELFCLASS64 ? cursor_u64(cursor)
                                                                   : cursor_u32(cursor);
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
        return take_leb128(cursor, encoding & DW_EH_PE_signed);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        return cursor_u64(cursor);
    }
}

static bool load_range(const struct fde_index *index, uint64_t offset, uint64_t size)
{
    uint64_t section_size = index->section.d_size;
    if (size > section_size - offset)
        return false;
    for (uint64_t chunk = offset / CHUNK_SIZE; chunk * CHUNK_SIZE < offset + size; chunk++) {
        uint64_t start = chunk * CHUNK_SIZE;
        if (!index->loaded_chunks[chunk] &&
            !(elf_image_load(index->lazy_image, index->file_offset + start,
                             MIN(CHUNK_SIZE, section_size - start)) &&
              elf_file_is_intact(index->lazy_image->file)))
            return false;
        index->loaded_chunks[chunk] = true;
    }
    return true;
}

/* An entry begins with its length. The padding lets a reader fetch whole words at its end. */
static bool load_entry(const struct fde_index *index, uint64_t offset)
{
    uint32_t length;
    if (!load_range(index, offset, sizeof length))
        return false;
    memcpy(&length, (const uint8_t *)index->section.d_buf + offset, sizeof length);
    uint64_t padded = sizeof length + (uint64_t)length + sizeof(uint64_t);
    return load_range(index, offset, MIN(padded, index->section.d_size - offset));
}

static int read_entry(const struct fde_index *index, uint64_t offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    Elf_Data section = index->section;
    if (offset >= section.d_size || (index->lazy_image && !load_entry(index, offset)))
        return 1;
    return dwarf_next_cfi(index->file->header.e_ident, &section, index->is_eh_frame, offset, next,
                          entry);
}

static uint8_t address_encoding(const struct fde_index *index, const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'P')
            take_encoded(index, &data, cursor_u8(&data));
        else if (*letter == 'L')
            cursor_u8(&data);
    }
    return DW_EH_PE_absptr;
}

static bool read_extent(const struct fde_index *index, const Dwarf_CFI_Entry *fde, uint64_t *start,
                        uint64_t *end)
{
    Dwarf_CFI_Entry cie;
    Dwarf_Off next;
    if (dwarf_cfi_cie_p(fde) || read_entry(index, fde->fde.CIE_pointer, &next, &cie) != 0 ||
        !dwarf_cfi_cie_p(&cie))
        return false;
    uint8_t encoding = address_encoding(index, &cie.cie);
    struct cursor fields = cursor_over(fde->fde.start, (size_t)(fde->fde.end - fde->fde.start));
    *start = take_encoded(index, &fields, encoding);
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        *start +=
            index->address + (uint64_t)(fde->fde.start - (const uint8_t *)index->section.d_buf);
    *end = *start + take_encoded(index, &fields, encoding);
    return !fields.overrun && *start < *end;
}

static int compare_pointers(const void *a, const void *b)
{
    return ORDER(((const struct fde_pointer *)a)->start, ((const struct fde_pointer *)b)->start);
}

static void build(struct fde_index *index)
{
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0; offset <= INT32_MAX; offset = next) {
        uint64_t start, end;
        int result = read_entry(index, offset, &next, &entry);
        if (result > 0 || next <= offset)
            break;
        if (result < 0 || !read_extent(index, &entry, &start, &end))
            continue;
        /* Entries of functions that the linker discarded start at 0. */
        if (!start || !elf_file_segment_at(index->file, start))
            continue;
        if (!index->built.count)
            index->start_base = start;
        int64_t distance = (int64_t)(start - index->start_base);
        if (distance == (int32_t)distance)
            vec_push(&index->built, (struct fde_pointer){(int32_t)distance, (int32_t)offset});
    }
    vec_sort(&index->built, compare_pointers);
    index->pointers = (const uint8_t *)index->built.items;
    index->count = index->built.count;
}

/* Returns the address of .eh_frame, or 0. */
static uint64_t use_header(struct fde_index *index, struct elf_image *image,
                           const GElf_Phdr *segment)
{
    const uint8_t *bytes = elf_image_load(image, segment->p_offset, segment->p_filesz);
    struct cursor header = cursor_over(bytes, bytes ? segment->p_filesz : 0);
    uint8_t version = cursor_u8(&header), section_encoding = cursor_u8(&header);
    uint8_t count_encoding = cursor_u8(&header), table_encoding = cursor_u8(&header);
    if (version != 1 || (section_encoding & 0x70) != DW_EH_PE_pcrel)
        return 0;
    uint64_t section = segment->p_vaddr + 4 + take_encoded(index, &header, section_encoding);
    uint64_t count = take_encoded(index, &header, count_encoding);
    const void *pointers = cursor_take_array(&header, count, sizeof(struct fde_pointer));
    if (!header.overrun && table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
        index->pointers = pointers;
        index->count = count;
        index->start_base = segment->p_vaddr;
        index->entry_base = segment->p_vaddr - section;
    }
    return section;
}

void fde_index_load_eh_frame(struct fde_index *index, struct elf_image *image)
{
    *index = (struct fde_index){.file = image->file, .is_eh_frame = true};
    vec_each (segment, &image->file->segments)
        if (segment->p_type == PT_GNU_EH_FRAME && !index->address)
            index->address = use_header(index, image, segment);
    GElf_Shdr section = {0};
    const GElf_Phdr *segment = elf_file_segment_at(image->file, index->address);
    if (elf_image_find(image, ".eh_frame", &section)) {
        index->entry_base += index->address - section.sh_addr;
        index->address = section.sh_addr;
    } else if (index->address && segment) {
        section.sh_offset = segment->p_offset + index->address - segment->p_vaddr;
        section.sh_size = segment->p_vaddr + segment->p_filesz - index->address;
    } else {
        section.sh_size = 0;
    }
    uint64_t file_size = image->file->size;
    if (index->count && section.sh_size >= LAZY_SECTION_SIZE && section.sh_offset <= file_size &&
        section.sh_size <= MIN(file_size - section.sh_offset, MAX_SECTION_SIZE)) {
        index->lazy_image = image;
        index->file_offset = section.sh_offset;
        index->loaded_chunks = mem_zalloc(section.sh_size / CHUNK_SIZE + 1, sizeof(bool));
        index->section.d_buf = image->bytes + section.sh_offset;
        index->section.d_size = section.sh_size;
        return;
    }
    index->section.d_buf = (void *)elf_image_load(image, section.sh_offset, section.sh_size);
    index->section.d_size = index->section.d_buf ? section.sh_size : 0;
    if (!index->count) {
        index->entry_base = 0;
        build(index);
    }
}

void fde_index_build_debug_frame(struct fde_index *index, const struct elf_file *file,
                                 const Elf_Data *section)
{
    *index = (struct fde_index){.file = file, .section = *section};
    build(index);
}

static struct fde_pointer pointer_at(const struct fde_index *index, size_t position)
{
    struct fde_pointer pointer;
    memcpy(&pointer, index->pointers + position * sizeof pointer, sizeof pointer);
    return pointer;
}

static uint64_t start_at(const void *table, size_t at)
{
    const struct fde_index *index = table;
    return index->start_base + (uint64_t)pointer_at(index, at).start;
}

bool fde_index_find(const struct fde_index *index, uint64_t address, struct eh_frame_entry *entry)
{
    size_t low = search_up_to(address, index, index->count, start_at);
    if (!low)
        return false;
    struct eh_frame_entry found = {
        .section = index->section.d_buf,
        .section_address = index->address,
        .section_size = index->section.d_size,
        .offset = index->entry_base + (uint64_t)pointer_at(index, low - 1).entry,
    };
    Dwarf_CFI_Entry fde;
    Dwarf_Off next;
    if (read_entry(index, found.offset, &next, &fde) != 0 ||
        !read_extent(index, &fde, &found.start, &found.end) || address < found.start ||
        address >= found.end)
        return false;
    *entry = found;
    return true;
}

void fde_index_free(struct fde_index *index)
{
    vec_free(&index->built);
    free(index->loaded_chunks);
    *index = (struct fde_index){0};
}
