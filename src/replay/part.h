/* One recording among a replay's inputs, and its place in the history. A file that several were
 * concatenated into has a part for each. */
#ifndef REPLAY_PART_H
#define REPLAY_PART_H

#include <symtop/run.h>
#include <symtop/vec.h>
#include <symtop/when.h>

#define EVENT_LEFT_OUT MAX_EVENTS

struct part_pause {
    uint64_t time;
    size_t event; /* or ALL_EVENTS */
    bool paused;
};

struct part {
    size_t input;
    bool is_baseline;
    struct time_span span; /* on its own clock, as are the pauses and `kept` */
    uint64_t realtime_offset;
    uint64_t run; /* a hash of its host and target */
    struct event_info events[MAX_EVENTS];
    size_t event_count;
    unsigned sampled_events; /* a bit for each */
    VEC(struct part_pause) pauses;

    struct time_span kept;  /* samples outside it are left out */
    uint64_t anchor, place; /* one instant, on its own clock and on the history's */
    uint8_t shown_as[MAX_EVENTS];
    double weight_factor; /* of folded stacks, whose unit may not be that of the shown event */
};

struct part_list {
    struct part *items;
    size_t count, capacity;
};

/* On the history's clock. The cap keeps a sum of times from overflowing. */
static inline uint64_t part_time(const struct part *part, uint64_t time)
{
    if (time >= part->anchor)
        return part->place + MIN(time - part->anchor, UINT64_MAX / 8);
    return part->place - MIN(part->anchor - time, part->place);
}

static inline bool part_keeps(const struct part *part, uint64_t time)
{
    return time >= part->kept.from && time < part->kept.to;
}

static inline bool part_is_kept(const struct part *part)
{
    return part->kept.from < part->kept.to;
}

#endif
