/* Merges every ring that holds no event's samples in time order, and applies the records. The
 * caller holds the thread map's lock, for writing to apply.
 *
 * Only records up to a given time are applied, so that an EXIT cannot overtake its FORK on another
 * CPU. The side band is thus ahead of the samples, which is why threads, names and mappings keep
 * the times between which they held. */
#ifndef LIVE_THREADS_SIDE_RINGS_H
#define LIVE_THREADS_SIDE_RINGS_H

#include "tracker.h"

struct side_rings;

struct side_rings *side_rings_new(const struct plan *plan, struct tracker *tracker,
                                  struct accounting *accounting);
void side_rings_free(struct side_rings *side);

bool side_rings_has_records(const struct side_rings *side);
void side_rings_apply(struct side_rings *side, uint64_t until);
uint64_t side_rings_applied_until(const struct side_rings *side);

/* The time from which records of threads and mappings were lost, or TIME_NEVER. */
uint64_t side_rings_lost_since(const struct side_rings *side);
void side_rings_clear_loss(struct side_rings *side);

#endif
