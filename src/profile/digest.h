/* Keys under which answers are kept from one query to the next.  A digest
 * is never 0. */
#ifndef PROFILE_DIGEST_H
#define PROFILE_DIGEST_H

#include "naming.h"

/* Of all that decides which functions a location shows. */
uint64_t digest_frames(const struct query *query, const struct naming *naming);
/* Of all that decides whether a stack meets one zoom or, for NULL, the filter. */
uint64_t digest_condition(const struct query *query, const struct naming *naming,
                          const struct zoom *zoom);
/* Of all that decides whether a sample is shown, but for its time. */
uint64_t digest_selection(const struct query *query, const struct naming *naming);

#endif
