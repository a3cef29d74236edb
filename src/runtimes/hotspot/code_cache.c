#include "code_cache.h"

#include "../lifetime.h"
#include "scopes.h"

#include <symtop/map.h>

#include <string.h>

#define MAX_HEAPS 8
#define MAX_SITES 65536
#define MAX_SEGMENT_HOPS 4096
#define FREE_SEGMENT 0xff
#define MAX_CODELETS 1024
#define MAX_ENTRY_SIZE 8192
#define MAX_FRAME_WORDS (1U << 20)
/* The call stub lies among others, within this distance of its return address. */
#define CALL_STUB_BEFORE 160
#define CALL_STUB_AFTER 48

struct code_heap {
    uint64_t start, end, segment_map;
    unsigned segment_shift;
};

/* All that tells one blob from another that takes its place. */
struct blob_header {
    uint64_t name, size, frame_words, compile_id, method;
};

struct code_blob {
    uint64_t start;
    struct blob_header header;
    struct lifetime lifetime;
    enum code_kind kind;
    struct object *object; /* where it is no method */
    struct compiled_method compiled;
    struct map sites; /* by twice the address, plus one where that is exact */
};

struct known_site {
    struct code_site site;
    struct frame functions[];
};

/* The interpreter's code for calls to one kind of method. */
struct method_entry {
    uint64_t start, frame_start, end;
};

struct code_cache {
    const struct hotspot_layout *layout;
    struct java_methods *methods;
    struct code_heap heaps[MAX_HEAPS];
    size_t heap_count;
    uint64_t call_stub_return;
    VEC(struct method_entry) entries;

    struct map blobs;  /* by start */
    struct map starts; /* by an address: the start of the blob that last held it */
    struct map stubs;  /* by entry: the object, or NO_OBJECT */
    uint64_t wary_until;
};

#define NO_OBJECT 1

struct code_cache *code_cache_new(const struct hotspot_layout *layout, struct java_methods *methods)
{
    struct code_cache *cache = mem_zalloc(1, sizeof *cache);
    cache->layout = layout;
    cache->methods = methods;
    return cache;
}

static void free_blob(struct code_blob *blob)
{
    map_each (slot, &blob->sites) {
        struct known_site *known = (struct known_site *)(uintptr_t)slot->value;
        for (size_t i = 0; i < known->site.function_count; i++)
            object_unuse(known->functions[i].object);
        free(known);
    }
    map_free(&blob->sites);
    object_unuse(blob->object);
    free(blob);
}

static void forget_blobs(struct code_cache *cache)
{
    map_each (slot, &cache->blobs)
        free_blob((struct code_blob *)(uintptr_t)slot->value);
    map_clear(&cache->blobs);
    map_clear(&cache->starts);
}

void code_cache_free(struct code_cache *cache)
{
    forget_blobs(cache);
    map_each (slot, &cache->stubs)
        if (slot->value != NO_OBJECT)
            object_unuse((struct object *)(uintptr_t)slot->value);
    map_free(&cache->stubs);
    map_free(&cache->blobs);
    map_free(&cache->starts);
    vec_free(&cache->entries);
    free(cache);
}

/* The VM reserves them all before it generates any code. */
static void read_heaps(struct code_cache *cache, struct remote *memory)
{
    const struct hotspot_layout *layout = cache->layout;
    uint64_t list = vm_read(memory, 0, layout->heaps);
    uint64_t items = vm_read(memory, list, layout->array_items);
    cache->call_stub_return = vm_read(memory, 0, layout->call_stub_return);
    cache->heap_count = MIN(vm_read(memory, list, layout->array_length), MAX_HEAPS);
    for (size_t i = 0; i < cache->heap_count; i++) {
        uint64_t heap = remote_word(memory, items + i * 8),
                 space = heap + layout->heap_memory.offset;
        cache->heaps[i] = (struct code_heap){
            vm_read(memory, space, layout->space_start), vm_read(memory, space, layout->space_end),
            vm_read(memory, heap + layout->heap_segment_map.offset, layout->space_start),
            (unsigned)vm_read(memory, heap, layout->heap_segment_shift) % 64};
    }
}

static const struct code_heap *heap_of(struct code_cache *cache, struct remote *memory, uint64_t pc)
{
    if (!cache->heap_count)
        read_heaps(cache, memory);
    for (size_t i = 0; i < cache->heap_count; i++)
        if (pc >= cache->heaps[i].start && pc < cache->heaps[i].end)
            return &cache->heaps[i];
    return NULL;
}

bool code_cache_holds(struct code_cache *cache, const struct stack_step *step, uint64_t pc)
{
    return heap_of(cache, step->memory, pc);
}

/* Each segment of a block has a byte that says how far to go back, until one is 0. */
static uint64_t find_start(struct code_cache *cache, struct remote *memory, uint64_t pc)
{
    const struct code_heap *heap = heap_of(cache, memory, pc);
    uint64_t segment = heap ? (pc - heap->start) >> heap->segment_shift : 0;
    uint8_t back;
    for (size_t i = 0; heap && i < MAX_SEGMENT_HOPS; i++, segment -= back) {
        if (!remote_read(memory, &back, heap->segment_map + segment, 1) || back == FREE_SEGMENT ||
            back > segment)
            break;
        if (!back)
            return heap->start + (segment << heap->segment_shift) +
                   (uint64_t)cache->layout->block_size;
    }
    return 0;
}

/* Returns false if the block is free. */
static bool read_header(const struct hotspot_layout *layout, struct remote *memory, uint64_t start,
                        bool is_compiled, struct blob_header *header)
{
    *header = (struct blob_header){
        vm_read(memory, start, layout->blob_name), vm_read(memory, start, layout->blob_size),
        vm_read(memory, start, layout->frame_size),
        is_compiled ? vm_read(memory, start, layout->compile_id) : 0,
        is_compiled ? vm_read(memory, start, layout->compiled_method) : 0};
    return vm_read(memory, start - (uint64_t)layout->block_size, layout->block_is_used);
}

static bool is_still_there(const struct code_cache *cache, const struct stack_step *step,
                           struct code_blob *blob)
{
    struct blob_header header;
    if (blob->lifetime.last_read > step->time)
        return true;
    if (!read_header(cache->layout, step->memory, blob->start, blob->kind == CODE_COMPILED,
                     &header) ||
        memcmp(&header, &blob->header, sizeof header) != 0)
        return false;
    blob->lifetime.last_read = step->read_at;
    return true;
}

static struct code_blob *new_blob(const struct code_cache *cache, const struct stack_step *step,
                                  uint64_t start)
{
    static const struct {
        const char *name, *label;
        enum code_kind kind;
    } kinds[] = {{"nmethod", NULL, CODE_COMPILED},
                 {"native nmethod", NULL, CODE_COMPILED},
                 {"Interpreter", "interpreter", CODE_INTERPRETER},
                 {"vtable chunks", "virtual call", CODE_DISPATCH},
                 {"InlineCacheBuffer", "virtual call", CODE_DISPATCH},
                 {"I2C/C2I adapters", "adapter", CODE_ADAPTER},
                 {"MethodHandles adapters", "adapter", CODE_ADAPTER},
                 {"StubRoutines", "stub", CODE_STUB}};
    const struct hotspot_layout *layout = cache->layout;
    char name[64];
    vm_read_text(step->memory, vm_read(step->memory, start, layout->blob_name), name, sizeof name);
    struct code_blob blob = {
        .start = start, .lifetime = {step->read_at, step->read_at}, .kind = CODE_STUB};
    const char *label = name;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strncmp(name, kinds[i].name, strlen(kinds[i].name)) == 0) {
            blob.kind = kinds[i].kind;
            label = kinds[i].label;
        }
    }
    if (!*name ||
        !read_header(layout, step->memory, start, blob.kind == CODE_COMPILED, &blob.header))
        return NULL;
    if (label)
        blob.object = java_stub_object(step, label);
    else
        blob.compiled = compiled_method_read(layout, step->memory, start);
    /* Those are never freed. */
    if (blob.kind == CODE_INTERPRETER || blob.kind == CODE_DISPATCH)
        blob.lifetime = (struct lifetime){0, TIME_NEVER};
    return memcpy(mem_resize(NULL, 1, sizeof blob), &blob, sizeof blob);
}

static struct code_blob *holding(struct code_blob *blob, uint64_t pc)
{
    return blob && pc - blob->start < blob->header.size ? blob : NULL;
}

static void drop_blob(struct code_cache *cache, const struct stack_step *step,
                      struct code_blob *blob)
{
    lifetime_end(blob->lifetime, step, &cache->wary_until);
    map_remove(&cache->blobs, blob->start);
    free_blob(blob);
}

static struct code_blob *find_blob(struct code_cache *cache, const struct stack_step *step,
                                   uint64_t pc)
{
    struct code_blob *last =
        holding(map_get_pointer(&cache->blobs, map_get(&cache->starts, pc)), pc);
    if (last && is_still_there(cache, step, last))
        return last;
    uint64_t start = find_start(cache, step->memory, pc);
    struct code_blob *blob = map_get_pointer(&cache->blobs, start);
    if (!blob || !is_still_there(cache, step, blob)) {
        struct code_blob *old = blob;
        blob = start ? new_blob(cache, step, start) : NULL;
        /* It was freed, or its process ended, just after the sample. */
        if (!blob)
            return last && step->time < last->lifetime.last_read + QUICK_REUSE_NS ? last : NULL;
        if (old && old != last)
            drop_blob(cache, step, old);
    }
    if (last)
        drop_blob(cache, step, last);
    map_put_pointer(&cache->blobs, start, blob);
    map_put(&cache->starts, pc, start);
    return holding(blob, pc);
}

static void read_method_entries(struct code_cache *cache, struct remote *memory)
{
    static const char prefix[] = "method entry point";
    const struct hotspot_layout *layout = cache->layout;
    uint64_t queue = vm_read(memory, 0, layout->interpreter);
    uint64_t at = vm_read(memory, queue, layout->queue_buffer);
    uint64_t end = at + vm_read(memory, queue, layout->queue_end), size;
    for (size_t i = 0;
         i < MAX_CODELETS && at < end && (size = vm_read(memory, at, layout->codelet_size));
         i++, at += size) {
        char description[sizeof prefix];
        uint8_t code[MAX_ENTRY_SIZE];
        size_t part = MIN(size, sizeof code);
        vm_read_text(memory, vm_read(memory, at, layout->codelet_description), description,
                     sizeof description);
        if (strcmp(description, prefix) == 0 && remote_read(memory, code, at, part))
            vec_push(&cache->entries,
                     (struct method_entry){at, at + find_frame_start(code, part), at + size});
    }
}

static struct frame_shape interpreter_shape(struct code_cache *cache, struct remote *memory,
                                            const uint8_t *at, uint64_t pc)
{
    if (!cache->entries.count)
        read_method_entries(cache, memory);
    vec_each (entry, &cache->entries)
        if (pc >= entry->start && pc < entry->end)
            return shape_in_method_entry(at, (int64_t)(pc - entry->frame_start));
    return shape_in_interpreter(at);
}

static size_t describe_compiled(struct code_cache *cache, const struct stack_step *step,
                                const struct compiled_method *compiled, const uint8_t *at,
                                uint64_t pc, bool is_exact, struct code_site *site,
                                struct frame *functions)
{
    bool is_in_prologue = is_exact && pc < compiled->frame_complete, is_described = false;
    if (is_exact && (pc <= compiled->entry || site->frame_size < 16))
        site->shape.stage = STAGE_PARTIAL;
    else if (is_exact)
        site->shape = is_in_prologue ? shape_in_prologue(at, pc - compiled->entry, site->frame_size)
                                     : shape_in_body(at);
    uint32_t scope =
        is_in_prologue || site->shape.stage != STAGE_WHOLE
            ? 0
            : compiled_method_scope(cache->layout, step->memory, compiled, pc, &is_described);
    site->is_deoptimized = pc == compiled->deopt_handlers[0] || pc == compiled->deopt_handlers[1];
    site->original_pc_offset = compiled->original_pc_offset;
    site->can_be_returned_to |= is_described || site->is_deoptimized;
    return compiled_method_functions(cache->layout, cache->methods, step, compiled, scope,
                                     functions);
}

static struct known_site *new_site(struct code_cache *cache, const struct stack_step *step,
                                   const struct code_blob *blob, uint64_t pc, bool is_exact)
{
    /* The committed part of a heap may end just after a blob. */
    uint8_t code[2 * CODE_MARGIN] = {0}, *at = code + CODE_MARGIN;
    uint64_t end = blob->start + blob->header.size, words = blob->header.frame_words;
    size_t before = MIN(pc - blob->start, CODE_MARGIN);
    if (!remote_read(step->memory, at - before, pc - before, before + MIN(end - pc, CODE_MARGIN)))
        return NULL;
    struct code_site site = {.kind = blob->kind,
                             .blob_start = blob->start,
                             .blob_end = end,
                             .frame_size = words < MAX_FRAME_WORDS ? (uint32_t)words * 8 : 0};
    site.can_be_returned_to = follows_call(at, pc, &site.call_target);
    struct frame functions[MAX_SCOPE_DEPTH];
    if (blob->kind == CODE_COMPILED) {
        site.function_count =
            describe_compiled(cache, step, &blob->compiled, at, pc, is_exact, &site, functions);
    } else {
        bool is_call_stub =
            pc + CALL_STUB_BEFORE - cache->call_stub_return < CALL_STUB_BEFORE + CALL_STUB_AFTER;
        site.kind = is_call_stub ? CODE_CALL_STUB : blob->kind;
        if (blob->kind == CODE_INTERPRETER) {
            site.shape = interpreter_shape(cache, step->memory, at, pc);
            site.can_be_returned_to = true;
        } else if (is_exact) {
            site.shape = shape_in_stub(at);
        }
        site.is_return_barrier =
            site.kind == CODE_STUB && !site.can_be_returned_to && is_return_barrier(at);
        object_use(is_call_stub ? NULL : blob->object);
        functions[site.function_count++] =
            (struct frame){is_call_stub ? java_stub_object(step, "call stub") : blob->object, 0};
    }
    struct known_site *known =
        mem_zalloc(1, sizeof *known + site.function_count * sizeof *functions);
    known->site = site;
    known->site.functions =
        memcpy(known->functions, functions, site.function_count * sizeof *functions);
    return known;
}

bool code_cache_find(struct code_cache *cache, const struct stack_step *step, uint64_t pc,
                     bool is_exact, struct code_site *site)
{
    if (cache->starts.count >= MAX_SITES)
        forget_blobs(cache);
    struct code_blob *blob = find_blob(cache, step, pc);
    if (!blob)
        return false;
    struct known_site *known = map_get_pointer(&blob->sites, 2 * pc + is_exact);
    if (!known) {
        /* Only a blob that is still there can be read. */
        known = blob->lifetime.last_read > step->time ? new_site(cache, step, blob, pc, is_exact)
                                                      : NULL;
        if (!known)
            return false;
        map_put_pointer(&blob->sites, 2 * pc + is_exact, known);
    }
    *site = known->site;
    site->is_trusted =
        blob->kind != CODE_COMPILED || lifetime_covers(blob->lifetime, step, cache->wary_until);
    return true;
}

struct object *code_cache_stub(struct code_cache *cache, const struct stack_step *step,
                               uint64_t entry)
{
    const struct hotspot_layout *layout = cache->layout;
    uint64_t known = map_get(&cache->stubs, entry);
    if (!known && cache->stubs.count < MAX_SITES) {
        known = NO_OBJECT;
        for (size_t i = 0; i < layout->stub_count && known == NO_OBJECT; i++)
            if (remote_word(step->memory, layout->stubs[i].variable) == entry)
                known = (uintptr_t)java_stub_object(step, layout->stubs[i].name);
        map_put(&cache->stubs, entry, known);
    }
    return known == NO_OBJECT ? NULL : (struct object *)(uintptr_t)known;
}
