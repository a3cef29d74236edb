#include "side_rings.h"

#include <symtop/clock.h>

#include <limits.h>
#include <string.h>

/* The largest side-band record is an MMAP2 with a long path. */
#define LARGEST_RECORD (PATH_MAX + 256)

struct side_entry {
    uint64_t time;
    size_t offset;
    const struct ring_set *set;
    int cpu;
    struct runtime_note note;
};

struct side_rings {
    const struct plan *plan;
    struct tracker *tracker;
    struct accounting *accounting;
    VEC(uint8_t) bytes;
    VEC(struct side_entry) entries;
    struct runtime_note *notes; /* the latest in each ring of wait stacks */
    size_t note_count;
    uint64_t applied_until, lost_since;
};

struct side_rings *side_rings_new(const struct plan *plan, struct tracker *tracker,
                                  struct accounting *accounting)
{
    struct side_rings *side = mem_zalloc(1, sizeof *side);
    *side = (struct side_rings){
        .plan = plan, .tracker = tracker, .accounting = accounting, .lost_since = TIME_NEVER};
    side->note_count = plan->wait_stacks ? plan->wait_stacks->rings.count : 0;
    side->notes = mem_zalloc(side->note_count, sizeof *side->notes);
    return side;
}

void side_rings_free(struct side_rings *side)
{
    for (size_t i = 0; i < side->note_count; i++)
        runtime_note_free(&side->notes[i]);
    free(side->notes);
    vec_free(&side->bytes);
    vec_free(&side->entries);
    free(side);
}

bool side_rings_has_records(const struct side_rings *side)
{
    for (size_t i = side->plan->event_count; i < side->plan->set_count; i++)
        vec_each (ring, &side->plan->sets[i].rings)
            if (ring_backlog(ring))
                return true;
    return false;
}

static void note_loss(struct side_rings *side, const struct ring_set *set)
{
    if (set == side->plan->side_band)
        side->lost_since = MIN(side->lost_since, side->applied_until);
    if (set == side->plan->switches)
        side->accounting->note_loss(side->accounting);
}

static void collect(struct side_rings *side, const struct ring_set *set, struct ring *ring,
                    uint64_t until)
{
    struct record_layout layout = record_layout_of(&set->attr);
    /* A LOST record comes only with the next write, and there may never be one. */
    if (ring_backlog(ring) + LARGEST_RECORD > ring->size)
        note_loss(side, set);

    struct runtime_note none = {0};
    struct runtime_note *note =
        set == side->plan->wait_stacks ? &side->notes[ring - set->rings.items] : &none;
    uint64_t head = ring_head(ring);
    for (const struct perf_event_header *bytes; (bytes = ring_peek(ring, head));
         ring_consume(ring, bytes)) {
        struct record record;
        if ((note != &none && runtime_note_take(note, &layout, bytes)) ||
            record_decode(&layout, bytes, bytes->size, &record) < 0)
            continue;
        if (record.time > until)
            break;
        vec_push(&side->entries,
                 (struct side_entry){record.time, side->bytes.count, set, ring->cpu, *note});
        *note = none;
        vec_reserve(&side->bytes, side->bytes.count + bytes->size);
        memcpy(side->bytes.items + side->bytes.count, bytes, bytes->size);
        side->bytes.count += bytes->size;
    }
}

static int by_time(const void *left, const void *right)
{
    const struct side_entry *a = left, *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->offset, b->offset);
}

static const struct perf_event_header *bytes_of(const struct side_rings *side,
                                                const struct side_entry *entry)
{
    return (const void *)(side->bytes.items + entry->offset);
}

static void decode(const struct side_rings *side, const struct side_entry *entry,
                   struct record *record)
{
    struct record_layout layout = record_layout_of(&entry->set->attr);
    record_decode(&layout, bytes_of(side, entry), bytes_of(side, entry)->size, record);
    record->cpu = (uint32_t)entry->cpu;
}

static bool is_wakers_stack(const struct record *record)
{
    return record->type == PERF_RECORD_SAMPLE && !record->sample.period;
}

/* The waker's stack, where one was taken, is the CPU's record just before. */
static void apply_wakeup(struct side_rings *side, const struct side_entry *entry,
                         const struct record *record)
{
    struct record_layout layout = record_layout_of(&entry->set->attr);
    struct tasks *tasks = tracker_tasks(side->tracker);
    struct wakeup wakeup = {.time = record->time};
    if (!wakeup_decode(&layout, bytes_of(side, entry), &wakeup.note) ||
        !(wakeup.woken = tasks_find_live(tasks, wakeup.note.tid)))
        return;
    struct record stack;
    for (const struct side_entry *before = entry;
         wakeup.note.has_stack && before-- > side->entries.items;) {
        if (before->cpu != entry->cpu)
            continue;
        decode(side, before, &stack);
        if (before->set == side->plan->wait_stacks && is_wakers_stack(&stack) &&
            (wakeup.waker = tasks_find_live(tasks, stack.tid)))
            wakeup.stack = &stack;
        break;
    }
    side->accounting->wake(side->accounting, &wakeup);
}

static void apply(struct side_rings *side, struct side_entry *entry)
{
    struct record record;
    decode(side, entry, &record);
    if (record.type == PERF_RECORD_LOST) {
        note_loss(side, entry->set);
    } else if (entry->set == side->plan->side_band) {
        tracker_apply(side->tracker, &record);
    } else if (entry->set == side->plan->switches && record.type == PERF_RECORD_SAMPLE) {
        apply_wakeup(side, entry, &record);
    } else if (!is_wakers_stack(&record)) {
        const struct thread *thread = tasks_find_live(tracker_tasks(side->tracker), record.tid);
        if (thread)
            side->accounting->apply(side->accounting, thread, &record, &entry->note);
    }
    runtime_note_free(&entry->note);
}

/* The cut at `until`, a time read before any head, matters: a record up to that time was written
 * after all of its causes, so those are in the rings too, on whichever CPU. */
void side_rings_apply(struct side_rings *side, uint64_t until)
{
    for (size_t i = side->plan->event_count; i < side->plan->set_count; i++)
        vec_each (ring, &side->plan->sets[i].rings)
            collect(side, &side->plan->sets[i], ring, until);
    vec_sort(&side->entries, by_time);
    vec_each (entry, &side->entries)
        apply(side, entry);
    side->entries.count = side->bytes.count = 0;
    side->applied_until = MAX(side->applied_until, until);
}

uint64_t side_rings_applied_until(const struct side_rings *side)
{
    return side->applied_until;
}

uint64_t side_rings_lost_since(const struct side_rings *side)
{
    return side->lost_since;
}

void side_rings_clear_loss(struct side_rings *side)
{
    side->lost_since = TIME_NEVER;
}
