/* Gives up the rarest stacks, old ones sooner. Their samples stay, under [evicted]. Nodes and
 * locations get new ids, so nothing derived from them may be kept. Each returns whether it changed
 * any stack. */
#ifndef PROFILE_HISTORY_EVICTION_H
#define PROFILE_HISTORY_EVICTION_H

#include "history.h"

/* Of half the stacks, keeps only the innermost frames, which decide whose self a sample is. Does
 * nothing where the stacks are mostly that short already. */
bool evict_callers(struct history *history);
/* Of half the stacks, takes the next thing: the callers, all but the leaf, or the leaf. */
bool evict_leaves(struct history *history);
/* Drops only the nodes that no sample needs. */
void evict_unsampled(struct history *history);
/* Keeps every stack and name, but not which deleted program or dead process a name was in. */
void merge_departed_objects(struct history *history);

#endif
