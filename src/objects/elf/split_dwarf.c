#include "split_dwarf.h"

#include "elf_object.h"

#include <symtop/cursor.h>

#include <dwarf.h>

enum split_section {
    SPLIT_INFO,
    SPLIT_ABBREV,
    SPLIT_STRINGS,
    SPLIT_STRING_OFFSETS,
    SPLIT_RANGE_LISTS,
    /* These two stay with the skeleton. */
    SPLIT_ADDRESSES,
    SPLIT_RANGES,
    SPLIT_SECTION_COUNT,
};

#define SECTION_NAME_SIZE 24

static const struct {
    char name[SECTION_NAME_SIZE];
    uint32_t column; /* in a package's index, where each unit has a part of the section */
} split_sections[] = {
    [SPLIT_INFO] = {".debug_info.dwo", 1},
    [SPLIT_ABBREV] = {".debug_abbrev.dwo", 3},
    [SPLIT_STRINGS] = {".debug_str.dwo", 0},
    [SPLIT_STRING_OFFSETS] = {".debug_str_offsets.dwo", 6},
    [SPLIT_RANGE_LISTS] = {".debug_rnglists.dwo", 8},
    [SPLIT_ADDRESSES] = {".debug_addr.dwo", 0},
    [SPLIT_RANGES] = {".debug_ranges.dwo", 0},
};

struct split_file {
    struct elf_image image;
    struct cursor sections[SPLIT_SECTION_COUNT], index;
};

/* An ELF file of headers alone, whose sections' contents are set through libelf. */
struct split_unit {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SPLIT_SECTION_COUNT + 2];
    char names[SPLIT_SECTION_COUNT + 1][SECTION_NAME_SIZE];
    Elf *elf;
    Dwarf *dwarf;
    struct split_file dwo; /* zeroed for a unit of the package */
};

struct split_dwarf {
    struct object *object;
    const struct elf_image *skeletons;
    struct split_file package;
    VEC(struct split_unit *) units;
};

static struct cursor contents_of(Elf_Scn *section)
{
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over("", 0);
}

static struct cursor load_section(struct elf_image *image, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_image_find(image, name, &header);
    return contents_of(section && elf_image_load_dwarf(image, section) ? section : NULL);
}

/* The file is let go at once, so a rebuild that replaces it changes nothing. */
static void load_file(struct split_file *split, struct elf_file *file)
{
    if (file && elf_image_open(&split->image, file)) {
        for (size_t i = 0; i < SPLIT_ADDRESSES; i++)
            split->sections[i] = load_section(&split->image, split_sections[i].name);
        split->index = load_section(&split->image, ".debug_cu_index");
        if (!elf_file_is_intact(file))
            split->sections[SPLIT_INFO].left = 0;
    }
    split->image.file = NULL;
    elf_file_free(file);
}

struct split_dwarf *split_dwarf_new(struct object *object, const struct elf_image *skeletons)
{
    struct split_dwarf *split = mem_zalloc(1, sizeof *split);
    split->object = object;
    split->skeletons = skeletons;
    char *path = mem_printf("%s.dwp", object_path(object));
    load_file(&split->package, split_debug_file_open(object, path));
    free(path);
    return split;
}

static void unit_free(struct split_unit *unit)
{
    dwarf_end(unit->dwarf);
    elf_end(unit->elf);
    elf_image_close(&unit->dwo.image);
    free(unit);
}

void split_dwarf_free(struct split_dwarf *split)
{
    if (!split)
        return;
    vec_each (unit, &split->units)
        unit_free(*unit);
    vec_free(&split->units);
    elf_image_close(&split->package.image);
    free(split);
}

static struct cursor skip(struct cursor from, uint64_t count, size_t size)
{
    cursor_take_array(&from, count, size);
    return from;
}

static uint32_t word_at(struct cursor array, uint64_t index)
{
    array = skip(array, index, sizeof(uint32_t));
    return cursor_u32(&array);
}

/* Counts from 1, and is 0 for a unit that the hash table lacks. */
static uint32_t find_row(struct cursor ids, uint64_t slot_count, uint64_t id)
{
    struct cursor rows = skip(ids, slot_count, sizeof id);
    uint64_t slot = id, step = id >> 32 | 1;
    for (uint64_t tries = 0; tries < slot_count; tries++, slot += step) {
        struct cursor entry = skip(ids, slot & (slot_count - 1), sizeof id);
        uint32_t row = word_at(rows, slot & (slot_count - 1));
        if (!row || cursor_u64(&entry) == id)
            return row;
    }
    return 0;
}

/* Narrows the package's sections to one unit's parts. */
static bool find_in_package(const struct split_file *package, uint64_t id, struct cursor *parts)
{
    struct cursor in = package->index;
    cursor_u32(&in); /* the version */
    uint64_t column_count = cursor_u32(&in), row_count = cursor_u32(&in);
    uint64_t slot_count = cursor_u32(&in), row = find_row(in, slot_count, id);
    struct cursor columns = skip(in, slot_count, sizeof id + sizeof(uint32_t));
    if (!row || row > row_count || column_count > columns.left)
        return false;
    memcpy(parts, package->sections, sizeof package->sections);
    for (uint64_t column = 0; column < column_count; column++)
        for (size_t i = 0; i < SPLIT_SECTION_COUNT; i++) {
            if (!split_sections[i].column || split_sections[i].column != word_at(columns, column))
                continue;
            uint32_t size = word_at(columns, (row_count + row) * column_count + column);
            parts[i] = skip(parts[i], word_at(columns, row * column_count + column), 1);
            parts[i].left = MIN(parts[i].left, size);
        }
    return true;
}

/* The skeleton's section, from the unit's base in it. */
static struct cursor from_base(const struct split_dwarf *split, const char *name,
                               Dwarf_Attribute *base)
{
    GElf_Shdr header;
    Dwarf_Word offset = 0;
    dwarf_formudata(base, &offset);
    return skip(contents_of(elf_image_find(split->skeletons, name, &header)), offset, 1);
}

static void describe_sections(struct split_unit *unit, const GElf_Ehdr *model)
{
    unit->header = (Elf64_Ehdr){.e_type = ET_REL,
                                .e_machine = model->e_machine,
                                .e_version = EV_CURRENT,
                                .e_ehsize = sizeof unit->header,
                                .e_shoff = offsetof(struct split_unit, sections),
                                .e_shentsize = sizeof *unit->sections,
                                .e_shnum = COUNT_OF(unit->sections),
                                .e_shstrndx = SPLIT_SECTION_COUNT + 1};
    memcpy(unit->header.e_ident, model->e_ident, EI_NIDENT);
    unit->header.e_ident[EI_CLASS] = ELFCLASS64;
    for (uint32_t i = 1; i <= SPLIT_SECTION_COUNT; i++) {
        memcpy(unit->names[i], split_sections[i - 1].name, SECTION_NAME_SIZE);
        unit->sections[i] =
            (Elf64_Shdr){.sh_name = i * SECTION_NAME_SIZE, .sh_type = SHT_PROGBITS, .sh_size = 1};
    }
    unit->sections[unit->header.e_shstrndx] =
        (Elf64_Shdr){.sh_type = SHT_STRTAB,
                     .sh_offset = offsetof(struct split_unit, names),
                     .sh_size = sizeof unit->names};
}

static bool open_unit(struct split_unit *unit, const struct cursor *parts, uint64_t id,
                      Dwarf_Die *full)
{
    unit->elf = elf_memory((char *)unit, offsetof(struct split_unit, elf));
    for (size_t i = 0; i < SPLIT_SECTION_COUNT; i++)
        if (!elf_section_set_contents(elf_getscn(unit->elf, i + 1), parts[i].at, parts[i].left))
            return false;
    unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
    uint8_t type;
    uint64_t found;
    for (Dwarf_CU *at = NULL; dwarf_get_units(unit->dwarf, at, &at, NULL, &type, full, NULL) == 0;)
        if (type == DW_UT_split_compile &&
            dwarf_cu_info(at, NULL, NULL, NULL, NULL, &found, NULL, NULL) == 0 && found == id)
            return true;
    return false;
}

bool split_dwarf_find(struct split_dwarf *split, Dwarf_Die *skeleton, const char *dwo_path,
                      Dwarf_Die *full)
{
    uint64_t id;
    if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0)
        return false;
    struct split_unit *unit = mem_zalloc(1, sizeof *unit);
    struct cursor parts[SPLIT_SECTION_COUNT];
    if (!find_in_package(&split->package, id, parts)) {
        load_file(&unit->dwo, split_debug_file_open(split->object, dwo_path));
        memcpy(parts, unit->dwo.sections, sizeof parts);
    }
    Dwarf_Attribute base;
    unsigned address_base =
        dwarf_hasattr(skeleton, DW_AT_addr_base) ? DW_AT_addr_base : DW_AT_GNU_addr_base;
    parts[SPLIT_ADDRESSES] =
        from_base(split, ".debug_addr", dwarf_attr(skeleton, address_base, &base));
    parts[SPLIT_RANGES] =
        from_base(split, ".debug_ranges", dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &base));
    describe_sections(unit, &split->skeletons->file->header);
    if (parts[SPLIT_INFO].left && open_unit(unit, parts, id, full)) {
        vec_push(&split->units, unit);
        return true;
    }
    unit_free(unit);
    return false;
}
