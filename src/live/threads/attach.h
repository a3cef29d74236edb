/* Brings the thread map in line with procfs. The caller holds the map's lock for writing.
 *
 * A running target changes while it is being attached. The side band is therefore live before
 * procfs is read, and passes over procfs repeat until one finds nothing that the side band had not
 * told. A thread that is covered twice as a result is counted once by the readers.
 *
 * After eight passes the run begins regardless, and the passes go on beside it. After a loss on the
 * side band, threads and mappings are read from procfs again. */
#ifndef LIVE_THREADS_ATTACH_H
#define LIVE_THREADS_ATTACH_H

#include "side_rings.h"

struct attach;

struct attach *attach_new(struct engine *engine, const struct target *target,
                          const struct plan *plan, struct tracker *tracker,
                          struct side_rings *side);
void attach_free(struct attach *attach);

int attach_target(struct attach *attach, struct error *error);
/* Takes in the listed processes, as far as they are new. */
void attach_more(struct attach *attach, const struct process_list *found);
/* After a loss on the side band, reads threads and mappings again. */
void attach_repair_if_due(struct attach *attach);

/* The number of the target's live processes that cannot be sampled. */
size_t attach_count_refused(struct attach *attach);

#endif
