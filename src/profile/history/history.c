#include "history.h"

#include "tree_import.h"

void history_init(struct history *history, struct object_store *store, uint64_t max_memory)
{
    *history = (struct history){
        .store = store,
        /* Beyond this, 32 bits would not number the stacks. */
        .max_memory = MIN(max_memory, UINT64_C(64) << 30),
        .age_ratio = FULL_AGE_RATIO,
    };
    object_store_set_budget(store, history->max_memory / 4);
    stack_trie_init(&history->trie);
    thread_list_init(&history->threads);
    symbolizer_init(&history->symbolizer, &history->trie, store);
}

void history_forget_derived(struct history *history)
{
    if (history->cache)
        history->free_cache(history->cache);
    history->cache = NULL;
    frame_modes_clear(&history->frame_modes);
    symbolizer_forget(&history->symbolizer);
}

void history_free(struct history *history)
{
    history_forget_derived(history);
    symbolizer_free(&history->symbolizer);
    run_pauses_free(&history->pauses);
    bucket_list_free(&history->buckets);
    thread_list_free(&history->threads);
    stack_trie_free(&history->trie);
}

void history_clear(struct history *history)
{
    size_t event_count = history->buckets.event_count;
    history_forget_derived(history);
    run_pauses_free(&history->pauses);
    bucket_list_free(&history->buckets);
    thread_list_free(&history->threads);
    stack_trie_free(&history->trie);
    history->pauses = (struct run_pauses){.event_count = event_count};
    history->buckets = (struct bucket_list){.event_count = event_count};
    thread_list_init(&history->threads);
    stack_trie_init(&history->trie);
    history->has_blocked = history->evicted_callers = history->evicted_functions = false;
    history->memory_floor = 0;
    history->keeps_buckets = true;
}

void history_begin(struct history *history, uint64_t origin, const struct event_info *events,
                   size_t event_count)
{
    history->origin = origin;
    for (size_t i = 0; i < event_count; i++)
        history->events[i] = events[i];
    history->buckets.event_count = history->pauses.event_count = event_count;
}

static bool is_counted(const struct history *history, const struct batch_sample *sample)
{
    return (sample->event < history->buckets.event_count || sample->event == WAKEUP_EVENT) &&
           sample->state < THREAD_STATE_COUNT && (sample->count || sample->weight);
}

/* All but what depends on its stack. */
static struct bucket_entry entry_of(struct history *history, const struct batch_sample *sample)
{
    history->has_blocked |= sample->state == STATE_BLOCKED;
    return (struct bucket_entry){
        .key.comm = thread_list_comm(&history->threads, sample),
        .key.cpu = (uint16_t)MIN(sample->cpu, ENTRY_NO_CPU),
        .key.event = sample->event & 127U,
        .key.state = sample->state & 3U,
        .samples = sample->count,
        .weight = sample->weight,
    };
}

static uint64_t tick_of(const struct history *history, uint64_t time)
{
    return history_since_origin(history, time) / BUCKET_NS;
}

static void merge_sample(struct history *history, const struct batch_sample *sample,
                         const struct frame *frames)
{
    enum mark root = sample->depth ? MARK_ROOT : MARK_UNKNOWN;
    unsigned cut = sample->cut < STACK_CUT_COUNT ? sample->cut : CUT_IMPORTED;
    if (sample->cut == CUT_EVICTED) {
        root = MARK_EVICTED;
        *(sample->depth ? &history->evicted_callers : &history->evicted_functions) = true;
        cut = STACK_WHOLE;
    } else if (cut) {
        root = MARK_TRUNCATED;
    }
    struct stack_marks marks = {root, sample->state, sample->reason};
    struct bucket_entry entry = entry_of(history, sample);
    entry.key.stack = stack_trie_add(&history->trie, marks, frames, sample->depth);
    entry.key.evicted = root == MARK_EVICTED;
    entry.key.kernel = sample->depth && object_kind(frames[0].object) == OBJECT_KERNEL;
    entry.key.cut = cut & 31U;
    bucket_list_count(&history->buckets, tick_of(history, sample->time), &entry);
}

static void merge_node(struct history *history, const struct batch_sample *sample,
                       const struct taken_node *node)
{
    struct bucket_entry entry = entry_of(history, sample);
    entry.key.stack = stack_trie_add_marks(
        &history->trie, (struct path_level){.hash = node->hash, .node = node->stack},
        (struct stack_marks){MARK_ROOT, sample->state, sample->reason});
    entry.key.kernel = node->is_in_kernel;
    bucket_list_count_new(&history->buckets, tick_of(history, sample->time), &entry);
}

static void add_all_but_samples(struct history *history, const struct batch *batch)
{
    vec_each (update, &batch->threads)
        thread_list_update(&history->threads, update);
    vec_each (update, &batch->processes)
        process_records_update(&history->threads.processes, update);
    vec_each (loss, &batch->losses)
        bucket_list_count_loss(&history->buckets, tick_of(history, loss->time), loss);
}

void history_add(struct history *history, const struct batch *batch)
{
    add_all_but_samples(history, batch);
    vec_each (sample, &batch->samples)
        if (is_counted(history, sample))
            merge_sample(history, sample,
                         sample->depth ? batch->frames.items + sample->first_frame : NULL);
}

void history_add_tree(struct history *history, const struct batch *batch,
                      const struct stack_tree *tree)
{
    struct tree_import import = tree_import_begin(&history->trie, tree);
    struct frame *frames = mem_resize(NULL, MAX_TREE_DEPTH, sizeof *frames);
    add_all_but_samples(history, batch);
    for (size_t i = 0; i < batch->samples.count; i++) {
        struct batch_sample sample = batch->samples.items[i];
        uint32_t node = sample.first_frame;
        tree_import_prefetch(&import, batch, i);
        if (!is_counted(history, &sample))
            continue;
        const struct taken_node *taken =
            node && sample.cut == STACK_WHOLE ? tree_import_node(&import, node) : NULL;
        if (taken) {
            merge_node(history, &sample, taken);
        } else {
            stack_tree_frames(tree, node, &sample, frames);
            merge_sample(history, &sample, frames);
        }
    }
    free(frames);
    tree_import_end(&import);
}

uint64_t history_stack_memory(const struct history *history)
{
    /* A location is charged for its name and lines, whether or not a query has asked for them. */
    size_t location = LOCATION_BYTES + sizeof(struct location_name) + sizeof(uint32_t) +
                      sizeof(struct location_lines) + 2 * sizeof(struct site);
    return history->trie.nodes.count * STACK_NODE_BYTES + history->trie.locations.count * location;
}

uint64_t history_sample_memory(const struct history *history)
{
    return history_stack_memory(history) + bucket_list_memory(&history->buckets) +
           thread_list_memory(&history->threads) + run_pauses_memory(&history->pauses);
}

uint64_t history_derived_memory(const struct history *history)
{
    return history->symbolizer.functions.bytes + frame_modes_memory(&history->frame_modes);
}

uint64_t history_memory(const struct history *history)
{
    return history_sample_memory(history) + history_derived_memory(history) +
           object_store_memory(history->store);
}
