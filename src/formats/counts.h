/* Samples as the exports count them. */
#ifndef FORMATS_COUNTS_H
#define FORMATS_COUNTS_H

#include <symtop/formats.h>

/* One line on what the samples are and what they lack, to be freed. Untrusted. */
char *counts_describe(const struct report *report, const struct totals *totals);

/* Turns the weights of a series of stacks into whole numbers of mean periods, which have the shares
 * of the weights. What rounding takes from one stack goes to those that follow, so that many light
 * ones do not add up to nothing. */
struct count_series {
    const struct event_info *event;
    struct amount whole; /* the sum of the series, which sets the mean period */
    struct amount sum;
    uint64_t counted;
};

uint64_t counts_next(struct count_series *series, struct amount next);

#endif
