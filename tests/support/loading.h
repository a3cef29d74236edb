/* Recordings from memory, loaded as `symtop report` would. */
#ifndef TESTS_LOADING_H
#define TESTS_LOADING_H

#include <symtop/replay.h>

/* Returns the engine once all has loaded, for replay_free(); or NULL and the error. */
struct engine *load_bytes(const void *bytes, size_t size, struct error *error);

/* Of the first event, over the whole recording. */
struct totals loaded_totals(struct engine *engine);

#endif
