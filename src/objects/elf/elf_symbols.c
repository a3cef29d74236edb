/* Gathers an ELF object's function symbols from wherever it keeps them. No DWARF is read. */
#include "elf_object.h"
#include "go_table.h"
#include "machine.h"

#include <lzma.h>

#define MAX_MINI_DEBUG_SIZE (UINT64_C(256) << 20)
#define MAX_HASH_CHAIN 1024

/* How far a symbol without a size may extend: to the end of its section or segment, if that is
 * code. */
static uint64_t label_extent(const struct elf_image *image, const GElf_Sym *symbol)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(image->elf, symbol->st_shndx), &section)) {
        const GElf_Phdr *segment = elf_file_segment_at(image->file, symbol->st_value);
        bool is_code = segment && segment->p_flags & PF_X;
        return is_code ? segment->p_vaddr + segment->p_filesz - symbol->st_value : 0;
    }
    if (!(section.sh_flags & SHF_EXECINSTR) ||
        symbol->st_value - section.sh_addr >= section.sh_size)
        return 0;
    return section.sh_addr + section.sh_size - symbol->st_value;
}

struct symbol_source {
    struct object *object;
    struct elf_image *image;
    bool is_complete; /* it has the local functions too */
};

static uint64_t size_of(const struct symbol_source *source, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
        (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
        return 0;
    if (symbol->st_size)
        return symbol->st_size;
    uint64_t extent = label_extent(source->image, symbol), start, end;
    if (source->is_complete || !extent)
        return extent;
    /* The next export can be many hidden functions away. */
    bool has_fde = cfi_function_at(source->object, symbol->st_value, &start, &end);
    return has_fde && start == symbol->st_value ? end - start : 0;
}

static void add_symbols(const struct symbol_source *source, Elf_Data *data, char *names,
                        size_t names_size, uint32_t names_offset, struct symbol_table *table)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        uint64_t size = symbol.st_name < names_size ? size_of(source, &symbol) : 0;
        char *name = names + (size ? symbol.st_name : 0);
        /* "$x" and "$d" mark arm64's code and data; ".L" is the assembler's own. */
        if (!size || !*name || (!symbol.st_size && (*name == '$' || *name == '.')))
            continue;
        char *version = source->is_complete && symbol.st_size ? strchr(name, '@') : NULL;
        if (version && version > name && !strchr(version, '/'))
            *version = '\0';
        vec_push(&table->symbols, (struct table_symbol){
                                      .start = symbol.st_value,
                                      .name = names_offset + symbol.st_name,
                                      .size = MIN(size, MAX_SYMBOL_SIZE) & MAX_SYMBOL_SIZE,
                                      .is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                                      .is_label = !symbol.st_size,
                                  });
    }
}

/* The names are read straight into the table, which saves a second copy of them. */
static bool add_table(const struct symbol_source *source, Elf_Data *symbols, uint64_t names_offset,
                      uint64_t names_size, struct symbol_table *table)
{
    struct elf_file *file = source->image->file;
    uint32_t offset;
    char *names = symbols && names_size <= MIN(file->size, MAX_SECTION_SIZE)
                      ? symbol_table_extend_text(table, names_size, &offset)
                      : NULL;
    if (!names || !elf_file_read(file, names_offset, names, names_size) ||
        !elf_file_is_intact(file))
        return false;
    size_t before = table->symbols.count;
    add_symbols(source, symbols, names, names_size, offset, table);
    return table->symbols.count > before;
}

static bool add_section(const struct symbol_source *source, const char *name,
                        struct symbol_table *table)
{
    struct elf_image *image = source->image;
    GElf_Shdr header, strings;
    Elf_Data *data = elf_image_load_section(image, elf_image_find(image, name, &header));
    return data && gelf_getshdr(elf_getscn(image->elf, header.sh_link), &strings) &&
           strings.sh_type == SHT_STRTAB &&
           add_table(source, data, strings.sh_offset, strings.sh_size, table);
}

static uint64_t file_offset_of(const struct elf_file *file, uint64_t address)
{
    const GElf_Phdr *segment = elf_file_segment_at(file, address);
    return segment ? segment->p_offset + address - segment->p_vaddr : UINT64_MAX;
}

static Elf_Data *load_array(struct elf_image *image, uint64_t address, uint64_t count,
                            Elf_Type type)
{
    uint64_t offset = file_offset_of(image->file, address);
    uint64_t size = gelf_fsize(image->elf, type, count, EV_CURRENT);
    return size && elf_image_load(image, offset, size)
               ? elf_getdata_rawchunk(image->elf, (int64_t)offset, size, type)
               : NULL;
}

/* Returns 0 for a tag that the dynamic segment lacks. */
static uint64_t dynamic_value(Elf_Data *entries, int64_t tag)
{
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

/* Only the hash table tells how many symbols there are. GNU's ends with its last bucket's chain. */
static uint64_t count_dynamic_symbols(struct elf_image *image, Elf_Data *entries)
{
    uint64_t sysv = dynamic_value(entries, DT_HASH), gnu = dynamic_value(entries, DT_GNU_HASH);
    const Elf_Data *head = load_array(image, sysv ? sysv : gnu, sysv ? 2 : 4, ELF_T_WORD);
    const uint32_t *words = head ? head->d_buf : NULL;
    if (!words || sysv || !gnu)
        return words && sysv ? words[1] : 0;
    uint64_t bucket_count = words[0], first_hashed = words[1], last = 0;
    uint64_t at = gnu + head->d_size + gelf_fsize(image->elf, ELF_T_ADDR, words[2], EV_CURRENT);
    const Elf_Data *buckets = load_array(image, at, bucket_count, ELF_T_WORD);
    for (size_t i = 0; buckets && i < bucket_count; i++)
        last = MAX(last, ((const uint32_t *)buckets->d_buf)[i]);
    if (last < first_hashed)
        return first_hashed;
    at += (bucket_count + last - first_hashed) * sizeof *words;
    for (uint32_t link, i = 0; i < MAX_HASH_CHAIN; i++)
        if (!elf_file_read_at(image->file, at + i * sizeof link, &link, sizeof link) || link & 1)
            return last + i + 1;
    return last;
}

/* Without section headers, the symbols are found as the dynamic linker finds them. */
static void add_dynamic_segment(const struct symbol_source *source, struct symbol_table *table)
{
    struct elf_image *image = source->image;
    Elf_Data *entries = NULL;
    vec_each (segment, &image->file->segments)
        if (segment->p_type == PT_DYNAMIC && !entries)
            entries = load_array(
                image, segment->p_vaddr,
                segment->p_filesz / gelf_fsize(image->elf, ELF_T_DYN, 1, EV_CURRENT), ELF_T_DYN);
    if (entries)
        add_table(source,
                  load_array(image, dynamic_value(entries, DT_SYMTAB),
                             count_dynamic_symbols(image, entries), ELF_T_SYM),
                  file_offset_of(image->file, dynamic_value(entries, DT_STRTAB)),
                  dynamic_value(entries, DT_STRSZ), table);
}

static bool add_file(struct object *object, struct elf_file *file, struct symbol_table *table)
{
    struct elf_image image = {0};
    bool added = file && elf_image_open(&image, file) &&
                 add_section(&(struct symbol_source){object, &image, true}, ".symtab", table);
    elf_image_close(&image);
    return added;
}

/* MiniDebugInfo: an xz-compressed ELF file with the symbols that .dynsym lacks. */
static struct elf_file *open_mini_debug_file(struct elf_image *image)
{
    const Elf_Data *packed = elf_image_load_named(image, ".gnu_debugdata");
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || lzma_stream_decoder(&stream, MAX_MINI_DEBUG_SIZE, 0) != LZMA_OK)
        return NULL;
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    VEC(uint8_t) bytes = {0};
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && bytes.count < MAX_MINI_DEBUG_SIZE) {
        vec_reserve(&bytes, bytes.count + 65536);
        stream.next_out = bytes.items + bytes.count;
        stream.avail_out = bytes.capacity - bytes.count;
        result = lzma_code(&stream, LZMA_FINISH);
        bytes.count = stream.total_out;
    }
    lzma_end(&stream);
    return elf_file_from_memory(bytes.items, result == LZMA_STREAM_END ? bytes.count : 0);
}

/* Some kernels' vDSO exports only jumps to the hidden functions that do the work. */
static void name_jump_targets(struct object *object, struct symbol_table *table)
{
    const struct machine *machine = machine_of(object_machine(object));
    for (size_t i = 0, count = table->symbols.count; machine && i < count; i++) {
        struct table_symbol symbol = table->symbols.items[i];
        uint8_t code[16];
        size_t size = object_read_code(object, symbol.start, code, sizeof code);
        uint64_t target = machine->jump_target(cursor_over(code, size), symbol.start), end;
        if (!target || !cfi_function_at(object, target, &symbol.start, &end) ||
            symbol.start != target)
            continue;
        symbol.size = (end - target) & MAX_SYMBOL_SIZE;
        symbol.is_label = true; /* so that a name of its own wins */
        vec_push(&table->symbols, symbol);
    }
}

static bool add_stripped(struct object *object, struct elf_image *image, struct symbol_table *table)
{
    struct symbol_source exports = {object, image, false};
    if (!add_section(&exports, ".dynsym", table))
        add_dynamic_segment(&exports, table);
    if (strcmp(object->path, "[vdso]") == 0)
        name_jump_targets(object, table);
    struct elf_file *mini = open_mini_debug_file(image);
    add_file(object, mini, table);
    elf_file_free(mini);
    const struct go_table *go = cfi_go_table(object);
    if (go)
        go_table_add_symbols(go, table);
    return go;
}

bool elf_symbols_load(struct object *object, struct symbol_table *table)
{
    struct elf_image image;
    if (!elf_image_open(&image, object->elf->file))
        return false;
    bool is_complete = add_section(&(struct symbol_source){object, &image, true}, ".symtab", table);
    /* `strip -x` and `strip -g` leave a table behind, but a debug file has the whole one. */
    GElf_Shdr header;
    if (!is_complete || elf_image_find(&image, ".gnu_debuglink", &header))
        is_complete |= add_file(object, elf_object_debug_file(object), table);
    if (!is_complete)
        is_complete = add_stripped(object, &image, table);
    symbol_table_finish(table);
    plt_add_symbols(&image, table);
    symbol_table_finish(table);
    elf_image_close(&image);
    return is_complete;
}
