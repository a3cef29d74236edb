/* How a row has changed against the baseline, and how much of that may be the noise of sampling.
 *
 * Each side's count has a score interval, binomial for a share and Poisson for time, and the two
 * are combined by Newcombe's method. The 5% chance of error is divided among the rows in proportion
 * to their shares, so all the intervals of a table hold together, however many rows it has. */
#ifndef SYMTOP_COMPARISON_H
#define SYMTOP_COMPARISON_H

#include <symtop/query.h>

#define CONFIDENCE_PERCENT 95
#define NO_LIMIT (-1.0)
#define TOO_FEW_SAMPLES                                                                            \
    "too few samples to decide: each side needs about %" PRIu64 "; record for longer, or raise -F"

struct compared_side {
    double samples, weight;
    double time; /* that the weight stands for */
};

struct comparison {
    enum compare_by by;
    struct compared_side before, after;
};

/* In percent of the baseline's total. */
struct change {
    double points, low, high;
};

/* Of what the zooms leave or, with `of_all`, of everything. */
struct comparison comparison_of(const struct totals *totals, const struct event_info *event,
                                enum compare_by by, bool of_all);
struct change comparison_change(const struct comparison *comparison, uint64_t weight_before,
                                uint64_t weight_after);

static inline bool change_is_significant(struct change change)
{
    return change.low > 0 || change.high < 0;
}

/* What a table with a baseline says as a whole. */
struct verdict {
    size_t grown;            /* rows whose self grew by more than the limit, beyond the noise */
    uint64_t needed_samples; /* on each side, where there are too few to decide; else 0 */
};

/* Whether the row is one of those that `grown` counts. */
bool comparison_exceeds(const struct comparison *comparison, const struct row *row, double limit);
/* A negative limit stands for none: the question is then whether anything changed. */
struct verdict comparison_judge(const struct comparison *comparison, const struct table *table,
                                double limit);

/* Puts the rows in order: those that grew, those that shrank, those that changed only in their
 * total, and the rest. Returns the number of the first three kinds. */
size_t comparison_sort(const struct comparison *comparison, struct table *table);

#endif
