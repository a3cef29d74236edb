#include "dwarf_source.h"

#include "split_dwarf.h"

#include <symtop/cursor.h>
#include <symtop/search.h>

#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_DIE_DEPTH 256
/* How many ranges that end too early are looked past, for one that encloses them. */
#define MAX_OVERLAPS 8

struct die_range {
    uint64_t start, end;
    Dwarf_Die die;
    uint64_t split_base; /* see split_dwarf_find() */
};

typedef VEC(struct die_range) die_ranges;

struct dwarf_file {
    struct elf_image image;
    Dwarf *dwarf;
};

struct dwarf_source {
    struct object *object;
    const struct elf_file *code;
    struct split_dwarf *split; /* made on first use */
    struct dwarf_file main, shared;
    struct elf_file *shared_file;
    /* .debug_aranges is optional, and clang omits it, so the units' own ranges are used. */
    die_ranges units;
    struct map functions_by_unit; /* a unit's offset to its die_ranges, once read */
    char *paths[MAX_INLINE_DEPTH];
};

static bool open_dwarf(struct dwarf_file *dwarf, struct elf_file *file)
{
    /* What is left out stays zeros, which libdw neither decompresses nor follows. That goes for
     * .gnu_debugaltlink too, whose path libdw would open without care. */
    static const char *const needed[] = {
        ".debug_info", ".debug_abbrev",      ".debug_line",   ".debug_line_str", ".debug_str",
        ".debug_addr", ".debug_str_offsets", ".debug_ranges", ".debug_rnglists",
    };
    if (!file || !elf_image_open(&dwarf->image, file))
        return false;
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        GElf_Shdr header;
        Elf_Scn *section = elf_image_find(&dwarf->image, needed[i], &header);
        if (section && !elf_image_load_dwarf(&dwarf->image, section))
            return false;
    }
    if (elf_file_is_intact(file))
        dwarf->dwarf = dwarf_begin_elf(dwarf->image.elf, DWARF_C_READ, NULL);
    return dwarf->dwarf;
}

/* dwz moves what several files have in common into another. */
static void open_shared_dwarf(struct dwarf_source *source, struct object *object,
                              struct elf_file *file)
{
    GElf_Shdr header;
    char bytes[4096];
    if (!elf_image_find(&source->main.image, ".gnu_debugaltlink", &header) ||
        header.sh_size > sizeof bytes ||
        !elf_file_read(file, header.sh_offset, bytes, header.sh_size))
        return;
    struct cursor link = cursor_over(bytes, header.sh_size);
    const char *path = cursor_string(&link);
    struct build_id id = {.size = MIN(link.left, sizeof id.bytes)};
    if (!id.size)
        return;
    cursor_copy(&link, id.bytes, id.size);
    source->shared_file = shared_debug_file_open(object, file, path, &id);
    if (!source->shared_file && file == object->elf->fetched_file)
        source->shared_file = debuginfod_fetch(&id, object->store->loader);
    if (open_dwarf(&source->shared, source->shared_file))
        dwarf_setalt(source->main.dwarf, source->shared.dwarf);
}

static ptrdiff_t next_range(struct die_range *range, ptrdiff_t at, Dwarf_Addr *base)
{
    at = dwarf_ranges(&range->die, at, base, &range->start, &range->end);
    if (range->split_base && !*base && !dwarf_hasattr(&range->die, DW_AT_high_pc)) {
        range->start += range->split_base;
        range->end += range->split_base;
    }
    return at;
}

static void add_ranges(const struct dwarf_source *source, die_ranges *ranges, const Dwarf_Die *die,
                       uint64_t split_base)
{
    Dwarf_Addr base = 0;
    struct die_range range = {.die = *die, .split_base = split_base};
    for (ptrdiff_t at = 0; (at = next_range(&range, at, &base)) > 0;) {
        /* Code that the linker discarded is said to lie at or near 0. */
        const GElf_Phdr *segment = elf_file_segment_at(source->code, range.start);
        if (range.start > 1 && range.start < range.end && segment && segment->p_flags & PF_X)
            vec_push(ranges, range);
    }
}

static int compare_ranges(const void *a, const void *b)
{
    return ORDER(((const struct die_range *)a)->start, ((const struct die_range *)b)->start);
}

static uint64_t start_at(const void *ranges, size_t index)
{
    return ((const struct die_range *)ranges)[index].start;
}

static struct die_range *find_range(const die_ranges *ranges, uint64_t address)
{
    size_t low = search_up_to(address, ranges->items, ranges->count, start_at);
    for (size_t back = 1; back <= MIN(low, MAX_OVERLAPS); back++)
        if (address < ranges->items[low - back].end)
            return &ranges->items[low - back];
    return NULL;
}

struct dwarf_source *dwarf_source_open(struct object *object, struct elf_file *file)
{
    struct dwarf_source *source = mem_zalloc(1, sizeof *source);
    source->object = object;
    source->code = object->elf->file;
    if (open_dwarf(&source->main, file)) {
        open_shared_dwarf(source, object, file);
        Dwarf_CU *unit = NULL;
        Dwarf_Die die;
        while (dwarf_get_units(source->main.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0)
            if (die.addr)
                add_ranges(source, &source->units, &die, 0);
        vec_sort(&source->units, compare_ranges);
    }
    if (source->units.count)
        return source;
    dwarf_source_free(source);
    return NULL;
}

static void free_paths(struct dwarf_source *source)
{
    for (size_t i = 0; i < MAX_INLINE_DEPTH; i++) {
        free(source->paths[i]);
        source->paths[i] = NULL;
    }
}

void dwarf_source_free(struct dwarf_source *source)
{
    if (!source)
        return;
    map_each (slot, &source->functions_by_unit) {
        die_ranges *functions = (die_ranges *)(uintptr_t)slot->value;
        vec_free(functions);
        free(functions);
    }
    map_free(&source->functions_by_unit);
    vec_free(&source->units);
    free_paths(source);
    split_dwarf_free(source->split);
    dwarf_end(source->main.dwarf);
    dwarf_end(source->shared.dwarf);
    elf_image_close(&source->main.image);
    elf_image_close(&source->shared.image);
    elf_file_free(source->shared_file);
    free(source);
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : otherwise;
}

static char *path_in_unit(Dwarf_Die *unit, const char *path)
{
    const char *folder = string_attribute(unit, DW_AT_comp_dir);
    if (!path)
        return NULL;
    bool is_whole =
        *path == '/' || !folder || (*folder != '/' && strncmp(path, folder, strlen(folder)) == 0);
    return is_whole ? mem_strdup(path) : mem_printf("%s/%s", folder, path);
}

static bool find_full_unit(struct dwarf_source *source, Dwarf_Die *unit, Dwarf_Die *full,
                           uint64_t *split_base)
{
    const char *name = string_attribute(unit, DW_AT_dwo_name);
    char *path = path_in_unit(unit, name ? name : string_attribute(unit, DW_AT_GNU_dwo_name));
    *full = *unit;
    if (!path)
        return true;
    if (!source->split)
        source->split = split_dwarf_new(source->object, &source->main.image);
    bool is_found = split_dwarf_find(source->split, unit, path, full);
    free(path);
    dwarf_lowpc(unit, split_base);
    return is_found;
}

/* Functions may lie in namespaces, classes and other functions, so all DIEs are visited. */
static void add_functions(const struct dwarf_source *source, die_ranges *functions, Dwarf_Die *unit,
                          uint64_t split_base)
{
    Dwarf_Die path[MAX_DIE_DEPTH];
    size_t depth = dwarf_child(unit, &path[0]) == 0;
    const void *last = NULL;
    /* Only damaged sibling links lead back to what has been seen. */
    while (depth && path[depth - 1].addr > last) {
        Dwarf_Die *die = &path[depth - 1];
        last = die->addr;
        if (dwarf_tag(die) == DW_TAG_subprogram)
            add_ranges(source, functions, die, split_base);
        if (depth < MAX_DIE_DEPTH && dwarf_child(die, &path[depth]) == 0) {
            depth++;
            continue;
        }
        while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
            depth--;
    }
}

static const die_ranges *functions_of(struct dwarf_source *source, Dwarf_Die *unit)
{
    die_ranges *functions = map_get_pointer(&source->functions_by_unit, dwarf_dieoffset(unit));
    if (functions)
        return functions;
    functions = mem_zalloc(1, sizeof *functions);
    map_put_pointer(&source->functions_by_unit, dwarf_dieoffset(unit), functions);
    Dwarf_Die full;
    uint64_t split_base = 0;
    if (find_full_unit(source, unit, &full, &split_base))
        add_functions(source, functions, &full, split_base);
    vec_sort(functions, compare_ranges);
    return functions;
}

bool dwarf_source_is_ready(const struct dwarf_source *source, uint64_t address)
{
    struct die_range *unit = find_range(&source->units, address);
    return !unit || map_get(&source->functions_by_unit, dwarf_dieoffset(&unit->die));
}

static bool covers(struct die_range scope, uint64_t address)
{
    Dwarf_Addr base = 0;
    for (ptrdiff_t at = 0; (at = next_range(&scope, at, &base)) > 0;)
        if (address >= scope.start && address < scope.end)
            return true;
    return false;
}

static bool enter_scope_at(struct die_range *scope, uint64_t address)
{
    Dwarf_Die *die = &scope->die;
    for (int end = dwarf_child(die, die); !end; end = dwarf_siblingof(die, die))
        if (dwarf_tag(die) != DW_TAG_subprogram && covers(*scope, address))
            return true;
    return false;
}

/* Outermost first. Of a deeper nest, the innermost calls are left out. */
static int find_inlined_calls(struct die_range scope, uint64_t address,
                              Dwarf_Die calls[MAX_INLINE_DEPTH])
{
    int count = 0;
    while (count < MAX_INLINE_DEPTH - 1 && enter_scope_at(&scope, address))
        if (dwarf_tag(&scope.die) == DW_TAG_inlined_subroutine)
            calls[count++] = scope.die;
    return count;
}

static const char *function_name(Dwarf_Die *die)
{
    static const unsigned attributes[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        const char *name = string_attribute(die, attributes[i]);
        if (name && *name)
            return name;
    }
    return "[inlined]";
}

int dwarf_source_places(struct dwarf_source *source, uint64_t address,
                        struct source_place places[MAX_INLINE_DEPTH])
{
    struct die_range *range = find_range(&source->units, address);
    if (!range)
        return 0;
    Dwarf_Die *unit = &range->die, calls[MAX_INLINE_DEPTH];
    const struct die_range *function = find_range(functions_of(source, unit), address);
    int inlined = function ? find_inlined_calls(*function, address, calls) : 0, number = 0;
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    Dwarf_Files *files = NULL;
    if (!line && !inlined)
        return 0;
    dwarf_getsrcfiles(unit, &files, NULL);
    dwarf_lineno(line, &number);
    const char *file = dwarf_linesrc(line, NULL, NULL);
    free_paths(source);
    for (int i = 0; i <= inlined; i++) {
        source->paths[i] = path_in_unit(unit, file);
        places[i] = (struct source_place){.file = source->paths[i], .line = (uint32_t)number};
        if (i == inlined)
            break;
        Dwarf_Die *call = &calls[inlined - 1 - i];
        places[i].function = function_name(call);
        file = dwarf_filesrc(files, number_attribute(call, DW_AT_call_file, SIZE_MAX), NULL, NULL);
        number = (int)number_attribute(call, DW_AT_call_line, 0);
    }
    return inlined + 1;
}
