/* Spreads weights over the TREND_POINTS equal parts of a selection's window. */
#ifndef PROFILE_QUERY_TREND_H
#define PROFILE_QUERY_TREND_H

#include "selection.h"

struct trend_bucket {
    size_t first, end;          /* the parts that it overlaps */
    double rates[TREND_POINTS]; /* what a unit of its weight adds to each, a second */
};

/* One for each bucket of the window, to be freed. */
struct trend_bucket *trend_plan(const struct selection *selection);

static inline void trend_add(double trend[TREND_POINTS], const struct trend_bucket *plan,
                             const struct pick *pick)
{
    const struct trend_bucket *bucket = &plan[pick->bucket];
    for (size_t i = bucket->first; i < bucket->end; i++)
        trend[i] += (double)pick->entry->weight * bucket->rates[i];
}

void trend_round(uint64_t rounded[TREND_POINTS], const double trend[TREND_POINTS]);

#endif
