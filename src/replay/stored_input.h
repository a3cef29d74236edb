/* The daemon's store as an input. */
#ifndef REPLAY_STORED_INPUT_H
#define REPLAY_STORED_INPUT_H

#include <symtop/store_reader.h>

/* The whole buckets that a slice names. Fails, and says what the store covers, where there are
 * none. */
int stored_span(const struct store_reader *reader, const struct slice *slice,
                struct time_span *span, struct error *error);

#endif
