#include "decoder.h"

#include <symtop/clock.h>
#include <symtop/text.h>

/* Named functions get made-up addresses, above those of unnamed ones. */
#define FIRST_NAMED_ADDRESS (UINT64_C(1) << 56)
#define FUNCTION_SIZE 2
#define BATCH_SAMPLES 4096
#define BATCH_FRAMES 65536

struct stored_module {
    struct object *object; /* with a use */
    struct map addresses;  /* by a hash of the name */
};

static uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_mix(seed) ^ hash_bytes(text, strlen(text));
}

static struct stored_module *module_of(struct bucket_decoder *decoder, struct object_store *store,
                                       uint64_t kind, const char *name)
{
    static const enum object_kind kinds[] = {[FRAME_OF_FILE] = OBJECT_ELF,
                                             [FRAME_OF_KERNEL] = OBJECT_KERNEL,
                                             [FRAME_OF_JIT] = OBJECT_JIT};
    struct stored_module *module = map_get_pointer(&decoder->modules, hash_text(kind, name));
    if (!module) {
        module = mem_zalloc(1, sizeof *module);
        module->object = object_store_new_named(store, kinds[kind], name);
        map_put_pointer(&decoder->modules, hash_text(kind, name), module);
    }
    return module;
}

static struct frame native_frame(struct stored_module *module, const struct dictionary *dictionary,
                                 const struct definition *definition)
{
    const char *name = dictionary_text(dictionary, definition, FRAME_NAME);
    if (!*name) {
        uint64_t start = definition->number % FIRST_NAMED_ADDRESS;
        object_set_name_advice(
            module->object, (struct advice){dictionary_text(dictionary, definition, FRAME_CAUSE),
                                            dictionary_text(dictionary, definition, FRAME_REMEDY)});
        if (start)
            object_add_symbol(module->object, start, 1, "");
        return (struct frame){module->object, start};
    }
    uint64_t address = map_get(&module->addresses, hash_text(0, name));
    if (!address) {
        address = FIRST_NAMED_ADDRESS + module->addresses.count * FUNCTION_SIZE;
        map_put(&module->addresses, hash_text(0, name), address);
        object_add_symbol(module->object, address, FUNCTION_SIZE, name);
    }
    return (struct frame){module->object, address + definition->number % FUNCTION_SIZE};
}

static struct frame script_frame(struct bucket_decoder *decoder, struct object_store *store,
                                 const struct dictionary *dictionary,
                                 const struct definition *definition)
{
    struct script_function function = {
        .runtime = (enum script_runtime)(definition->kind - FRAME_OF_SCRIPT),
        .name = dictionary_text(dictionary, definition, FRAME_NAME),
        .file = dictionary_text(dictionary, definition, FRAME_FILE),
        .path = dictionary_text(dictionary, definition, FRAME_PATH)};
    struct object *object = object_store_script(store, &function);
    if (map_get(&decoder->scripts, (uintptr_t)object))
        object_unuse(object);
    map_put_pointer(&decoder->scripts, (uintptr_t)object, object);
    return (struct frame){object, definition->number};
}

static struct frame make_frame(struct bucket_decoder *decoder, struct object_store *store,
                               const struct dictionary *dictionary,
                               const struct definition *definition)
{
    if (definition->kind < FRAME_OF_NOTHING)
        return native_frame(module_of(decoder, store, definition->kind,
                                      dictionary_text(dictionary, definition, FRAME_MODULE)),
                            dictionary, definition);
    if (definition->kind - FRAME_OF_SCRIPT < SCRIPT_RUNTIME_COUNT)
        return script_frame(decoder, store, dictionary, definition);
    return (struct frame){object_store_unknown(store), 0};
}

struct frame_source {
    struct bucket_decoder *decoder;
    struct object_store *store;
    const struct dictionary *dictionary;
};

static struct frame frame_of(void *context, uint32_t id)
{
    const struct frame_source *source = context;
    struct frame *frame = &source->decoder->frames.items[id];
    if (!frame->object)
        *frame = make_frame(source->decoder, source->store, source->dictionary,
                            &source->dictionary->tables[TABLE_FRAMES].items[id]);
    return *frame;
}

static void add_frames(struct batch *batch, const struct stack_tree *tree, uint32_t stack,
                       struct batch_sample *sample)
{
    sample->first_frame = (uint32_t)batch->frames.count;
    vec_reserve(&batch->frames, batch->frames.count + MAX_TREE_DEPTH);
    stack_tree_frames(tree, stack, sample, batch->frames.items + batch->frames.count);
    batch->frames.count += sample->depth;
    batch_use_frames(batch, sample->first_frame);
}

static uint32_t serial_of(struct map *serials, uint64_t key)
{
    if (!map_get(serials, key))
        map_put(serials, key, serials->count + 1);
    return (uint32_t)map_get(serials, key);
}

/* The threads of one name are one thread, with no id unless the name is the process's own. */
static uint32_t tell_thread(struct bucket_decoder *decoder, uint32_t process, int32_t pid,
                            const char *name, bool is_main)
{
    struct thread_update update = {.thread = serial_of(&decoder->threads, hash_text(process, name)),
                                   .process = process,
                                   .pid = pid,
                                   .tid = is_main ? pid : -1,
                                   .ended = TIME_NEVER};
    text_copy(update.name, sizeof update.name, name);
    vec_push(&decoder->batch.threads, update);
    return update.thread;
}

/* Returns the thread's serial. */
static uint32_t tell_group(struct bucket_decoder *decoder, const struct dictionary *dictionary,
                           const struct definition *group, uint64_t resident_kilobytes)
{
    const char *thread = dictionary_text(dictionary, group, GROUP_THREAD);
    const char *name = dictionary_text(dictionary, group, GROUP_PROCESS);
    struct process_update process = {.resident_bytes = resident_kilobytes * 1024};
    text_copy(process.cgroup, sizeof process.cgroup,
              dictionary_text(dictionary, group, GROUP_CGROUP));
    text_copy(process.service, sizeof process.service,
              dictionary_text(dictionary, group, GROUP_SERVICE));
    text_copy(process.user, sizeof process.user, dictionary_text(dictionary, group, GROUP_USER));
    text_copy(process.title, sizeof process.title, dictionary_text(dictionary, group, GROUP_TITLE));
    process.process = serial_of(
        &decoder->processes,
        hash_text(hash_text(hash_text(group->number, name), process.cgroup), process.user));
    vec_push(&decoder->batch.processes, process);
    int32_t pid = group->number - 1 < INT32_MAX ? (int32_t)group->number : -1;
    uint32_t main = tell_thread(decoder, process.process, pid, name, true);
    return strcmp(thread, name) == 0 ? main
                                     : tell_thread(decoder, process.process, pid, thread, false);
}

/* `threads` has the serials of the groups told so far. */
static void set_thread(struct bucket_decoder *decoder, const struct dictionary *dictionary,
                       const struct stack_counts *counts, struct map *threads, uint32_t id,
                       struct batch_sample *sample)
{
    const struct definition *group = &dictionary->tables[TABLE_GROUPS].items[id];
    if (!map_get(threads, id))
        map_put(threads, id,
                tell_group(decoder, dictionary, group, map_get(&counts->resident, id)));
    sample->thread = (uint32_t)map_get(threads, id);
    text_copy(sample->thread_name, sizeof sample->thread_name,
              dictionary_text(dictionary, group, GROUP_THREAD));
}

static void send_batch(struct bucket_decoder *decoder, const struct stack_tree *tree,
                       const struct recording_sink *sink)
{
    if (sink->add_tree)
        sink->add_tree(sink->context, &decoder->batch, tree);
    else
        sink->add(sink->context, &decoder->batch);
    batch_clear(&decoder->batch);
}

void decoder_send(struct bucket_decoder *decoder, const struct dictionary *dictionary,
                  const struct stack_counts *counts, const uint8_t events[MAX_EVENTS],
                  uint64_t time, const struct recording_sink *sink)
{
    struct frame_source source = {decoder, sink->store, dictionary};
    struct stack_tree tree = {dictionary->nodes.items, dictionary->nodes.count, frame_of, &source,
                              &decoder->taken};
    struct map threads = {0};
    struct batch_sample of_group = {.time = time, .cpu = UINT32_MAX};
    uint32_t last_group = UINT32_MAX;
    while (decoder->frames.count < dictionary->tables[TABLE_FRAMES].count)
        vec_push(&decoder->frames, (struct frame){0});
    vec_each (count, &counts->all) {
        struct batch_sample sample = of_group;
        tag_apply(count->tag, &sample);
        if (sample.event != WAKEUP_EVENT &&
            (sample.event >= MAX_EVENTS || events[sample.event] == MAX_EVENTS))
            continue;
        sample.event = sample.event == WAKEUP_EVENT ? WAKEUP_EVENT : events[sample.event];
        if (count->group != last_group) {
            set_thread(decoder, dictionary, counts, &threads, count->group, &sample);
            of_group = sample;
            last_group = count->group;
        }
        sample.weight = count->weight;
        sample.count = (uint32_t)MIN(count->samples, UINT32_MAX);
        sample.first_frame = count->stack;
        if (!sink->add_tree)
            add_frames(&decoder->batch, &tree, count->stack, &sample);
        vec_push(&decoder->batch.samples, sample);
        if (decoder->batch.frames.count > BATCH_FRAMES ||
            decoder->batch.samples.count == BATCH_SAMPLES)
            send_batch(decoder, &tree, sink);
    }
    send_batch(decoder, &tree, sink);
    map_free(&threads);
}

void decoder_next_file(struct bucket_decoder *decoder)
{
    decoder->frames.count = decoder->taken.all.count = 0;
}

void decoder_free(struct bucket_decoder *decoder)
{
    map_each (slot, &decoder->modules) {
        struct stored_module *module = (struct stored_module *)(uintptr_t)slot->value;
        object_unuse(module->object);
        map_free(&module->addresses);
        free(module);
    }
    map_each (slot, &decoder->scripts)
        object_unuse((struct object *)(uintptr_t)slot->value);
    map_free(&decoder->modules);
    map_free(&decoder->scripts);
    map_free(&decoder->threads);
    map_free(&decoder->processes);
    vec_free(&decoder->frames);
    vec_free(&decoder->taken.all);
    batch_free(&decoder->batch);
}
