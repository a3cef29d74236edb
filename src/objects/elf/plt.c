/* Names PLT stubs "function@plt". Linkers order stubs as they please, so each is decoded to find
 * its GOT slot, and the slot's relocation gives the name. */
#include "elf_object.h"
#include "machine.h"

/* .rela.dyn can be megabytes of relative relocations. Linkers put those with a symbol last. */
#define RELOCATIONS_READ 32768

struct stub {
    uint64_t start, end;
};

struct plt {
    struct elf_image *image;
    const struct symbol_table *functions;
    VEC(struct stub) stubs;
    struct map stubs_by_slot; /* index plus one */
    struct symbol_table named;
};

static void add_symbol(struct plt *plt, uint64_t start, uint64_t end, const char *name)
{
    struct table_symbol symbol = {.start = start, .size = (end - start) & MAX_SYMBOL_SIZE};
    if (end > start)
        symbol_table_add(&plt->named, symbol, name);
}

static void find_stubs(struct plt *plt, const struct machine *machine, const GElf_Shdr *section,
                       const char *name, uint64_t got)
{
    const uint8_t *bytes = elf_image_load(plt->image, section->sh_offset, section->sh_size);
    size_t first = plt->stubs.count;
    uint64_t end = section->sh_addr + section->sh_size;
    for (uint64_t at = 0; bytes && at < section->sh_size; at += machine->stub_alignment) {
        struct cursor code = cursor_over(bytes + at, section->sh_size - at);
        uint64_t address = section->sh_addr + at, slot = machine->stub_slot(&code, address, got);
        if (!slot || code.overrun)
            continue;
        if (plt->stubs.count > first)
            plt->stubs.items[plt->stubs.count - 1].end = address;
        vec_push(&plt->stubs, (struct stub){address, end});
        map_put(&plt->stubs_by_slot, slot, plt->stubs.count);
        at = (uint64_t)(code.at - bytes - 1) / machine->stub_alignment * machine->stub_alignment;
    }
    /* What comes before the stubs calls the dynamic linker. */
    add_symbol(plt, section->sh_addr,
               plt->stubs.count > first ? plt->stubs.items[first].start : end, name);
}

/* Reads one name, so that the whole of .dynstr need not be in memory a second time. */
static void read_import_name(struct plt *plt, size_t table_index, size_t index, char *name,
                             size_t size)
{
    struct elf_image *image = plt->image;
    GElf_Shdr table, strings;
    GElf_Sym symbol;
    Elf_Scn *section = elf_getscn(image->elf, table_index);
    size_t entry_size = gelf_fsize(image->elf, ELF_T_SYM, 1, EV_CURRENT);
    if (gelf_getshdr(section, &table) && table.sh_type == SHT_DYNSYM &&
        gelf_getshdr(elf_getscn(image->elf, table.sh_link), &strings) &&
        elf_image_load(image, table.sh_offset + index * entry_size, entry_size) &&
        gelf_getsym(elf_getdata(section, NULL), (int)index, &symbol) &&
        symbol.st_name < strings.sh_size)
        elf_file_read(image->file, strings.sh_offset + symbol.st_name, name,
                      MIN(size - 1, strings.sh_size - symbol.st_name));
}

static void name_stub(struct plt *plt, const GElf_Shdr *section, GElf_Rela relocation)
{
    uint64_t index = map_get(&plt->stubs_by_slot, relocation.r_offset);
    if (!index)
        return;
    char imported[2048] = "";
    const char *name = imported;
    if (GELF_R_SYM(relocation.r_info)) {
        read_import_name(plt, section->sh_link, GELF_R_SYM(relocation.r_info), imported,
                         sizeof imported);
    } else {
        /* An indirect function of this object: the addend, or else the slot, is its resolver. */
        uint64_t resolver = (uint64_t)relocation.r_addend;
        if (section->sh_type == SHT_REL)
            elf_file_read_at(plt->image->file, relocation.r_offset, &resolver, sizeof(uint32_t));
        const struct table_symbol *symbol = symbol_table_find(plt->functions, resolver);
        if (symbol && symbol->start == resolver)
            name = symbol_table_name(plt->functions, symbol);
    }
    char *full = mem_printf("%s@plt", name);
    if (*name)
        add_symbol(plt, plt->stubs.items[index - 1].start, plt->stubs.items[index - 1].end, full);
    free(full);
}

static void read_relocations(struct plt *plt, Elf_Scn *section, const GElf_Shdr *header, bool all)
{
    bool has_addends = header->sh_type == SHT_RELA;
    size_t size = gelf_fsize(plt->image->elf, has_addends ? ELF_T_RELA : ELF_T_REL, 1, EV_CURRENT);
    size_t count = header->sh_size / size, first = all ? 0 : count - MIN(count, RELOCATIONS_READ);
    if (!elf_image_load(plt->image, header->sh_offset + first * size, (count - first) * size))
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    for (size_t i = first; data && i < count; i++) {
        GElf_Rela relocation;
        GElf_Rel plain;
        if (has_addends && gelf_getrela(data, (int)i, &relocation))
            name_stub(plt, header, relocation);
        else if (!has_addends && gelf_getrel(data, (int)i, &plain))
            name_stub(plt, header, (GElf_Rela){plain.r_offset, plain.r_info, 0});
    }
}

void plt_add_symbols(struct elf_image *image, struct symbol_table *table)
{
    const struct machine *machine = machine_of(image->file->header.e_machine);
    struct plt plt = {.image = image, .functions = table};
    GElf_Shdr header;
    const char *name;
    uint64_t got =
        elf_image_find(image, ".got.plt", &header) || elf_image_find(image, ".got", &header)
            ? header.sh_addr
            : 0;
    for (Elf_Scn *section = NULL; (section = elf_image_next(image, section, &header, &name));)
        if (machine && (strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0))
            find_stubs(&plt, machine, &header, name, got);
    for (Elf_Scn *section = NULL; (section = elf_image_next(image, section, &header, &name));)
        if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
            header.sh_flags & SHF_ALLOC && plt.stubs.count)
            read_relocations(&plt, section, &header, strstr(name, "plt"));
    if (elf_file_is_intact(image->file)) {
        vec_each (symbol, &plt.named.symbols)
            symbol_table_add(table, *symbol, symbol_table_name(&plt.named, symbol));
    }
    symbol_table_free(&plt.named);
    map_free(&plt.stubs_by_slot);
    vec_free(&plt.stubs);
}
