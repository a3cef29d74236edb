#include "encoder.h"

#include <symtop/clock.h>

#include <unistd.h>

#define NAMES_PATIENCE_NS (2 * NS_PER_S)
#define NAMES_POLL_US 20000
#define MAX_CACHED_FRAMES 200000
/* The processes of one name that lived for less are one group, or a build would fill the store. */
#define SHORT_LIFE_NS (2 * NS_PER_S)

void encoder_init(struct bucket_encoder *encoder)
{
    *encoder = (struct bucket_encoder){0};
    dictionary_init(&encoder->dictionary);
}

void encoder_free(struct bucket_encoder *encoder)
{
    dictionary_free(&encoder->dictionary);
    map_free(&encoder->frames);
}

static uint64_t key_of(struct frame frame)
{
    return hash_mix(frame.address) ^ hash_mix((uint64_t)object_id(frame.object) << 32 | 1);
}

/* Asks for every name first, so that the objects load side by side. */
static void await_names(struct bucket_encoder *encoder, const struct batch *batch,
                        struct object_store *store)
{
    VEC(struct frame) loading = {0};
    vec_each (frame, &batch->frames)
        if (!map_get(&encoder->frames, key_of(*frame)))
            vec_push(&loading, *frame);
    for (uint64_t deadline = clock_now() + NAMES_PATIENCE_NS;; usleep(NAMES_POLL_US)) {
        size_t kept = 0;
        vec_each (frame, &loading) {
            struct symbol symbol;
            object_symbol(frame->object, frame->address, &symbol);
            if (symbol.loading && !symbol.name)
                loading.items[kept++] = *frame;
        }
        loading.count = kept;
        if (!kept || clock_now() > deadline)
            break;
        object_store_poll(store);
    }
    vec_free(&loading);
}

static struct definition describe_script(struct dictionary *dictionary, struct frame frame,
                                         const struct script_function *script)
{
    struct definition definition = {.kind = FRAME_OF_SCRIPT + script->runtime,
                                    .number = frame.address};
    definition.texts[FRAME_NAME] = dictionary_add_text(dictionary, script->name);
    definition.texts[FRAME_FILE] = dictionary_add_text(dictionary, script->file);
    definition.texts[FRAME_PATH] = dictionary_add_text(dictionary, script->path);
    return definition;
}

static struct definition describe_native(struct dictionary *dictionary, struct frame frame,
                                         bool *is_final)
{
    static const enum frame_kind kinds[] = {[OBJECT_ELF] = FRAME_OF_FILE,
                                            [OBJECT_KERNEL] = FRAME_OF_KERNEL,
                                            [OBJECT_JIT] = FRAME_OF_JIT,
                                            [OBJECT_UNKNOWN] = FRAME_OF_NOTHING};
    struct symbol symbol;
    object_symbol(frame.object, frame.address, &symbol);
    struct definition definition = {.kind = kinds[object_kind(frame.object)]};
    definition.texts[FRAME_MODULE] = dictionary_add_text(dictionary, symbol.module);
    definition.texts[FRAME_NAME] = dictionary_add_text(dictionary, symbol.name);
    /* A compiler gives its addresses to other functions. */
    *is_final = definition.kind != FRAME_OF_JIT && (symbol.name || !symbol.loading);
    if (symbol.name) {
        definition.number = strcmp(symbol.module, WAKER_OBJECT) == 0 ? frame.address & 1 : 0;
        return definition;
    }
    struct advice advice = object_name_advice(frame.object);
    if (symbol.loading)
        advice = (struct advice){"its names had not loaded when the samples were stored", "none"};
    definition.texts[FRAME_CAUSE] = dictionary_add_text(dictionary, advice.cause);
    definition.texts[FRAME_REMEDY] = dictionary_add_text(dictionary, advice.remedy);
    definition.number = symbol.start;
    return definition;
}

static uint32_t define_frame(struct bucket_encoder *encoder, struct frame frame)
{
    uint64_t key = key_of(frame), known = map_get(&encoder->frames, key);
    if (known)
        return (uint32_t)known - 1;
    struct script_function script;
    bool is_final = true;
    struct definition definition = object_script_function(frame.object, &script)
                                       ? describe_script(&encoder->dictionary, frame, &script)
                                       : describe_native(&encoder->dictionary, frame, &is_final);
    uint32_t id = dictionary_define(&encoder->dictionary, TABLE_FRAMES, &definition);
    if (is_final)
        map_put(&encoder->frames, key, id + UINT64_C(1));
    return id;
}

/* The batch's updates by serial. */
struct task_index {
    struct map threads, main_threads, processes;
};

static struct task_index index_tasks(const struct batch *batch)
{
    struct task_index index = {0};
    vec_each (update, &batch->threads) {
        map_put_pointer(&index.threads, update->thread, update);
        if (update->tid == update->pid)
            map_put_pointer(&index.main_threads, update->process, update);
    }
    vec_each (update, &batch->processes)
        map_put_pointer(&index.processes, update->process, update);
    return index;
}

static uint32_t define_group(struct dictionary *dictionary, const struct task_index *index,
                             const struct batch_sample *sample, struct stack_counts *counts)
{
    static const struct thread_update no_thread = {.pid = -1};
    static const struct process_update no_process;
    const struct thread_update *thread = map_get_pointer(&index->threads, sample->thread);
    thread = thread ? thread : &no_thread;
    const struct thread_update *main = map_get_pointer(&index->main_threads, thread->process);
    const struct process_update *process = map_get_pointer(&index->processes, thread->process);
    process = process ? process : &no_process;
    bool is_brief =
        thread->pid <= 0 || (main && main->born_in_run && main->ended - main->born < SHORT_LIFE_NS);
    const char *const texts[TEXT_FIELDS] = {[GROUP_THREAD] = sample->thread_name,
                                            [GROUP_PROCESS] =
                                                main ? main->name : sample->thread_name,
                                            [GROUP_TITLE] = is_brief ? "" : process->title,
                                            [GROUP_CGROUP] = process->cgroup,
                                            [GROUP_SERVICE] = process->service,
                                            [GROUP_USER] = process->user};
    struct definition definition = {.number = is_brief ? 0 : (uint64_t)thread->pid};
    for (size_t i = 0; i < TEXT_FIELDS; i++)
        definition.texts[i] = dictionary_add_text(dictionary, texts[i]);
    uint32_t id = dictionary_define(dictionary, TABLE_GROUPS, &definition);
    stack_counts_note_resident(counts, id, is_brief ? 0 : process->resident_bytes / 1024);
    return id;
}

static void count_samples(struct bucket_encoder *encoder, const struct batch *batch,
                          struct stack_counts *counts, struct bucket_totals totals[MAX_EVENTS])
{
    struct task_index index = index_tasks(batch);
    struct map groups = {0};
    vec_each (sample, &batch->samples) {
        uint64_t key =
            hash_bytes(sample->thread_name, strlen(sample->thread_name)) + sample->thread;
        if (!map_get(&groups, key))
            map_put(&groups, key,
                    define_group(&encoder->dictionary, &index, sample, counts) + UINT64_C(1));
        struct stack_count count = {(uint32_t)map_get(&groups, key) - 1, 0, tag_of(sample),
                                    sample->count, sample->weight};
        for (size_t i = sample->depth; i--;)
            count.stack = dictionary_add_node(
                &encoder->dictionary, count.stack,
                define_frame(encoder, batch->frames.items[sample->first_frame + i]));
        stack_counts_add(counts, &count);
        if (sample->event == WAKEUP_EVENT)
            continue;
        totals[sample->event].samples += sample->count;
        totals[sample->event].weights[sample->state] += sample->weight;
    }
    map_free(&groups);
    map_free(&index.threads);
    map_free(&index.main_threads);
    map_free(&index.processes);
}

static void gather(void *whole, const struct batch *batch)
{
    batch_append(whole, batch);
}

void encoder_encode(struct bucket_encoder *encoder, struct profile *profile,
                    struct stack_counts *counts, struct bucket_totals totals[MAX_EVENTS])
{
    struct batch batch = {0};
    if (encoder->frames.count > MAX_CACHED_FRAMES)
        map_clear(&encoder->frames);
    object_store_poll(profile_store(profile));
    query_batches(profile,
                  &(struct query){.event = ALL_EVENTS, .window = WINDOW_ALL, .frames = FRAMES_ALL},
                  gather, &batch);
    await_names(encoder, &batch, profile_store(profile));
    count_samples(encoder, &batch, counts, totals);
    vec_each (loss, &batch.losses)
        totals[loss->has_event ? loss->event : 0].lost +=
            loss->count - MIN(loss->unwanted, loss->count);
    batch_free(&batch);
}
