/* Gathers an ELF object's function symbols from wherever it keeps them. No DWARF is read. */
#include "elf_object.h"
#include "go_table.h"
#include "machine.h"

#include <lzma.h>

#define MAX_MINI_DEBUG_SIZE (UINT64_C(256) << 20)

/* How far a symbol without a size may extend: to the end of its section, if that is code. */
static uint64_t label_extent(const struct elf_image *image, const GElf_Sym *symbol)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(image->elf, symbol->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR) ||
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
static bool add_section(const struct symbol_source *source, const char *name,
                        struct symbol_table *table)
{
    struct elf_image *image = source->image;
    GElf_Shdr header, strings;
    Elf_Data *data = elf_image_load_section(image, elf_image_find(image, name, &header));
    if (!data || !gelf_getshdr(elf_getscn(image->elf, header.sh_link), &strings) ||
        strings.sh_type != SHT_STRTAB || strings.sh_size > MIN(image->file->size, MAX_SECTION_SIZE))
        return false;
    uint32_t offset;
    char *names = symbol_table_extend_text(table, strings.sh_size, &offset);
    if (!names || !elf_file_read(image->file, strings.sh_offset, names, strings.sh_size) ||
        !elf_file_is_intact(image->file))
        return false;
    size_t before = table->symbols.count;
    add_symbols(source, data, names, strings.sh_size, offset, table);
    return table->symbols.count > before;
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
    add_section(&(struct symbol_source){object, image, false}, ".dynsym", table);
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
