#include "symbolizer.h"

#include <errno.h>

#define FUNCTION_ID_MASK ((1U << 30) - 1)

void symbolizer_init(struct symbolizer *symbolizer, const struct stack_trie *trie,
                     struct object_store *store)
{
    *symbolizer = (struct symbolizer){.trie = trie, .store = store, .epoch = 1, .line_epoch = 1};
    function_table_init(&symbolizer->functions);
}

void symbolizer_forget(struct symbolizer *symbolizer)
{
    vec_free(&symbolizer->names);
    vec_free(&symbolizer->name_generations);
    vec_free(&symbolizer->lines);
    vec_free(&symbolizer->sites);
    symbolizer->epoch++;
    symbolizer->line_epoch++;
    function_table_sweep(&symbolizer->functions);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    symbolizer_forget(symbolizer);
    function_table_free(&symbolizer->functions);
}

void symbolizer_refresh(struct symbolizer *symbolizer)
{
    uint64_t generation = object_store_generation(symbolizer->store);
    bool renamed = generation != symbolizer->store_generation || symbolizer->loading;
    symbolizer->line_epoch += renamed || symbolizer->lines_loading;
    if (renamed) {
        symbolizer->epoch++;
        vec_each (name, &symbolizer->names)
            name->checked = false;
    }
    symbolizer->store_generation = generation;
    symbolizer->loading = symbolizer->lines_loading = false;
    while (symbolizer->names.count < symbolizer->trie->locations.count) {
        vec_push(&symbolizer->names, (struct location_name){0});
        vec_push(&symbolizer->name_generations, 0);
    }
}

void symbolizer_look_up(struct symbolizer *symbolizer, uint32_t location)
{
    struct location_name *name = &symbolizer->names.items[location];
    struct frame frame = symbolizer->trie->locations.items[location];
    uint32_t *generation = &symbolizer->name_generations.items[location];
    name->checked = true;
    if (!frame.object) {
        name->function = location & FUNCTION_ID_MASK;
        name->named = location != MARK_EVICTED;
        return;
    }
    uint32_t before = *generation;
    *generation = (uint32_t)object_generation(frame.object) + 1;
    if (*generation == before)
        return;
    struct symbol symbol;
    object_symbol(frame.object, frame.address, &symbol);
    if (symbol.loading) {
        *generation = 0;
        symbolizer->loading = true;
    }
    name->named = symbol.name != NULL;
    name->function =
        function_table_add(&symbolizer->functions, frame.object, &symbol) & FUNCTION_ID_MASK;
}

static struct site site_of(struct function_table *functions, struct object *object, uint32_t holder,
                           const struct source_place *place)
{
    struct site site = {.function = holder};
    if (place->file && place->line) {
        site.file = function_table_add_string(functions, place->file);
        site.line = place->line;
    }
    if (place->function)
        site.function = function_table_add_inlined(functions, object, holder, place);
    return site;
}

static void look_up_lines(struct symbolizer *symbolizer, uint32_t location,
                          struct location_lines *lines)
{
    /* The sites hold the function, so they are only as fresh as its name. */
    uint32_t holder = symbolizer_name(symbolizer, location).function;
    uint32_t generation = symbolizer->name_generations.items[location];
    lines->epoch = symbolizer->line_epoch;
    if (generation && generation == lines->generation)
        return;
    struct frame frame = symbolizer->trie->locations.items[location];
    struct source_place places[MAX_INLINE_DEPTH];
    int found = frame.object ? object_source_places(frame.object, frame.address, places) : 0;
    lines->generation = found == -EAGAIN ? 0 : generation;
    symbolizer->lines_loading |= found == -EAGAIN;
    if (found <= 0)
        places[0] = (struct source_place){0};
    uint32_t count = (uint32_t)MAX(found, 1);
    if (count > lines->site_count) {
        lines->first_site = (uint32_t)symbolizer->sites.count;
        vec_reserve(&symbolizer->sites, symbolizer->sites.count + count);
        symbolizer->sites.count += count;
    }
    lines->site_count = count;
    for (uint32_t i = 0; i < count; i++)
        symbolizer->sites.items[lines->first_site + i] =
            site_of(&symbolizer->functions, frame.object, holder, &places[count - 1 - i]);
}

size_t symbolizer_sites(struct symbolizer *symbolizer, uint32_t location, const struct site **sites)
{
    while (symbolizer->lines.count <= location)
        vec_push(&symbolizer->lines, (struct location_lines){0});
    struct location_lines *lines = &symbolizer->lines.items[location];
    if (lines->epoch != symbolizer->line_epoch)
        look_up_lines(symbolizer, location, lines);
    *sites = symbolizer->sites.items + lines->first_site;
    return lines->site_count;
}
