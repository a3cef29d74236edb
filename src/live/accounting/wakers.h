/* Joins a wait's stack and its waker's into one sample of WAKEUP_EVENT.
 *
 * It is one stack, the waker's below the waiter's, and so ages and is evicted like any other. */
#ifndef LIVE_ACCOUNTING_WAKERS_H
#define LIVE_ACCOUNTING_WAKERS_H

#include "wakeup.h"

#include <symtop/runtimes.h>

struct wakers;

struct wakers *wakers_new(struct object_store *store, struct runtimes *runtimes,
                          struct unwinder *unwinder, bool leaf_only);
void wakers_free(struct wakers *wakers);

/* Does nothing unless the waker was sampled. The sample may come only with a later collection. */
void wakers_add(struct wakers *wakers, const struct wakeup *wakeup, struct batch_sample wait,
                struct unwound_stack waiting, struct batch *credits);
/* Adds those whose script frames have come, or with `all` every one. */
void wakers_collect(struct wakers *wakers, bool all, struct batch *credits);

#endif
