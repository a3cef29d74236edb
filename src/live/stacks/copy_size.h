/* Decides how much stack the kernel copies with each sample, as the stacks turn out.
 *
 * The kernel reserves the whole copy in the ring, however shallow the stack, so at a high rate its
 * size sets how often a reader wakes. There it shrinks once to what the stacks need, and the first
 * that needs more brings it back for good. It grows where many stacks are cut. */
#ifndef LIVE_STACKS_COPY_SIZE_H
#define LIVE_STACKS_COPY_SIZE_H

#include "../plan.h"

#include <symtop/batch.h>

struct copy_size;

struct copy_size *copy_size_new(const struct plan *plan);
void copy_size_free(struct copy_size *size);

/* From any reader. `deepest` is the most bytes that one of its stacks has needed. Returns
 * whether a change of size may be due. */
bool copy_size_observe(struct copy_size *size, const struct batch *batch, uint64_t deepest);
/* The size while it is shrunk and suffices, or 0. */
uint32_t copy_size_shrunk(const struct copy_size *size);

/* The rest is for one thread. This is called about once a second. */
void copy_size_tick(struct copy_size *size);
/* A size to go to that needs no notice, or 0. Each is given once. */
uint32_t copy_size_take_fitting(struct copy_size *size);
/* True once, when so many stacks have been cut that larger copies are worth their cost. */
bool copy_size_take_growth(struct copy_size *size);

#endif
