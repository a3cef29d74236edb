/* Whether a word is a return address, judged by the instruction before it. `cache` starts empty. */
#ifndef UNWIND_CALL_SITES_H
#define UNWIND_CALL_SITES_H

#include "step.h"

enum call_kind {
    CALL_NONE = 1,
    CALL_UNREADABLE, /* in generated code, or in a file that is gone */
    CALL_INDIRECT,   /* or through the PLT */
    /* The rest have a target. */
    CALL_TO_DESCRIBED,
    CALL_TO_FRAMED,
    CALL_TO_FRAMELESS,
};

struct call_site {
    enum call_kind kind;
    struct frame target;
};

struct call_site call_site_at(const struct stack_walk *walk, uint64_t address, struct map *cache);

static inline bool call_is_direct(struct call_site call)
{
    return call.kind > CALL_INDIRECT;
}

/* A cache of verdicts by 64-bit keys starts again when it is full. */
void verdict_put(struct map *cache, uint64_t key, uint64_t verdict);

#endif
