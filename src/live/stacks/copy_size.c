#include "copy_size.h"

#include <symtop/unwind.h>

#include <stdatomic.h>

/* Larger copies cost every sample more, so a few deep stacks do not call for them. */
#define MANY_CUT_STACKS 8
#define MANY_CUT_PERCENT 2
#define SAMPLES_BEFORE_SHRINKING 1000
#define SMALLEST_COPY 4096
#define COPY_STEP 1024

struct copy_size {
    uint32_t first;
    _Atomic uint32_t shrunk; /* 0 unless it is */
    _Atomic bool may_shrink, may_grow;
    _Atomic uint64_t deepest;
    _Atomic uint64_t samples, full_copies; /* of about the last second */
};

struct copy_size *copy_size_new(const struct plan *plan)
{
    struct copy_size *size = mem_zalloc(1, sizeof *size);
    *size = (struct copy_size){.first = plan_stack_bytes(plan),
                               .may_shrink = plan->may_copy_less,
                               .may_grow = plan->may_copy_more};
    return size;
}

void copy_size_free(struct copy_size *size)
{
    free(size);
}

static bool cuts_many(const struct copy_size *size)
{
    uint64_t full = size->full_copies;
    return size->may_grow && full >= MANY_CUT_STACKS &&
           100 * full >= MANY_CUT_PERCENT * size->samples;
}

static bool is_too_small(const struct copy_size *size)
{
    uint32_t shrunk = size->shrunk;
    return shrunk && size->deepest >= shrunk;
}

static bool has_seen_enough(const struct copy_size *size)
{
    return size->may_shrink && size->samples >= SAMPLES_BEFORE_SHRINKING;
}

bool copy_size_observe(struct copy_size *size, const struct batch *batch, uint64_t deepest)
{
    uint64_t full = 0, known = size->deepest;
    while (deepest > known && !atomic_compare_exchange_weak(&size->deepest, &known, deepest))
        continue;
    vec_each (sample, &batch->samples)
        full += sample->cut == CUT_COPY_FULL;
    size->samples += batch->samples.count;
    if (full)
        size->full_copies += full;
    return (full && cuts_many(size)) || is_too_small(size) || has_seen_enough(size);
}

uint32_t copy_size_shrunk(const struct copy_size *size)
{
    return is_too_small(size) ? 0 : size->shrunk;
}

void copy_size_tick(struct copy_size *size)
{
    size->samples = size->samples / 2;
    size->full_copies = size->full_copies / 2;
}

uint32_t copy_size_take_fitting(struct copy_size *size)
{
    if (is_too_small(size)) {
        size->shrunk = 0;
        size->full_copies = 0;
        return size->first;
    }
    if (!has_seen_enough(size))
        return 0;
    size->may_shrink = false;
    uint64_t fitting = MAX((size->deepest * 5 / 4 / COPY_STEP + 1) * COPY_STEP, SMALLEST_COPY);
    size->shrunk = fitting <= size->first / 2 ? (uint32_t)fitting : 0;
    return size->shrunk;
}

bool copy_size_take_growth(struct copy_size *size)
{
    bool grows = cuts_many(size);
    if (grows)
        size->may_grow = size->may_shrink = false;
    return grows;
}
