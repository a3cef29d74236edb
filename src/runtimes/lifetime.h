/* A VM frees code and classes, and reuses their memory, with no record of it. What was read both
 * before and after a sample was there during it. What was first read after it is trusted too,
 * unless the VM has just been seen to reuse memory that quickly. */
#ifndef RUNTIMES_LIFETIME_H
#define RUNTIMES_LIFETIME_H

#include "stack_runtime.h"

#include <symtop/clock.h>

#define QUICK_REUSE_NS (250 * NS_PER_MS)
#define WARY_FOR_NS (2 * NS_PER_S)

struct lifetime {
    uint64_t first_read, last_read;
};

/* Call it when something else is found in its place. `*wary_until` starts as 0. */
static inline void lifetime_end(struct lifetime lifetime, const struct stack_step *step,
                                uint64_t *wary_until)
{
    if (step->time < lifetime.last_read + QUICK_REUSE_NS)
        *wary_until = step->read_at + WARY_FOR_NS;
}

static inline bool lifetime_covers(struct lifetime lifetime, const struct stack_step *step,
                                   uint64_t wary_until)
{
    return lifetime.first_read <= step->time || step->time >= wary_until;
}

/* For what can no longer be read, as after an exit: whether it is taken to have lasted until the
 * sample. In a VM that reuses memory quickly, only what was long there is. */
static inline bool lifetime_reaches(struct lifetime lifetime, const struct stack_step *step,
                                    uint64_t wary_until)
{
    return step->time >= wary_until ||
           lifetime.last_read - lifetime.first_read > 2 * QUICK_REUSE_NS;
}

#endif
