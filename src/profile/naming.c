#include "naming.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* A function's bookkeeping besides its struct and name. */
#define FUNCTION_OVERHEAD (sizeof(struct known_function) + ID_INDEX_BYTES + 32)

#define FUNCTION_ID_MASK ((1U << 30) - 1)

static const char *const mark_names[MARK_COUNT] = {
    [MARK_ROOT] = "",
    [MARK_TRUNCATED] = "[truncated]",
    [MARK_EVICTED] = "[evicted]",
    [MARK_UNKNOWN] = "[unknown]",
    [MARK_RUNNABLE] = "[runnable]",
    [MARK_BLOCKED] = "[blocked]",
};

/* A function that has no name gets one, in the same block. */
static uint32_t add_function(struct naming *naming, struct function function, const char *label)
{
    size_t label_size = label ? strlen(label) + 1 : 0;
    struct function *kept = mem_zalloc(1, sizeof *kept + label_size);
    uint32_t module = string_pool_add(&naming->strings, function.module);
    *kept = function;
    kept->id = (uint32_t)naming->functions.count;
    kept->module = string_pool_text(&naming->strings, module);
    if (label) {
        kept->name = memcpy(kept + 1, label, label_size);
        naming->unnamed_bytes += sizeof *kept + label_size + FUNCTION_OVERHEAD;
    }
    if (label || !kept->short_name)
        kept->short_name = kept->name;
    vec_push(&naming->functions, (struct known_function){kept, module});
    return kept->id;
}

void naming_init(struct naming *naming, const struct stack_trie *trie, struct object_store *store,
                 uint64_t max_unnamed_bytes)
{
    *naming = (struct naming){
        .trie = trie,
        .store = store,
        .epoch = 1,
        .line_epoch = 1,
        .max_unnamed_bytes = max_unnamed_bytes,
    };
    for (size_t mark = 0; mark < MARK_COUNT; mark++) {
        struct function function = {
            .kind = FUNCTION_MARK, .name = mark_names[mark], .module = "", .named = true};
        add_function(naming, function, NULL);
    }
}

void naming_forget_locations(struct naming *naming)
{
    vec_free(&naming->names);
    vec_free(&naming->name_generations);
    vec_free(&naming->lines);
    vec_free(&naming->sites);
    naming->epoch++;
    naming->line_epoch++;
}

void naming_free(struct naming *naming)
{
    naming_forget_locations(naming);
    vec_each (known, &naming->functions)
        free(known->function);
    vec_free(&naming->functions);
    id_index_free(&naming->function_index);
    string_pool_free(&naming->strings);
}

void naming_refresh(struct naming *naming)
{
    uint64_t generation = object_store_generation(naming->store);
    bool renamed = generation != naming->store_generation || naming->loading;
    naming->line_epoch += renamed || naming->lines_loading;
    if (renamed) {
        naming->epoch++;
        vec_each (name, &naming->names)
            name->checked = false;
    }
    naming->store_generation = generation;
    naming->loading = naming->lines_loading = false;
    while (naming->names.count < naming->trie->locations.count) {
        vec_push(&naming->names, (struct location_name){0});
        vec_push(&naming->name_generations, 0);
    }
}

/* Code that is inlined or compiled anew lies in many places, and is one function by its name. */
static bool is_known_by_name(const struct function *function)
{
    return function->named &&
           (function->kind == FUNCTION_INLINED || function->kind == FUNCTION_JIT);
}

static uint64_t function_hash(const struct function *function)
{
    uint64_t identity = is_known_by_name(function)
                            ? hash_bytes(function->name, strlen(function->name))
                            : function->start;
    return hash_step(hash_step(0, (uintptr_t)function->object), identity);
}

static bool same_function(const struct function *a, const struct function *b)
{
    if (a->object != b->object || a->kind != b->kind || a->named != b->named)
        return false;
    if (!is_known_by_name(a) && (a->start != b->start || strcmp(a->module, b->module) != 0))
        return false;
    if (!a->named)
        return a->size == b->size;
    return a->name == b->name || strcmp(a->name, b->name) == 0;
}

static uint32_t find_function(const struct naming *naming, const struct function *function)
{
    struct id_search search = id_search(function_hash(function));
    uint32_t id;
    while ((id = id_index_next(&naming->function_index, &search)))
        if (same_function(naming_function(naming, id), function))
            break;
    return id;
}

static uint32_t intern_function(struct naming *naming, struct function function)
{
    uint32_t id = find_function(naming, &function);
    bool overflows = !id && !function.named && naming->unnamed_bytes > naming->max_unnamed_bytes;
    if (overflows) {
        function.start = UINT64_MAX;
        function.size = 0;
        id = find_function(naming, &function);
    }
    if (id)
        return id;
    char *label = NULL;
    if (overflows)
        label = mem_printf("%s+[evicted]", function.module);
    else if (!function.named && !function.start && !function.size)
        label = mem_strdup(function.module); /* all the code whose functions are unknown */
    else if (!function.named)
        label = mem_printf("%s+0x%" PRIx64, function.module, function.start);
    id = add_function(naming, function, label);
    id_index_add(&naming->function_index, function_hash(&function), id);
    free(label);
    return id;
}

void naming_look_up(struct naming *naming, uint32_t location)
{
    struct location_name *name = &naming->names.items[location];
    struct frame frame = naming->trie->locations.items[location];
    uint32_t *generation = &naming->name_generations.items[location];
    name->checked = true;
    if (!frame.object) {
        name->function = location & FUNCTION_ID_MASK;
        name->named = true;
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
        naming->loading = true;
    }
    enum object_kind kind = object_kind(frame.object);
    name->named = symbol.name != NULL;
    struct function function = {
        .kind = kind == OBJECT_KERNEL ? FUNCTION_KERNEL
                : kind == OBJECT_JIT  ? FUNCTION_JIT
                                      : FUNCTION_USER,
        .name = symbol.name,
        .short_name = symbol.short_name,
        .module = symbol.module ? symbol.module : object_name(frame.object),
        .named = name->named,
        .object = frame.object,
        .start = symbol.start,
        .size = symbol.size,
    };
    name->function = intern_function(naming, function) & FUNCTION_ID_MASK;
}

static struct site site_of(struct naming *naming, uint32_t holder, const struct source_place *place)
{
    struct site site = {.function = holder};
    if (place->file && place->line) {
        site.file = string_pool_add(&naming->strings, place->file);
        site.line = place->line;
    }
    if (place->function) {
        struct function inlined = *naming_function(naming, holder);
        inlined.kind = FUNCTION_INLINED;
        inlined.name = place->function;
        inlined.short_name = place->short_function;
        inlined.named = true;
        site.function = intern_function(naming, inlined);
    }
    return site;
}

static void look_up_lines(struct naming *naming, uint32_t location, struct location_lines *lines)
{
    /* The sites hold the function, so they are only as fresh as its name. */
    uint32_t holder = naming_of(naming, location).function;
    uint32_t generation = naming->name_generations.items[location];
    lines->epoch = naming->line_epoch;
    if (generation && generation == lines->generation)
        return;
    struct frame frame = naming->trie->locations.items[location];
    struct source_place places[MAX_INLINE_DEPTH];
    int found = frame.object ? object_source_places(frame.object, frame.address, places) : 0;
    lines->generation = found == -EAGAIN ? 0 : generation;
    naming->lines_loading |= found == -EAGAIN;
    if (found <= 0)
        places[0] = (struct source_place){0};
    uint32_t count = (uint32_t)MAX(found, 1);
    if (count > lines->site_count) {
        lines->first_site = (uint32_t)naming->sites.count;
        vec_reserve(&naming->sites, naming->sites.count + count);
        naming->sites.count += count;
    }
    lines->site_count = count;
    for (uint32_t i = 0; i < count; i++)
        naming->sites.items[lines->first_site + i] =
            site_of(naming, holder, &places[count - 1 - i]);
}

size_t naming_sites(struct naming *naming, uint32_t location, const struct site **sites)
{
    while (naming->lines.count <= location)
        vec_push(&naming->lines, (struct location_lines){0});
    struct location_lines *lines = &naming->lines.items[location];
    if (lines->epoch != naming->line_epoch)
        look_up_lines(naming, location, lines);
    *sites = naming->sites.items + lines->first_site;
    return lines->site_count;
}
