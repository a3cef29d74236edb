/* Keys under which answers are kept from one query to the next. A key is never 0. */
#ifndef PROFILE_QUERY_CACHE_KEY_H
#define PROFILE_QUERY_CACHE_KEY_H

#include "../history/symbolizer.h"

/* Of all that decides which functions a location shows. */
uint64_t cache_key_frames(const struct query *query, const struct symbolizer *symbolizer);
/* Of all that decides whether a stack meets one zoom or, for NULL, the filter. */
uint64_t cache_key_condition(const struct query *query, const struct symbolizer *symbolizer,
                             const struct zoom *zoom);
/* Of all that decides whether a sample is shown, but for its time. */
uint64_t cache_key_selection(const struct query *query, const struct symbolizer *symbolizer);

#endif
