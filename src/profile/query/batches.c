/* The selection as batches. They are made from a copy, so that a visitor that is slow or stuck
 * holds up neither queries nor compaction. */
#include "selection.h"

#include <string.h>

#define BATCH_FRAMES 262144

struct copied_bucket {
    uint64_t time;
    size_t end, losses_end; /* in the entries and the losses */
};

/* Ids are as they were in the history. */
struct history_copy {
    VEC(struct copied_bucket) buckets;
    VEC(struct bucket_entry) entries;
    VEC(struct batch_loss) losses;
    VEC(struct stack_node) nodes;
    VEC(struct frame) locations; /* referenced; no object for a mark or what is hidden */
    VEC(struct thread_comm) comms;
    VEC(struct thread_update) threads;
    struct process_records processes;
    struct map told_processes;
    VEC(bool) announced; /* by thread */
};

static void announce(struct history_copy *copy, struct batch *batch, size_t thread)
{
    if (copy->announced.items[thread])
        return;
    copy->announced.items[thread] = true;
    vec_push(&batch->threads, copy->threads.items[thread]);
    uint32_t process = copy->threads.items[thread].process;
    struct process_update update;
    if (!map_get(&copy->told_processes, process) &&
        process_records_export(&copy->processes, process, &update)) {
        map_put(&copy->told_processes, process, true);
        vec_push(&batch->processes, update);
    }
}

static void copy_losses(struct history_copy *copy, const struct bucket *bucket, size_t event_count,
                        uint64_t time)
{
    uint64_t rest = bucket->lost;
    for (uint32_t event = 0; event < event_count; event++) {
        uint64_t lost = bucket->sums[event].lost;
        if (lost)
            vec_push(&copy->losses, (struct batch_loss){time, lost, UINT32_MAX, .has_event = true,
                                                        .event = event});
        rest -= lost;
    }
    if (rest)
        vec_push(&copy->losses, (struct batch_loss){time, rest, UINT32_MAX,
                                                    .unwanted = rest - bucket->lost_by_any});
}

static void copy_entries(struct history_copy *copy, struct selection *selection)
{
    const struct history *history = selection->history;
    for (size_t i = selection->span.first; i < selection->span.end; i++) {
        const struct bucket *bucket = &history->buckets.all.items[i];
        vec_each (entry, &bucket->entries)
            if (query_takes(selection->query, entry) &&
                (!selection->narrows || selection_judge(selection, entry) == VERDICT_SHOWN))
                vec_push(&copy->entries, *entry);
        uint64_t time = history->origin + bucket_window(bucket).from;
        copy_losses(copy, bucket, history->buckets.event_count, time);
        vec_push(&copy->buckets,
                 (struct copied_bucket){time, copy->entries.count, copy->losses.count});
    }
}

static void copy_stacks(struct history_copy *copy, const struct selection *selection)
{
    const struct stack_trie *trie = &selection->history->trie;
    copy->nodes.count = trie->nodes.count;
    memcpy(vec_reserve(&copy->nodes, trie->nodes.count), trie->nodes.items,
           trie->nodes.count * sizeof(struct stack_node));
    vec_reserve(&copy->locations, trie->locations.count);
    for (uint32_t id = 0; id < trie->locations.count; id++) {
        struct frame frame =
            frame_view_hides(&selection->view, id) ? (struct frame){0} : trie->locations.items[id];
        object_ref(frame.object);
        vec_push(&copy->locations, frame);
    }
}

/* Idle threads go into the first batch. */
static void copy_threads(struct history_copy *copy, const struct selection *selection,
                         struct batch *batch)
{
    const struct thread_list *list = &selection->history->threads;
    struct process_update update;
    map_each (slot, &list->processes.by_serial)
        if (process_records_export(&list->processes, (uint32_t)slot->key, &update))
            process_records_update(&copy->processes, &update);
    vec_each (comm, &list->comms)
        vec_push(&copy->comms, *comm);
    vec_each (record, &list->records) {
        vec_push(&copy->threads, record->update);
        vec_push(&copy->announced, false);
        if (selection_lists_idle(selection, record))
            announce(copy, batch, copy->threads.count - 1);
    }
}

static void free_copy(struct history_copy *copy)
{
    vec_each (frame, &copy->locations)
        object_unref(frame->object);
    vec_free(&copy->buckets);
    vec_free(&copy->entries);
    vec_free(&copy->losses);
    vec_free(&copy->nodes);
    vec_free(&copy->locations);
    vec_free(&copy->comms);
    vec_free(&copy->threads);
    vec_free(&copy->announced);
    process_records_free(&copy->processes);
    map_free(&copy->told_processes);
}

static void add_entry(struct history_copy *copy, struct batch *batch,
                      const struct bucket_entry *entry, uint64_t time)
{
    const struct thread_comm *comm = &copy->comms.items[entry->key.comm];
    announce(copy, batch, comm->record);
    struct batch_sample sample = {
        .time = time,
        .weight = entry->weight,
        .count = entry->samples,
        .thread = copy->threads.items[comm->record].thread,
        .cpu = entry_cpu(entry),
        .event = entry->key.event,
        .state = entry->key.state,
        .cut = entry->key.evicted ? CUT_EVICTED : entry->key.cut,
        .first_frame = (uint32_t)batch->frames.count,
    };
    memcpy(sample.thread_name, comm->name, sizeof sample.thread_name);
    for (uint32_t node = entry->key.stack; node; node = copy->nodes.items[node].parent) {
        uint32_t location = copy->nodes.items[node].location;
        if (copy->locations.items[location].object)
            vec_push(&batch->frames, copy->locations.items[location]);
        else if (mark_is_reason(location))
            sample.reason = (uint8_t)(location - MARK_BLOCKED);
    }
    sample.depth = (uint32_t)batch->frames.count - sample.first_frame;
    batch_use_frames(batch, sample.first_frame);
    vec_push(&batch->samples, sample);
}

void query_batches(struct profile *profile, const struct query *query,
                   void (*visit)(void *context, const struct batch *batch), void *context)
{
    struct history_copy copy = {0};
    struct batch batch = {0};
    struct selection selection;
    selection_begin(&selection, profile, query);
    selection.span = selection_span(&selection, query->window);
    if (selection.narrows)
        selection_prepare(&selection, selection.span);
    copy_entries(&copy, &selection);
    copy_stacks(&copy, &selection);
    copy_threads(&copy, &selection, &batch);
    selection_end(&selection, NULL);

    size_t next = 0, next_loss = 0;
    vec_each (bucket, &copy.buckets) {
        while (next_loss < bucket->losses_end)
            vec_push(&batch.losses, copy.losses.items[next_loss++]);
        do {
            while (next < bucket->end && batch.frames.count < BATCH_FRAMES)
                add_entry(&copy, &batch, &copy.entries.items[next++], bucket->time);
            if (!batch_is_empty(&batch))
                visit(context, &batch);
            batch_clear(&batch);
        } while (next < bucket->end);
    }
    if (!batch_is_empty(&batch))
        visit(context, &batch);
    batch_free(&batch);
    free_copy(&copy);
}
