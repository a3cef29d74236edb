#include "outline.h"
#include "row_keys.h"

#include <string.h>

/* Names lead to lines, and a debug file that arrives with those may bring more names. */
#define MAX_SETTLE_ROUNDS 4

/* --- Stacks --- */

struct stack_writer {
    struct selection selection;
    VEC(struct stack_entry) entries;
};

static void expand_stack(struct stack_writer *writer, uint32_t stack)
{
    struct selection *selection = &writer->selection;
    writer->entries.count = 0;
    for (; stack; stack = selection->nodes[stack].parent) {
        uint32_t location = selection->nodes[stack].location, ids[MAX_INLINE_DEPTH];
        struct frame frame = {0};
        if (location >= MARK_COUNT)
            frame = selection->profile->trie.locations.items[location];
        for (size_t i = selection_functions(selection, location, ids); i--;)
            vec_push(&writer->entries,
                     (struct stack_entry){naming_function(selection->naming, ids[i]), frame});
    }
    struct stack_entry *entries = writer->entries.items;
    for (size_t low = 0, high = writer->entries.count; low + 1 < high; low++) {
        struct stack_entry swapped = entries[low];
        entries[low] = entries[--high];
        entries[high] = swapped;
    }
}

static int compare_stacks(const void *left, const void *right)
{
    const struct tally *a = ((const struct pick *)left)->tally;
    const struct tally *b = ((const struct pick *)right)->tally;
    return a->key.stack == b->key.stack ? ORDER(a->key.actor, b->key.actor)
                                        : ORDER(a->key.stack, b->key.stack);
}

void query_stacks(struct profile *profile, const struct query *query,
                  void (*visit)(void *context, const struct selected_stack *stack), void *context,
                  struct totals *totals)
{
    struct query present = *query;
    present.has_baseline = false;
    struct stack_writer writer = {0};
    struct pick_list *picks = &writer.selection.picks;
    selection_begin(&writer.selection, profile, &present);
    selection_pick(&writer.selection);
    vec_sort(picks, compare_stacks);
    for (size_t next = 0; next < picks->count;) {
        const struct pick *first = &picks->items[next];
        struct tally_key key = first->tally->key;
        if (!next || first[-1].tally->key.stack != key.stack)
            expand_stack(&writer, key.stack);
        const struct thread_update *thread = &roster_member_of(&profile->roster, key.actor)->update;
        struct selected_stack stack = {
            .entries = writer.entries.items,
            .depth = writer.entries.count,
            .thread_name = profile->roster.actors.items[key.actor].name,
            .pid = thread->pid,
            .tid = thread->tid,
        };
        for (; next < picks->count && !compare_stacks(first, &picks->items[next]); next++)
            amount_add(&stack.amount, tally_amount(picks->items[next].tally));
        visit(context, &stack);
    }
    selection_end(&writer.selection, totals);
    vec_free(&writer.entries);
}

/* --- Batches --- */

/* The lock is dropped whenever a batch is handed over. Buckets may be added meanwhile, but nothing
 * is merged, so ticks and ids keep their meaning. */
#define BATCH_FRAMES 262144

struct exporter {
    struct selection selection;
    struct batch batch;
    VEC(bool) announced; /* by member */
    uint64_t tick, end_tick;
    size_t tally; /* the next in the bucket at `tick` */
};

static void announce(struct exporter *exporter, size_t member)
{
    while (exporter->announced.count <= member)
        vec_push(&exporter->announced, false);
    if (!exporter->announced.items[member])
        vec_push(&exporter->batch.threads,
                 exporter->selection.profile->roster.members.items[member].update);
    exporter->announced.items[member] = true;
}

static void export_tally(struct exporter *exporter, const struct tally *tally, uint64_t time)
{
    struct selection *selection = &exporter->selection;
    struct batch *batch = &exporter->batch;
    const struct roster *roster = &selection->profile->roster;
    const struct actor *actor = &roster->actors.items[tally->key.actor];
    announce(exporter, actor->member);
    struct batch_sample sample = {
        .time = time,
        .weight = tally->weight,
        .count = tally->samples,
        .thread = roster->members.items[actor->member].update.thread,
        .cpu = tally_cpu(tally),
        .event = tally->key.event,
        .state = tally->key.state,
        .cut = tally->key.cut,
        .first_frame = (uint32_t)batch->frames.count,
    };
    memcpy(sample.thread_name, actor->name, sizeof sample.thread_name);
    for (uint32_t node = tally->key.stack; node; node = selection->nodes[node].parent) {
        uint32_t location = selection->nodes[node].location;
        if (location == MARK_EVICTED)
            sample.cut = CUT_EVICTED;
        if (location >= MARK_COUNT && !selection_hides(selection, location))
            vec_push(&batch->frames, selection->profile->trie.locations.items[location]);
    }
    sample.depth = (uint32_t)batch->frames.count - sample.first_frame;
    batch_use_frames(batch, sample.first_frame);
    vec_push(&batch->samples, sample);
}

/* Returns false at the end. */
static bool fill_batch(struct exporter *exporter)
{
    struct selection *selection = &exporter->selection;
    const struct bucket_list *buckets = &selection->profile->buckets;
    size_t at = bucket_list_search(buckets, exporter->tick);
    if (at == buckets->all.count || buckets->all.items[at].first_tick >= exporter->end_tick)
        return false;
    const struct bucket *bucket = &buckets->all.items[at];
    uint64_t time = selection->profile->origin + bucket_window(bucket).from;
    if (!exporter->tally && bucket->lost)
        vec_push(&exporter->batch.losses,
                 (struct batch_loss){.time = time, .count = bucket->lost, .cpu = UINT32_MAX});
    if (!exporter->tally && bucket->cpu_ns)
        vec_push(&exporter->batch.cpu_times, (struct batch_cpu_time){time, time, bucket->cpu_ns});
    while (exporter->tally < bucket->tallies.count && exporter->batch.frames.count < BATCH_FRAMES) {
        const struct tally *tally = &bucket->tallies.items[exporter->tally++];
        if (query_takes(selection->query, tally) &&
            selection_judge(selection, tally) == VERDICT_SHOWN)
            export_tally(exporter, tally, time);
    }
    exporter->tick = bucket->first_tick;
    if (exporter->tally == bucket->tallies.count) {
        exporter->tick += bucket->ticks;
        exporter->tally = 0;
    }
    return true;
}

void query_batches(struct profile *profile, const struct query *query,
                   void (*visit)(void *context, const struct batch *batch), void *context)
{
    struct exporter exporter = {0};
    struct selection *selection = &exporter.selection;
    selection_begin(selection, profile, query);
    profile->exports++;
    selection->span = selection_span(selection, query->window);
    struct window window = selection->span.window;
    exporter.tick = window.from / BUCKET_NS;
    exporter.end_tick = window.to > window.from ? (window.to - 1) / BUCKET_NS + 1 : 0;
    for (size_t id = 1; id < profile->roster.members.count; id++)
        if (selection_lists_idle(selection, &profile->roster.members.items[id]))
            announce(&exporter, id);
    for (bool more = true; more;) {
        more = fill_batch(&exporter);
        if (batch_is_empty(&exporter.batch))
            continue;
        selection_end(selection, NULL);
        visit(context, &exporter.batch);
        batch_clear(&exporter.batch);
        selection_begin(selection, profile, query);
    }
    profile->exports--;
    selection_end(selection, NULL);
    batch_free(&exporter.batch);
    vec_free(&exporter.announced);
}

/* --- Waiting for names --- */

/* Returns whether any answer was provisional. */
static bool ask_for_names(struct profile *profile, const struct query *query, unsigned keys)
{
    struct selection selection;
    selection_begin(&selection, profile, query);
    selection_pick(&selection);
    struct row_keys row_keys = {.selection = &selection, .keys = (keys & KEY_SRCLINE) | KEY_SYMBOL};
    struct outline outline = {
        .selection = &selection, .labeller = row_keys_label, .context = &row_keys};
    outline_build(&outline, selection.picks.items, selection.picks.count);
    struct totals totals;
    selection_end(&selection, &totals);
    row_keys_free(&row_keys);
    return totals.loading;
}

void query_settle(struct profile *profile, const struct query *query, unsigned keys)
{
    for (int round = 0; round < MAX_SETTLE_ROUNDS; round++) {
        uint64_t generation = object_store_generation(profile->store);
        bool loading = ask_for_names(profile, query, keys);
        object_store_settle(profile->store);
        if (!loading && generation == object_store_generation(profile->store))
            break;
    }
}
