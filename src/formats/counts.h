/* Samples as the exports count and describe them. */
#ifndef FORMATS_COUNTS_H
#define FORMATS_COUNTS_H

#include <symtop/formats.h>

/* Of the run that a window lies in. Untrusted. */
struct sample_source {
    const char *target, *host, *command;
    uint64_t started_at; /* the window's time of day, or 0 */
};

struct sample_source source_of(const struct report *report, struct window window);
/* One line with the time, host and command, to be freed; "" where none is known. Untrusted. */
char *source_describe(const struct report *report, struct window window);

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
