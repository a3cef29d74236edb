/* Keeps the history small. With age, buckets widen and dead threads merge. At the memory bound both
 * happen sooner, and the rarest stacks are evicted. No count is ever dropped. */
#ifndef PROFILE_HISTORY_COMPACTION_H
#define PROFILE_HISTORY_COMPACTION_H

#include "history.h"

/* Does what is quick. Returns whether compact_fully() is due. */
bool compact_quickly(struct history *history);
void compact_fully(struct history *history);

#endif
