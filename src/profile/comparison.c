#include <symtop/comparison.h>

#include <math.h>

/* Without a limit, a change this large is worth deciding. */
#define USUAL_RESOLUTION 1.0
/* An interval that reaches this far decides nothing, even where no change was seen. */
#define USELESS_POINTS 5.0

static struct compared_side side_of(struct amount whole, double cpu_ns_per_weight,
                                    const struct event_info *event)
{
    return (struct compared_side){(double)amount_count(whole, event), (double)whole.weight,
                                  (double)whole.weight * MAX(cpu_ns_per_weight, 1)};
}

struct comparison comparison_of(const struct totals *totals, const struct event_info *event,
                                enum compare_by by, bool of_all)
{
    return (struct comparison){
        by,
        side_of(of_all ? totals->baseline_all : totals->baseline_zoomed,
                totals->baseline_cpu_ns_per_weight, event),
        side_of(of_all ? totals->all : totals->zoomed, totals->cpu_ns_per_weight, event)};
}

/* The z that a normal variable passes with this chance: Abramowitz and Stegun, 26.2.23. */
static double normal_quantile(double tail)
{
    double t = sqrt(-2 * log(tail));
    return t - (2.515517 + t * (0.802853 + t * 0.010328)) /
                   (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
}

/* A share, and how far its interval reaches down and up. */
struct estimate {
    double value, below, above;
};

static struct estimate estimate_share(double share, double samples, double z)
{
    if (samples < 1)
        return (struct estimate){share, share, 1 - share};
    double k = z * z / samples, middle = (share + k / 2) / (1 + k);
    double half = sqrt(k * share * (1 - share) + k * k / 4) / (1 + k);
    return (struct estimate){share, share - middle + half, middle + half - share};
}

static struct estimate estimate_time(double share, double samples, double z, double scale)
{
    double k = z * z / MAX(samples, 1), half = sqrt(k * share + k * k / 4);
    return (struct estimate){scale * share, scale * (half - k / 2), scale * (half + k / 2)};
}

struct change comparison_change(const struct comparison *comparison, uint64_t weight_before,
                                uint64_t weight_after)
{
    struct compared_side before = comparison->before, after = comparison->after;
    double was = MIN((double)weight_before / MAX(before.weight, 1), 1);
    double is = MIN((double)weight_after / MAX(after.weight, 1), 1);
    double pooled =
        MAX(was * before.samples + is * after.samples, 1) / MAX(before.samples + after.samples, 1);
    double z = normal_quantile((100 - CONFIDENCE_PERCENT) / 200.0 * pooled);
    struct estimate from = estimate_share(was, before.samples, z);
    struct estimate to = estimate_share(is, after.samples, z);
    if (comparison->by == COMPARE_BY_TIME) {
        from = estimate_time(was, before.samples, z, 1);
        to = estimate_time(is, after.samples, z, after.time / MAX(before.time, 1));
    }
    double change = to.value - from.value;
    return (struct change){100 * change, 100 * (change - hypot(to.below, from.above)),
                           100 * (change + hypot(to.above, from.below))};
}

static struct change self_change(const struct comparison *comparison, const struct row *row)
{
    return comparison_change(comparison, row->baseline_self.weight, row->self.weight);
}

bool comparison_exceeds(const struct comparison *comparison, const struct row *row, double limit)
{
    return limit >= 0 && self_change(comparison, row).low > limit;
}

/* How many times as many samples would settle the row; 0 where it is settled. */
static double shortfall(struct change change, double limit)
{
    double seen = limit < 0 ? fabs(change.points) : change.points - limit;
    double half = (change.high - change.low) / 2, resolution = MAX(limit, USUAL_RESOLUTION);
    bool is_open = limit < 0 ? !change_is_significant(change) : change.high > limit;
    bool is_suggestive = limit < 0 ? seen >= resolution : seen > 0;
    if (!is_open || !(is_suggestive || half > MAX(resolution, USELESS_POINTS)))
        return 0;
    /* An interval narrows with the root of the samples. */
    return MAX(pow(half / MAX(seen, resolution), 2), 2);
}

static uint64_t round_up_to_two_digits(double count)
{
    double unit = pow(10, MAX(floor(log10(count)) - 1, 0));
    return (uint64_t)MIN(ceil(count / unit) * unit, 1e18);
}

struct verdict comparison_judge(const struct comparison *comparison, const struct table *table,
                                double limit)
{
    struct verdict verdict = {0};
    bool is_decided = false;
    double factor = 0;
    vec_each (row, &table->rows) {
        if (!row->self.weight && !row->baseline_self.weight)
            continue;
        struct change change = self_change(comparison, row);
        verdict.grown += comparison_exceeds(comparison, row, limit);
        is_decided |= limit < 0 ? change_is_significant(change) : verdict.grown > 0;
        factor = MAX(factor, shortfall(change, limit));
    }
    double before = MAX(comparison->before.samples, 1), after = MAX(comparison->after.samples, 1);
    if (!is_decided && factor > 0)
        verdict.needed_samples = round_up_to_two_digits(factor * 2 / (1 / before + 1 / after));
    return verdict;
}

enum row_rank {
    RANK_GREW,
    RANK_SHRANK,
    RANK_TOTAL_CHANGED,
    RANK_UNCHANGED
};

struct ranked_row {
    enum row_rank rank;
    double size;
    size_t place;
    struct row row;
};

static int compare_ranked_rows(const void *left, const void *right)
{
    const struct ranked_row *a = left, *b = right;
    int order = a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(b->size, a->size);
    return order ? order : ORDER(a->place, b->place);
}

size_t comparison_sort(const struct comparison *comparison, struct table *table)
{
    VEC(struct ranked_row) ranked = {0};
    size_t changed = 0;
    vec_each (row, &table->rows) {
        struct change self = self_change(comparison, row);
        struct change total =
            comparison_change(comparison, row->baseline_total.weight, row->total.weight);
        enum row_rank rank = self.low > 0                   ? RANK_GREW
                             : self.high < 0                ? RANK_SHRANK
                             : change_is_significant(total) ? RANK_TOTAL_CHANGED
                                                            : RANK_UNCHANGED;
        double size = fabs(rank == RANK_TOTAL_CHANGED ? total.points : self.points);
        size_t place = ranked.count;
        vec_push(&ranked, (struct ranked_row){rank, size, place, *row});
        changed += rank != RANK_UNCHANGED;
    }
    vec_sort(&ranked, compare_ranked_rows);
    for (size_t i = 0; i < ranked.count; i++)
        table->rows.items[i] = ranked.items[i].row;
    vec_free(&ranked);
    return changed;
}
