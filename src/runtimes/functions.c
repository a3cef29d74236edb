#include "functions.h"

#include "splice.h"

#include <symtop/clock.h>

#include <pthread.h>
#include <string.h>

/* Longer than the helper's epoch, after which it sends a function's captures again. */
#define GENERATION_NS (10 * NS_PER_S)
#define MAX_GENERATION_BYTES (8U << 20)
#define GAP_NAME "[unknown]"

struct known_function {
    struct object *object;
    size_t line_count;
    struct line_start lines[];
};

/* A function moves to `recent` when it is used. Those left in `older` go when that is replaced. */
struct functions {
    struct object_store *store;
    pthread_mutex_t lock;
    struct map recent, older;
    size_t recent_bytes;
    uint64_t replaced_at;
    struct object *gaps[SCRIPT_RUNTIME_COUNT];
};

struct functions *functions_new(struct object_store *store)
{
    struct functions *functions = mem_zalloc(1, sizeof *functions);
    functions->store = store;
    pthread_mutex_init(&functions->lock, NULL);
    return functions;
}

static void free_function(struct known_function *function)
{
    object_unuse(function->object);
    free(function);
}

static void begin_generation(struct functions *functions)
{
    map_each (slot, &functions->older)
        free_function((struct known_function *)(uintptr_t)slot->value);
    map_free(&functions->older);
    functions->older = functions->recent;
    functions->recent = (struct map){0};
    functions->recent_bytes = 0;
}

void functions_free(struct functions *functions)
{
    begin_generation(functions);
    begin_generation(functions);
    for (size_t i = 0; i < SCRIPT_RUNTIME_COUNT; i++)
        object_unuse(functions->gaps[i]);
    pthread_mutex_destroy(&functions->lock);
    free(functions);
}

void functions_expire(struct functions *functions, uint64_t now)
{
    pthread_mutex_lock(&functions->lock);
    if (now >= functions->replaced_at + GENERATION_NS) {
        begin_generation(functions);
        functions->replaced_at = now;
    }
    pthread_mutex_unlock(&functions->lock);
}

static bool has_name(const struct script_frame *frame)
{
    return !(frame->flags & (FRAME_HIDDEN | FRAME_UNKNOWN));
}

/* With the image in the key, one program cannot choose the names of another's functions. */
static uint64_t key_of(const struct image *image, const struct script_frame *frame)
{
    return frame->identity ^ hash_mix(image->id);
}

static void put_recent(struct functions *functions, uint64_t key, struct known_function *function)
{
    const size_t object_bytes = 512;
    map_put_pointer(&functions->recent, key, function);
    functions->recent_bytes += object_bytes + function->line_count * sizeof *function->lines;
}

static struct known_function *find(struct functions *functions, uint64_t key)
{
    struct known_function *function = map_get_pointer(&functions->recent, key);
    if (!function && (function = map_get_pointer(&functions->older, key))) {
        map_remove(&functions->older, key);
        put_recent(functions, key, function);
    }
    return function;
}

bool functions_is_generated(struct functions *functions, const struct image *image,
                            const struct script_frame *frame)
{
    pthread_mutex_lock(&functions->lock);
    const struct known_function *known = find(functions, key_of(image, frame));
    struct script_function script;
    bool is_generated =
        known && object_script_function(known->object, &script) &&
        (*script.file == '<' || *script.file == '(' || strstr(script.file, "eval()"));
    pthread_mutex_unlock(&functions->lock);
    return is_generated;
}

static void add(struct functions *functions, const struct function_source *source,
                const struct script_frame *frame, const struct function_description *description)
{
    struct script_function named = {source->image->runtime->language, description->name,
                                    description->file, description->path, source->pid};
    size_t size = description->lines.count * sizeof(struct line_start);
    struct known_function *function = mem_zalloc(1, sizeof *function + size);
    function->object = object_store_script(functions->store, &named);
    function->line_count = description->lines.count;
    if (size)
        memcpy(function->lines, description->lines.items, size);

    uint64_t key = key_of(source->image, frame);
    pthread_mutex_lock(&functions->lock);
    if (functions->recent_bytes > MAX_GENERATION_BYTES)
        begin_generation(functions);
    if (find(functions, key))
        free_function(function);
    else
        put_recent(functions, key, function);
    pthread_mutex_unlock(&functions->lock);
}

/* The first frame from `index` on whose function is not known, or `count`. */
static size_t next_unknown(struct functions *functions, const struct image *image,
                           const struct script_frame *frames, size_t index, size_t count)
{
    pthread_mutex_lock(&functions->lock);
    while (index < count &&
           (!has_name(&frames[index]) || find(functions, key_of(image, &frames[index]))))
        index++;
    pthread_mutex_unlock(&functions->lock);
    return index;
}

static bool describe(struct functions *functions, const struct function_source *source,
                     const struct script_frame *frame, bool is_new)
{
    const struct image *image = source->image;
    struct function_description description = {0};
    if (source->has_missed)
        *source->has_missed = false;
    bool is_there = chain_describe(source->chain, frame, image->runtime, &image->interpreter,
                                   source->memory, &description) &&
                    !(source->has_missed && *source->has_missed);
    if (is_there && is_new)
        add(functions, source, frame, &description);
    vec_free(&description.lines);
    return is_there;
}

bool functions_learn(struct functions *functions, const struct function_source *source)
{
    const struct script_frame *frames = source->chain->frames.items;
    size_t count = source->chain->frames.count;
    bool has_all = true;
    for (size_t i = 0; (i = next_unknown(functions, source->image, frames, i, count)) < count; i++)
        has_all &= describe(functions, source, &frames[i], true);
    return has_all;
}

bool functions_confirm(struct functions *functions, const struct function_source *source,
                       const struct script_frame *frame)
{
    return describe(functions, source, frame,
                    next_unknown(functions, source->image, frame, 0, 1) == 0);
}

static uint32_t line_of(const struct known_function *function, const struct script_frame *frame)
{
    if (frame->line || frame->offset == NO_OFFSET)
        return frame->line;
    size_t low = 0, high = function->line_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (function->lines[middle].offset <= frame->offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? function->lines[low - 1].line : 0;
}

void functions_splice(struct functions *functions, const struct image *image,
                      const struct splice *splice, struct batch *held, struct spliced_stack *stack)
{
    size_t first = held->frames.count;
    vec_reserve(&held->frames, first + splice->count);
    struct frame *names = held->frames.items + first;
    stack->name_count = 0;

    pthread_mutex_lock(&functions->lock);
    for (size_t i = 0; i < splice->count; i++) {
        const struct script_frame *frame = &splice->frames[i];
        const struct known_function *function =
            has_name(frame) ? find(functions, key_of(image, frame)) : NULL;
        names[i] = function ? (struct frame){function->object, line_of(function, frame)}
                            : (struct frame){0};
        stack->name_count += function && splice->places[i] != PLACE_NOWHERE;
    }
    stack->has_names = stack->name_count > 0;
    held->frames.count += splice->count;
    batch_use_frames(held, first);
    held->frames.count = first;
    struct object **gap = &functions->gaps[image->runtime->language];
    if (!*gap)
        *gap = object_store_script(
            functions->store,
            &(struct script_function){.runtime = image->runtime->language, .name = GAP_NAME});
    pthread_mutex_unlock(&functions->lock);

    vec_reserve(&stack->frames, splice->native->depth + splice->count + 1);
    stack->frames.count = splice_merge(splice, names, (struct frame){*gap, 0}, stack->frames.items);
}
