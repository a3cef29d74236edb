#include "function_table.h"

#include "jit_names.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

/* What a function or a string costs beside its own bytes: its slots, and malloc's share. */
#define ITEM_OVERHEAD 64

/* With the function's kind and module, this identifies it. */
struct function_key {
    const char *name; /* without a tier */
    /* Zeroed where the name suffices. */
    uint64_t object; /* its id plus one */
    uint64_t start, size;
};

struct function_block {
    struct function function;
    atomic_uint refs;
    unsigned tier;
    /* The same function, with the same id, under the name of a lower tier. Only the table reads it.
     */
    const struct function *former;
    struct function_key key;
    size_t size;
    char texts[];
};

static const char *const mark_names[] = {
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

static uint64_t key_hash(const struct function_table *table, const struct function_key *key)
{
    uint64_t hash = hash_bytes(key->name, strlen(key->name));
    return table->matching.mode == MATCH_SYMBOLS
               ? hash_step(hash_step(hash, key->object), key->start)
               : hash_step(hash, 0);
}

static void enter(struct function_table *table, struct function_block *block)
{
    struct function *function = &block->function;
    table->all.items[function->id] =
        (struct interned_function){function, function_table_add_string(table, function->module)};
    table->bytes += block->size + ITEM_OVERHEAD;
    if (function->kind != FUNCTION_MARK)
        id_index_add(&table->index, key_hash(table, &block->key), function->id);
}

static const char *copy_text(char **room, const char *text)
{
    const char *copy = *room;
    *room = stpcpy(*room, text) + 1;
    return copy;
}

static struct function_block *new_block(struct function function, struct function_key key)
{
    bool has_short_name = function.short_name && strcmp(function.short_name, function.name) != 0;
    bool has_key_name = strcmp(key.name, function.name) != 0;
    size_t size = sizeof(struct function_block) + strlen(function.name) + strlen(function.module) +
                  2 + (has_short_name ? strlen(function.short_name) + 1 : 0) +
                  (has_key_name ? strlen(key.name) + 1 : 0);
    struct function_block *block = mem_zalloc(1, size);
    char *room = block->texts;
    function.name = copy_text(&room, function.name);
    function.short_name = has_short_name ? copy_text(&room, function.short_name) : function.name;
    function.module = copy_text(&room, function.module);
    key.name = has_key_name ? copy_text(&room, key.name) : function.name;
    block->function = function;
    block->refs = 1;
    block->key = key;
    block->size = size;
    return block;
}

static uint32_t add_function(struct function_table *table, struct function function,
                             struct function_key key)
{
    if (table->free_ids.count) {
        function.id = table->free_ids.items[--table->free_ids.count];
    } else {
        function.id = (uint32_t)table->all.count;
        vec_push(&table->all, (struct interned_function){0});
    }
    enter(table, new_block(function, key));
    return function.id;
}

void function_table_init(struct function_table *table)
{
    *table = (struct function_table){0};
    for (uint32_t mark = 0; mark < MARK_COUNT; mark++) {
        const char *name =
            mark_is_reason(mark) ? wait_reason_name(mark - MARK_BLOCKED) : mark_names[mark];
        struct function function = {
            .kind = FUNCTION_MARK, .name = name, .module = "", .named = true};
        add_function(table, function, (struct function_key){.name = function.name});
    }
}

static bool is_referenced_outside(const struct function *function)
{
    while (function && block_of(function)->refs == 1)
        function = block_of(function)->former;
    return function;
}

static void release(const struct function *function)
{
    while (function) {
        const struct function *former = block_of(function)->former;
        function_unref(function);
        function = former;
    }
}

void function_table_free(struct function_table *table)
{
    vec_each (interned, &table->all)
        release(interned->function);
    vec_free(&table->all);
    vec_free(&table->free_ids);
    id_index_free(&table->index);
    string_pool_free(&table->strings);
    function_matching_free(&table->matching);
}

static uint32_t intern(struct function_table *table, struct function function,
                       struct function_key key)
{
    struct id_search search = id_search(key_hash(table, &key));
    uint32_t of_other_build = 0;
    for (uint32_t id; (id = id_index_next(&table->index, &search));) {
        const struct function *known = table->all.items[id].function;
        const struct function_key *known_key = &block_of(known)->key;
        if (known->kind != function.kind || known->named != function.named ||
            strcmp(known_key->name, key.name) != 0 ||
            !function_matching_same_module(&table->matching, known->module, function.module))
            continue;
        if (known_key->object == key.object && known_key->start == key.start &&
            known_key->size == key.size)
            return id;
        if (table->matching.mode == MATCH_BUILDS && function.named &&
            known_key->object != key.object && !of_other_build)
            of_other_build = id;
    }
    return of_other_build ? of_other_build : add_function(table, function, key);
}

/* Another build may clone or split the function differently. */
static uint32_t intern_by_name(struct function_table *table, struct function function)
{
    char *name = mem_strndup(function.name, function_name_stem(function.name));
    char *short_name = mem_strndup(function.short_name, function_name_stem(function.short_name));
    function.name = name;
    function.short_name = short_name;
    uint32_t id = intern(table, function, (struct function_key){.name = name});
    free(name);
    free(short_name);
    return id;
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
                            struct function_key key)
{
    /* Without addresses, it stands for all the code whose functions are unknown. */
    bool has_address = key.start || key.size;
    char *label = has_address ? mem_printf("%s+0x%" PRIx64, function.module, key.start)
                              : mem_strdup(function.module);
    key.name = function.name = function.short_name = label;
    if (!has_address && function.kind == FUNCTION_JIT)
        key.object = 0;
    uint32_t id = intern(table, function, key);
    free(label);
    return id;
}

/* Its full name is one that the compiler gave it: that of the highest tier seen. */
static uint32_t add_compiled(struct function_table *table, struct function function)
{
    unsigned tier;
    char *plain_name = jit_name_without_tier(function.name, &tier);
    struct function_key key = {.name = jit_name_past_tag(plain_name)};
    if (tier)
        function.short_name = plain_name;
    function.id = intern(table, function, key);
    struct interned_function *interned = &table->all.items[function.id];
    struct function_block *block = block_of(interned->function);
    if (tier > block->tier && strcmp(interned->function->name, function.name) != 0) {
        block = new_block(function, key);
        block->former = interned->function;
        interned->function = &block->function;
        table->bytes += block->size;
        block->size += block_of(block->former)->size;
    }
    block->tier = MAX(block->tier, tier);
    free(plain_name);
    return function.id;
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
    struct function_key key = {symbol->name, object_id(object) + UINT64_C(1), symbol->start, 0};
    bool by_name = table->matching.mode == MATCH_NAMES;
    if (!symbol->name) {
        key.size = symbol->size;
        if (by_name && !function_matching_shares_object(&table->matching, object))
            key = (struct function_key){0};
        return add_unnamed(table, function, key);
    }
    if (function.kind != FUNCTION_JIT)
        return by_name ? intern_by_name(table, function) : intern(table, function, key);
    if (object_kind(object) == OBJECT_ELF)
        function.module = "[jit]";
    return add_compiled(table, function);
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
    if (table->matching.mode == MATCH_NAMES)
        return intern_by_name(table, function);
    return intern(table, function, (struct function_key){function.name, .object = owner});
}

void function_table_sweep(struct function_table *table)
{
    id_index_free(&table->index);
    string_pool_free(&table->strings);
    vec_free(&table->free_ids);
    table->bytes = 0;
    for (size_t id = 0; id < table->all.count; id++) {
        struct function *function = table->all.items[id].function;
        if (function && (id < MARK_COUNT || is_referenced_outside(function))) {
            enter(table, block_of(function));
        } else {
            release(function);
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
