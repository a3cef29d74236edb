/* Finds the steps of an outline that lie below another of the same label. Zeroed, it is ready, and
 * it serves any number of outlines for as long as their selection lasts. */
#ifndef PROFILE_RECURSION_H
#define PROFILE_RECURSION_H

#include "outline.h"

struct subtree {
    uint32_t step, label, end;
};

struct recursion {
    VEC(uint32_t) places;
    VEC(struct subtree) subtrees;
    VEC(bool) recurs;
    /* By label, where its subtrees so far end. Places count on from outline to outline. */
    VEC(uint64_t) covered;
    uint64_t first_place;
};

/* By step, and valid until the next call. */
const bool *recursion_find(struct recursion *recursion, const struct outline *outline);

#endif
