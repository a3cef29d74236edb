/* An outline of functions that is kept from query to query. One key on the screen asks several
 * questions of nearly the same stacks, so the outline is extended by the few that are new, and made
 * afresh only when much has changed. It may therefore have steps that no pick reaches. */
#ifndef PROFILE_KEPT_OUTLINE_H
#define PROFILE_KEPT_OUTLINE_H

#include "outline.h"

struct kept_outline {
    uint64_t digest; /* 0 when there is none */
    VEC(struct step) steps;
    VEC(bool) recurs;
    VEC(uint64_t) held;              /* a bit for each trie node whose note is its innermost step */
    size_t made_steps, made_tallies; /* its size, and its window's, when it was made */
};

/* Like outline_build() for all the selection's picks, without a labeller. Returns, by step, whether
 * it lies below another of its function. */
const bool *kept_outline_use(struct outline *outline);
void kept_outline_clear(struct kept_outline *kept);

#endif
