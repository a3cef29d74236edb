/* Single facts from an object's dynamic segment, found as the dynamic linker finds them, so that
 * neither sections nor a symbol table need be loaded. */
#include "../elf_object.h"

#define MAX_DYNAMIC_ENTRIES 256
#define MAX_CHAIN_LENGTH 1024
#define MAX_EXPORT_NAME 256
#define MAX_SYMBOLIC_RELOCATIONS 65536

struct dynamic_tables {
    const struct elf_file *file;
    uint64_t symbols, strings, gnu_hash, sysv_hash, soname;
    uint64_t relocations, relocations_size, relative_count;
};

static const struct elf_file *wide_file_of(const struct object *object)
{
    const struct elf_file *file = object->elf ? object->elf->file : NULL;
    return file && file->header.e_ident[EI_CLASS] == ELFCLASS64 ? file : NULL;
}

static const GElf_Phdr *segment_of_type(const struct elf_file *file, uint32_t type)
{
    if (!file)
        return NULL;
    vec_each (segment, &file->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

static bool read_dynamic(const struct object *object, struct dynamic_tables *tables)
{
    *tables = (struct dynamic_tables){.file = wide_file_of(object)};
    const GElf_Phdr *segment = segment_of_type(tables->file, PT_DYNAMIC);
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t size = segment ? MIN(segment->p_filesz, sizeof entries) : 0;
    if (!size || !elf_file_read(tables->file, segment->p_offset, entries, size))
        return false;
    for (size_t i = 0; i < size / sizeof *entries && entries[i].d_tag != DT_NULL; i++) {
        uint64_t value = entries[i].d_un.d_val;
        if (entries[i].d_tag == DT_SYMTAB)
            tables->symbols = value;
        else if (entries[i].d_tag == DT_STRTAB)
            tables->strings = value;
        else if (entries[i].d_tag == DT_GNU_HASH)
            tables->gnu_hash = value;
        else if (entries[i].d_tag == DT_HASH)
            tables->sysv_hash = value;
        else if (entries[i].d_tag == DT_SONAME)
            tables->soname = value;
        else if (entries[i].d_tag == DT_RELA)
            tables->relocations = value;
        else if (entries[i].d_tag == DT_RELASZ)
            tables->relocations_size = value;
        else if (entries[i].d_tag == DT_RELACOUNT)
            tables->relative_count = value;
    }
    return tables->strings;
}

static bool read_all(const struct dynamic_tables *tables, uint64_t address, void *into, size_t size)
{
    return elf_file_read_at(tables->file, address, into, size) == size;
}

/* 0 where it cannot be read, which ends every search. */
static uint32_t word_at(const struct dynamic_tables *tables, uint64_t array, uint64_t index)
{
    uint32_t word;
    return read_all(tables, array + index * sizeof word, &word, sizeof word) ? word : 0;
}

static bool defines(const struct dynamic_tables *tables, uint64_t index, const char *name,
                    Elf64_Sym *symbol)
{
    char text[MAX_EXPORT_NAME];
    size_t size = strlen(name) + 1;
    return size <= sizeof text &&
           read_all(tables, tables->symbols + index * sizeof *symbol, symbol, sizeof *symbol) &&
           symbol->st_shndx != SHN_UNDEF &&
           read_all(tables, tables->strings + symbol->st_name, text, size) &&
           memcmp(text, name, size) == 0;
}

static bool find_by_gnu_hash(const struct dynamic_tables *tables, const char *name,
                             Elf64_Sym *symbol)
{
    struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    } header;
    if (!read_all(tables, tables->gnu_hash, &header, sizeof header) || !header.bucket_count)
        return false;
    uint32_t hash = (uint32_t)elf_gnu_hash(name);
    uint64_t buckets = tables->gnu_hash + sizeof header + header.filter_words * sizeof(uint64_t);
    uint64_t chains = buckets + header.bucket_count * sizeof(uint32_t);
    uint64_t first = word_at(tables, buckets, hash % header.bucket_count);
    if (!first || first < header.first_symbol)
        return false;
    for (uint64_t index = first; index < first + MAX_CHAIN_LENGTH; index++) {
        /* The lowest bit marks a chain's last entry. */
        uint32_t entry = word_at(tables, chains, index - header.first_symbol);
        if ((entry | 1) == (hash | 1) && defines(tables, index, name, symbol))
            return true;
        if (!entry || entry & 1)
            break;
    }
    return false;
}

static bool find_by_sysv_hash(const struct dynamic_tables *tables, const char *name,
                              Elf64_Sym *symbol)
{
    uint64_t bucket_count = word_at(tables, tables->sysv_hash, 0);
    uint32_t index =
        bucket_count ? word_at(tables, tables->sysv_hash, 2 + elf_hash(name) % bucket_count) : 0;
    for (int steps = 0; index && steps < MAX_CHAIN_LENGTH; steps++) {
        if (defines(tables, index, name, symbol))
            return true;
        index = word_at(tables, tables->sysv_hash, 2 + bucket_count + index);
    }
    return false;
}

bool object_find_export(struct object *object, const char *name, struct object_export *found)
{
    struct dynamic_tables tables;
    Elf64_Sym symbol;
    if (!read_dynamic(object, &tables) ||
        !(tables.gnu_hash ? find_by_gnu_hash(&tables, name, &symbol)
                          : tables.sysv_hash && find_by_sysv_hash(&tables, name, &symbol)))
        return false;
    *found = (struct object_export){symbol.st_value, symbol.st_size,
                                    ELF64_ST_TYPE(symbol.st_info) == STT_TLS};
    return true;
}

uint64_t object_export_slot(struct object *object, const char *name)
{
    struct dynamic_tables tables;
    Elf64_Rela entries[256];
    if (!read_dynamic(object, &tables))
        return 0;
    uint64_t first = tables.relative_count; /* those come first, and name no symbol */
    uint64_t end = MIN(tables.relocations_size / sizeof *entries, first + MAX_SYMBOLIC_RELOCATIONS);
    for (; first < end; first += COUNT_OF(entries)) {
        size_t count = MIN(end - first, COUNT_OF(entries));
        if (!read_all(&tables, tables.relocations + first * sizeof *entries, entries,
                      count * sizeof *entries))
            break;
        for (size_t i = 0; i < count; i++) {
            uint64_t type = ELF64_R_TYPE(entries[i].r_info);
            Elf64_Sym symbol;
            if ((type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT) &&
                defines(&tables, ELF64_R_SYM(entries[i].r_info), name, &symbol))
                return entries[i].r_offset;
        }
    }
    return 0;
}

bool object_soname(struct object *object, char *name, size_t size)
{
    struct dynamic_tables tables;
    size_t length = 0;
    if (read_dynamic(object, &tables) && tables.soname)
        length = elf_file_read_at(tables.file, tables.strings + tables.soname, name, size - 1);
    name[length] = '\0';
    return *name;
}

bool object_data_extent(struct object *object, struct object_extent *extent)
{
    const struct elf_file *file = wide_file_of(object);
    const GElf_Phdr *first = NULL;
    if (!file)
        return false;
    vec_each (segment, &file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        first = first ? first : segment;
        uint64_t before = segment->p_vaddr - first->p_vaddr;
        *extent = (struct object_extent){first->p_vaddr, before + segment->p_filesz,
                                         before + segment->p_memsz, first->p_align};
    }
    return first;
}

bool object_tls_extent(struct object *object, struct object_extent *extent)
{
    const GElf_Phdr *tls = segment_of_type(wide_file_of(object), PT_TLS);
    if (tls)
        *extent = (struct object_extent){tls->p_vaddr, tls->p_filesz, tls->p_memsz, tls->p_align};
    return tls;
}
