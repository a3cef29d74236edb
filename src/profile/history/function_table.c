#include "function_table.h"

#include "jit_names.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

/* What a function or a string costs beside its own bytes: its slots, and malloc's share. */
#define ITEM_OVERHEAD 64

/* With the function's kind, module and name, this identifies it. Zeroed where those suffice. */
struct code_place {
    uint64_t object; /* its id plus one */
    uint64_t start, size;
};

struct function_block {
    struct function function;
    atomic_uint refs;
    struct code_place place;
    size_t size;
    char texts[];
};

static const char *const mark_names[MARK_COUNT] = {
    [MARK_ROOT] = "",
    [MARK_TRUNCATED] = "[truncated]",
    [MARK_EVICTED] = "[evicted]",
    [MARK_UNKNOWN] = "[unknown]",
    [MARK_RUNNABLE] = "[runnable]",
    [MARK_BLOCKED] = "[blocked]",
};

static struct function_block *block_of(const struct function *function)
{
    return (struct function_block *)function;
}

void function_ref(const struct function *function)
{
    if (function)
        block_of(function)->refs++;
}

void function_unref(const struct function *function)
{
    if (function && --block_of(function)->refs == 0)
        free(block_of(function));
}

uint32_t function_table_add_string(struct function_table *table, const char *text)
{
    size_t known = table->strings.texts.count;
    uint32_t id = string_pool_add(&table->strings, text);
    if (id == known)
        table->bytes += strlen(text) + ITEM_OVERHEAD;
    return id;
}

static const char *identifying_name(const struct function *function)
{
    return function->kind == FUNCTION_JIT ? jit_name_past_tier(function->name) : function->name;
}

static uint64_t function_hash(const struct function *function, struct code_place place)
{
    const char *name = identifying_name(function);
    return hash_step(hash_step(hash_bytes(name, strlen(name)), place.object), place.start);
}

static void enter(struct function_table *table, struct function_block *block)
{
    struct function *function = &block->function;
    table->all.items[function->id] =
        (struct interned_function){function, function_table_add_string(table, function->module)};
    table->bytes += block->size + ITEM_OVERHEAD;
    if (function->kind != FUNCTION_MARK)
        id_index_add(&table->index, function_hash(function, block->place), function->id);
}

static const char *copy_text(char **room, const char *text)
{
    const char *copy = *room;
    *room = stpcpy(*room, text) + 1;
    return copy;
}

static uint32_t add_function(struct function_table *table, struct function function,
                             struct code_place place)
{
    bool is_shortened = function.short_name && strcmp(function.short_name, function.name) != 0;
    size_t size = sizeof(struct function_block) + strlen(function.name) + strlen(function.module) +
                  2 + (is_shortened ? strlen(function.short_name) + 1 : 0);
    struct function_block *block = mem_zalloc(1, size);
    char *room = block->texts;
    function.name = copy_text(&room, function.name);
    function.short_name = is_shortened ? copy_text(&room, function.short_name) : function.name;
    function.module = copy_text(&room, function.module);
    if (table->free_ids.count) {
        function.id = table->free_ids.items[--table->free_ids.count];
    } else {
        function.id = (uint32_t)table->all.count;
        vec_push(&table->all, (struct interned_function){0});
    }
    block->function = function;
    block->refs = 1;
    block->place = place;
    block->size = size;
    enter(table, block);
    return function.id;
}

void function_table_init(struct function_table *table)
{
    *table = (struct function_table){0};
    for (size_t mark = 0; mark < MARK_COUNT; mark++) {
        struct function function = {
            .kind = FUNCTION_MARK, .name = mark_names[mark], .module = "", .named = true};
        add_function(table, function, (struct code_place){0});
    }
}

void function_table_free(struct function_table *table)
{
    vec_each (interned, &table->all)
        function_unref(interned->function);
    vec_free(&table->all);
    vec_free(&table->free_ids);
    id_index_free(&table->index);
    string_pool_free(&table->strings);
}

static uint32_t intern(struct function_table *table, struct function function,
                       struct code_place place)
{
    struct id_search search = id_search(function_hash(&function, place));
    for (uint32_t id; (id = id_index_next(&table->index, &search));) {
        const struct function *known = table->all.items[id].function;
        if (known->kind == function.kind && known->named == function.named &&
            memcmp(&block_of(known)->place, &place, sizeof place) == 0 &&
            strcmp(known->module, function.module) == 0 &&
            strcmp(identifying_name(known), identifying_name(&function)) == 0)
            return id;
    }
    return add_function(table, function, place);
}

static enum function_kind kind_of(const struct object *object)
{
    enum object_kind kind = object_kind(object);
    if (kind == OBJECT_JIT || kind == OBJECT_SCRIPT)
        return FUNCTION_JIT;
    /* perf inject makes a file of each compiled function. */
    if (fnmatch("jitted-[0-9]*-[0-9]*.so", object_name(object), 0) == 0)
        return FUNCTION_JIT;
    return kind == OBJECT_KERNEL ? FUNCTION_KERNEL : FUNCTION_USER;
}

static uint32_t add_unnamed(struct function_table *table, struct function function,
                            struct code_place place)
{
    /* Without addresses, it stands for all the code whose functions are unknown. */
    bool has_address = place.start || place.size;
    char *label = has_address ? mem_printf("%s+0x%" PRIx64, function.module, place.start)
                              : mem_strdup(function.module);
    function.name = function.short_name = label;
    if (!has_address && function.kind == FUNCTION_JIT)
        place.object = 0;
    uint32_t id = intern(table, function, place);
    free(label);
    return id;
}

uint32_t function_table_add(struct function_table *table, struct object *object,
                            const struct symbol *symbol)
{
    struct function function = {
        .kind = kind_of(object),
        .name = symbol->name,
        .short_name = symbol->short_name,
        .module = symbol->module ? symbol->module : object_name(object),
        .named = symbol->name != NULL,
        .script = object_kind(object) == OBJECT_SCRIPT,
    };
    struct code_place place = {object_id(object) + UINT64_C(1), symbol->start, 0};
    if (!function.named) {
        place.size = symbol->size;
        return add_unnamed(table, function, place);
    }
    if (function.kind != FUNCTION_JIT)
        return intern(table, function, place);
    if (object_kind(object) == OBJECT_ELF)
        function.module = "[jit]";
    char *name = jit_name_without_tier(function.name);
    char *short_name = function.short_name ? jit_name_without_tier(function.short_name) : NULL;
    function.name = name;
    function.short_name = short_name;
    uint32_t id = intern(table, function, (struct code_place){0});
    free(name);
    free(short_name);
    return id;
}

uint32_t function_table_add_inlined(struct function_table *table, struct object *object,
                                    uint32_t holder, const struct source_place *place)
{
    struct function function = *table->all.items[holder].function;
    uint64_t owner = function.kind == FUNCTION_JIT ? 0 : object_id(object) + UINT64_C(1);
    function.kind = FUNCTION_INLINED;
    function.name = place->function;
    function.short_name = place->short_function;
    function.named = true;
    return intern(table, function, (struct code_place){.object = owner});
}

void function_table_sweep(struct function_table *table)
{
    id_index_free(&table->index);
    string_pool_free(&table->strings);
    vec_free(&table->free_ids);
    table->bytes = 0;
    for (size_t id = 0; id < table->all.count; id++) {
        struct function *function = table->all.items[id].function;
        if (function && (id < MARK_COUNT || block_of(function)->refs > 1)) {
            enter(table, block_of(function));
        } else {
            function_unref(function);
            table->all.items[id].function = NULL;
        }
    }
    while (!table->all.items[table->all.count - 1].function)
        table->all.count--;
    /* The lowest are used first, so that the table can shrink. */
    for (size_t id = table->all.count; id--;)
        if (!table->all.items[id].function)
            vec_push(&table->free_ids, (uint32_t)id);
}
