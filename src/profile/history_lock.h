/* The profile's lock, which queries and compaction hold for long. Whoever brings samples only tries
 * it, and otherwise leaves them in the inbox for the next holder. */
#ifndef PROFILE_HISTORY_LOCK_H
#define PROFILE_HISTORY_LOCK_H

#include "history/history.h"

/* Also brings the history up to date. */
struct history *profile_lock(struct profile *profile);
void profile_unlock(struct profile *profile);
/* NULL without one. */
const struct profile_pager *profile_pager(const struct profile *profile);

#endif
