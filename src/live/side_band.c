#include "live_internal.h"
#include "wall.h"

#include <limits.h>
#include <string.h>

/* The largest side-band record is an MMAP2 with a long path. */
#define LARGEST_RECORD (PATH_MAX + 256)

bool side_band_has_records(const struct live *live)
{
    for (size_t i = live->plan.event_count; i < live->plan.lane_count; i++)
        vec_each (ring, &live->plan.lanes[i].rings)
            if (ring_backlog(ring))
                return true;
    return false;
}

static void note_loss(struct live *live, const struct lane *lane)
{
    if (lane == live->plan.side_band)
        live->side_band.damaged_since =
            MIN(live->side_band.damaged_since, live->side_band.applied_until);
    if (lane == live->plan.switches)
        wall_note_loss(live->wall);
}

static void collect(struct live *live, const struct lane *lane, struct ring *ring, uint64_t until)
{
    struct side_band *side = &live->side_band;
    struct record_layout layout = record_layout_of(&lane->attr);
    /* A LOST record comes only with the next write, and there may never be one. */
    if (ring_backlog(ring) + LARGEST_RECORD > ring->size)
        note_loss(live, lane);

    uint64_t head = ring_head(ring);
    for (const struct perf_event_header *bytes; (bytes = ring_peek(ring, head));
         ring_consume(ring, bytes)) {
        struct record record;
        if (record_decode(&layout, bytes, bytes->size, &record) < 0)
            continue;
        if (record.time > until)
            break;
        vec_push(&side->entries,
                 (struct side_entry){record.time, side->bytes.count, lane, ring->cpu});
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

/* A login's first process descends from no process of the user, but it execs. */
static void adopt_users_exec(struct live *live, const struct record *record)
{
    struct task_status status;
    if (live->target.kind == TARGET_USER && live->target.follows_children &&
        record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC) &&
        !tasks_find(live->tasks, record->pid, record->time) &&
        procfs_user(record->pid) == live->target.user &&
        procfs_status(record->pid, record->pid, &status))
        follow_found_thread(live, record->pid, record->pid, &status, false, record->time);
}

static void apply(struct live *live, const struct side_entry *entry)
{
    const struct perf_event_header *bytes =
        (const void *)(live->side_band.bytes.items + entry->offset);
    struct record_layout layout = record_layout_of(&entry->lane->attr);
    struct record record;
    record_decode(&layout, bytes, bytes->size, &record);
    record.cpu = (uint32_t)entry->cpu;
    if (record.type == PERF_RECORD_LOST) {
        note_loss(live, entry->lane);
    } else if (entry->lane == live->plan.side_band) {
        /* Tasks outside our pid namespace all have id 0. */
        if (record.tid <= 0)
            return;
        adopt_users_exec(live, &record);
        tasks_apply(live->tasks, &record);
    } else {
        wall_apply(live->wall, &record);
    }
}

/* The cut at `until`, a time read before any head, matters: a record up to that time was written
 * after all of its causes, so those are in the rings too, on whichever CPU. */
void side_band_apply(struct live *live, uint64_t until)
{
    struct side_band *side = &live->side_band;
    for (size_t i = live->plan.event_count; i < live->plan.lane_count; i++)
        vec_each (ring, &live->plan.lanes[i].rings)
            collect(live, &live->plan.lanes[i], ring, until);
    vec_sort(&side->entries, by_time);
    vec_each (entry, &side->entries)
        apply(live, entry);
    side->entries.count = side->bytes.count = 0;
    side->applied_until = MAX(side->applied_until, until);
}

void side_band_release(struct side_band *side_band)
{
    vec_free(&side_band->bytes);
    vec_free(&side_band->entries);
}
