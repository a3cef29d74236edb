/* Lays the parts of a replay out on the history's time.
 *
 * Parts lie at their time of day, and those without one follow, end to end. In a comparison the
 * baseline comes first, and the other side after a gap. Time that no part covers is a pause. */
#ifndef REPLAY_TIME_AXIS_H
#define REPLAY_TIME_AXIS_H

#include "part.h"

#include <symtop/profile.h>

struct axis_side {
    struct time_span span; /* on the history's clock */
    uint64_t realtime_offset, skipped_ns;
    size_t untimed;    /* parts that have times, but no time of day */
    bool has_overlaps; /* between parts of one target */
};

struct time_axis {
    uint64_t origin;
    struct axis_side before, after;
};

/* `baseline` is NULL unless it is a comparison. Fails where a slice holds nothing. */
int time_axis_arrange(struct time_axis *axis, struct part_list *parts, const struct slice *baseline,
                      const struct slice *slice, struct error *error);
/* For a part that no survey has found. It goes after `end`, which is 0 for the first. */
void time_axis_append(struct time_axis *axis, struct part *part, uint64_t end);

/* Tells the profile when each event was not sampled. The parts must know their shown events. */
void time_axis_set_pauses(const struct time_axis *axis, const struct part_list *parts,
                          struct profile *profile);

#endif
