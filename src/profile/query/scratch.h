/* Working memory that lasts until the query ends. Blocks are kept for the next few queries, because
 * faulting fresh pages in would take a large query longer than its work. Zeroed, it is empty. */
#ifndef PROFILE_QUERY_SCRATCH_H
#define PROFILE_QUERY_SCRATCH_H

#include <symtop/vec.h>

struct scratch_block {
    void *bytes;
    size_t size;
    unsigned idle; /* the queries that have not used it; 0 while one does */
};

struct scratch {
    VEC(struct scratch_block) blocks;
};

void *scratch_take(struct scratch *scratch, size_t count, size_t size)
    __attribute__((returns_nonnull));
void *scratch_zeroed(struct scratch *scratch, size_t count, size_t size)
    __attribute__((returns_nonnull));
/* Ends the query's use of every block, and keeps at most `max_bytes`. */
void scratch_release(struct scratch *scratch, size_t max_bytes);

void *scratch_grow(struct scratch *scratch, void *items, size_t *capacity, size_t wanted,
                   size_t item_size) __attribute__((returns_nonnull));

/* vec_reserve() for a VEC that lives here, and so is never freed or grown in another way. */
#define scratch_reserve(scratch, vec, wanted)                                                      \
    ((vec)->items && (wanted) <= (vec)->capacity                                                   \
         ? (vec)->items                                                                            \
         : ((vec)->items = scratch_grow(scratch, (vec)->items, &(vec)->capacity, wanted,           \
                                        sizeof *(vec)->items)))

#endif
