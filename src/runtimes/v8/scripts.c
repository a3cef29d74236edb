#include "scripts.h"

#include <symtop/map.h>
#include <symtop/memory.h>
#include <symtop/vec.h>

#include <stdio.h>
#include <string.h>

#define MAX_SOURCE_LENGTH (32U << 20)
#define MAX_LINES (1U << 20)
#define SOURCE_PIECE 4096

/* What the constants leave out. */
#define DEBUG_INFO_SCRIPT 24
#define SCOPE_SAVES_CLASS (1U << 10)
#define SCOPE_HAS_NAME (3U << 12)
#define SCOPE_HAS_INFERRED_NAME (1U << 14)
#define SCOPE_FIRST_LOCAL_WITHOUT_POSITION 3
#define SCOPE_MAX_LISTED_LOCALS 74 /* the names of more are in one hash table */

struct v8_script {
    uint64_t id; /* never reused in an isolate */
    uint32_t length;
    int32_t first_line;
    bool has_lines;
    VEC(uint32_t) line_ends;
    char *path;
    struct map functions; /* by their number in the script */
};

struct v8_function {
    struct object *object;
    const struct v8_script *script;
    int32_t start;
};

struct v8_scripts {
    struct object_store *store;
    int32_t pid;
    VEC(struct v8_script *) all;
    struct map by_address, labels;
    size_t bytes;
};

struct v8_scripts *v8_scripts_new(struct object_store *store, int32_t pid)
{
    struct v8_scripts *scripts = mem_zalloc(1, sizeof *scripts);
    scripts->store = store;
    scripts->pid = pid;
    return scripts;
}

static void free_script(struct v8_script *script)
{
    map_each (slot, &script->functions) {
        struct v8_function *function = (struct v8_function *)(uintptr_t)slot->value;
        object_unuse(function->object);
        free(function);
    }
    map_free(&script->functions);
    vec_free(&script->line_ends);
    free(script->path);
    free(script);
}

void v8_scripts_free(struct v8_scripts *scripts)
{
    if (!scripts)
        return;
    vec_each (script, &scripts->all)
        free_script(*script);
    map_each (slot, &scripts->labels)
        object_unuse((struct object *)(uintptr_t)slot->value);
    vec_free(&scripts->all);
    map_free(&scripts->by_address);
    map_free(&scripts->labels);
    free(scripts);
}

size_t v8_scripts_memory(const struct v8_scripts *scripts)
{
    return scripts->bytes;
}

/* V8 makes its own table of line ends only when it needs one. */
static bool count_lines(const struct v8_heap *heap, uint64_t source, struct v8_script *script)
{
    uint16_t units[SOURCE_PIECE];
    for (uint32_t from = 0; from < script->length; from += SOURCE_PIECE) {
        uint32_t count = MIN(script->length - from, SOURCE_PIECE);
        if (script->line_ends.count > MAX_LINES ||
            !v8_string_read(heap, source, from, count, units))
            return false;
        for (uint32_t i = 0; i < count; i++)
            if (units[i] == '\n')
                vec_push(&script->line_ends, from + i);
    }
    return script->length;
}

static struct v8_script *script_at(struct v8_scripts *scripts, const struct v8_heap *heap,
                                   uint64_t address)
{
    const struct v8_layout *layout = heap->layout;
    if (v8_type(heap, address) != layout->script_type)
        address = v8_field(heap, address, DEBUG_INFO_SCRIPT);
    if (v8_type(heap, address) != layout->script_type)
        return NULL;
    uint64_t id = v8_field(heap, address, layout->script_line_ends + 8);
    struct v8_script *script = map_get_pointer(&scripts->by_address, address);
    if (script && script->id == id)
        return script;

    char path[1024];
    uint64_t name = v8_field(heap, address, layout->script_name);
    uint64_t source = v8_field(heap, address, layout->script_source);
    if (v8_type(heap, name) < 0 || v8_type(heap, source) < 0 ||
        !v8_string_text(heap, name, path, sizeof path))
        return NULL;
    script = mem_zalloc(1, sizeof *script);
    script->id = id;
    script->path = mem_strdup(path + (strncmp(path, "file:///", 8) ? 0 : 7));
    script->first_line = v8_integer(v8_field(heap, address, layout->script_name + 8));
    script->length = v8_string_length(heap, source);
    script->has_lines = script->length <= MAX_SOURCE_LENGTH && count_lines(heap, source, script);
    if (!script->has_lines)
        vec_free(&script->line_ends);
    vec_push(&scripts->all, script);
    map_put_pointer(&scripts->by_address, address, script);
    scripts->bytes += sizeof *script + strlen(path) + 4 * script->line_ends.capacity;
    return script;
}

static uint32_t line_of(const struct v8_script *script, int32_t character)
{
    if (!script->has_lines || character < 0 || (uint32_t)character > script->length)
        return 0;
    size_t low = 0, high = script->line_ends.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (script->line_ends.items[middle] < (uint32_t)character)
            low = middle + 1;
        else
            high = middle;
    }
    int64_t line = (int64_t)low + 1 + script->first_line;
    return line > 0 && (uint64_t)line < SCRIPT_INLINED ? (uint32_t)line : 0;
}

/* By the path alone, so that every worker agrees. Many files are called index.js, so one outside a
 * package keeps its folder. */
static const char *less_import_root(const char *path)
{
    static const char root[] = "/node_modules/";
    const char *file = NULL;
    for (const char *at = strstr(path, root); at; at = strstr(at + 1, root))
        file = at + strlen(root);
    if (file || *path != '/')
        return file ? file : path;
    const char *folder = memrchr(path, '/', (size_t)(strrchr(path, '/') - path));
    return folder ? folder + 1 : path + 1;
}

static uint64_t scope_slot(const struct v8_heap *heap, uint64_t scope, int64_t index)
{
    return v8_field(heap, scope, 8 + 8 * index);
}

/* After a ScopeInfo's variables come those fields that its flags announce. */
static bool read_scope(const struct v8_heap *heap, uint64_t scope, char *name, size_t size,
                       int32_t *start)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t word = scope_slot(heap, scope, 0);
    /* A small integer at first, and later a plain one. */
    uint32_t flags = (uint32_t)word ? (uint32_t)word : (uint32_t)v8_integer(word);
    int64_t locals = v8_integer(scope_slot(heap, scope, layout->scope_local_count));
    int64_t index = layout->scope_first_local + (locals > SCOPE_MAX_LISTED_LOCALS ? 1 : locals) +
                    locals + !!(flags & SCOPE_SAVES_CLASS);
    *name = 0;
    *start = 0;
    if (!(flags & SCOPE_HAS_INFERRED_NAME))
        return true; /* the top level of a script or module */
    if (flags & SCOPE_HAS_NAME) {
        uint64_t own = scope_slot(heap, scope, index);
        if ((own && v8_type(heap, own) < 0) || !v8_string_text(heap, own, name, size))
            return false;
        index += 2;
    }
    uint64_t inferred = scope_slot(heap, scope, index++);
    if (!*name && (v8_type(heap, inferred) < 0 || !v8_string_text(heap, inferred, name, size)))
        return false;
    if (layout->scope_first_local > SCOPE_FIRST_LOCAL_WITHOUT_POSITION)
        index = SCOPE_FIRST_LOCAL_WITHOUT_POSITION;
    *start = v8_integer(scope_slot(heap, scope, index));
    return true;
}

const struct v8_function *v8_scripts_function(struct v8_scripts *scripts,
                                              const struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = heap->layout;
    struct v8_script *script =
        v8_type(heap, shared) == layout->shared_type
            ? script_at(scripts, heap, v8_field(heap, shared, layout->shared_script))
            : NULL;
    if (!script)
        return NULL;
    uint32_t number = v8_field32(heap, shared, layout->shared_flags + 4);
    struct v8_function *function = map_get_pointer(&script->functions, number);
    if (function)
        return function;

    char name[256];
    int32_t start;
    uint64_t scope = v8_field(heap, shared, layout->shared_name);
    if (v8_type(heap, scope) != layout->scope_type ||
        !read_scope(heap, scope, name, sizeof name, &start))
        return NULL;
    /* A CommonJS module is a function that starts where its source does. */
    uint32_t line = line_of(script, start);
    if (!*name && start <= 0)
        strcpy(name, "<module>");
    else if (!*name && line)
        snprintf(name, sizeof name, "<anonymous:%u>", line);
    else if (!*name)
        strcpy(name, "<anonymous>");
    struct script_function described = {.runtime = SCRIPT_JS,
                                        .name = name,
                                        .file = less_import_root(script->path),
                                        .path = *script->path == '/' ? script->path : NULL,
                                        .pid = scripts->pid};
    function = mem_zalloc(1, sizeof *function);
    *function =
        (struct v8_function){object_store_script(scripts->store, &described), script, start};
    map_put_pointer(&script->functions, number, function);
    scripts->bytes += sizeof *function + sizeof name;
    return function;
}

struct frame v8_scripts_label(struct v8_scripts *scripts, const char *name)
{
    struct object *object = map_get_pointer(&scripts->labels, (uintptr_t)name);
    if (!object) {
        object = object_store_script(scripts->store,
                                     &(struct script_function){.runtime = SCRIPT_JS, .name = name});
        map_put_pointer(&scripts->labels, (uintptr_t)name, object);
    }
    return (struct frame){object, 0};
}

struct frame v8_function_frame(const struct v8_function *function, int32_t character)
{
    return (struct frame){function->object,
                          line_of(function->script, character < 0 ? function->start : character)};
}
