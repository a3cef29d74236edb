#include "spikes.h"

#include <symtop/clock.h>
#include <symtop/store.h>

#include <math.h>

#define MAX_COLUMNS 65536
#define LEAST_COLUMN_NS (500 * NS_PER_MS)
/* A spike stands out from the usual spread, and reaches this part of the way to the highest peak.
 */
#define DEVIATIONS 5
#define PART_OF_PEAK 0.25
#define LEAST_GROWTH 1.25

struct rates {
    uint64_t from, column_ns;
    size_t count;
    double *values; /* negative where nothing was sampled */
};

static struct rates read_rates(const struct ui *ui)
{
    uint64_t length = ui->period.now - ui->period.horizon;
    uint64_t least = ui->facts.is_paged ? STORE_BUCKET_NS : LEAST_COLUMN_NS;
    struct rates rates = {ui->period.horizon,
                          .column_ns = period_round_length(MAX(length / MAX_COLUMNS, least))};
    rates.count = (length + rates.column_ns - 1) / rates.column_ns;
    rates.values = mem_zalloc(rates.count, sizeof *rates.values);
    struct timeline_column *columns = mem_zalloc(rates.count, sizeof *columns);
    struct query query = ui_query(ui);
    query_timeline(ui->profile, &query, rates.from, rates.column_ns, columns, rates.count);
    for (size_t i = 0; i < rates.count; i++)
        rates.values[i] = 4 * columns[i].sampled_ns < rates.column_ns
                              ? -1
                              : (double)columns[i].shown.weight / (double)columns[i].sampled_ns;
    free(columns);
    return rates;
}

static int compare_rates(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

static double find_threshold(const struct rates *rates)
{
    VEC(double) sorted = {0};
    for (size_t i = 0; i < rates->count; i++)
        if (rates->values[i] >= 0)
            vec_push(&sorted, rates->values[i]);
    if (!sorted.count)
        return INFINITY;
    vec_sort(&sorted, compare_rates);
    /* Below the median, so that a short history may be mostly spike. */
    double usual = sorted.items[sorted.count / 3], peak = sorted.items[sorted.count - 1];
    double deviation = usual - sorted.items[sorted.count / 8];
    vec_free(&sorted);
    return MAX(usual + MAX(DEVIATIONS * deviation, PART_OF_PEAK * (peak - usual)),
               LEAST_GROWTH * usual);
}

/* The first that begins after `middle` or, going back, the last that ends before it. */
static struct window find_spike(const struct rates *rates, uint64_t middle, bool goes_back)
{
    double threshold = find_threshold(rates);
    struct window found = {0};
    for (size_t first = 0, end; first < rates->count; first = end + 1) {
        for (end = first; end < rates->count && rates->values[end] > threshold;)
            end++;
        struct window spike = {rates->from + first * rates->column_ns,
                               rates->from + end * rates->column_ns};
        if (end > first && goes_back && spike.to <= middle)
            found = spike;
        else if (end > first && !goes_back && spike.from > middle)
            return spike;
    }
    return found;
}

void command_spike(struct ui *ui, enum action action)
{
    struct period *period = &ui->period;
    struct window window = period_window(period);
    /* From the present, both keys lead to the latest. */
    bool goes_back = action == ACTION_PREVIOUS_SPIKE || !period->frozen;
    struct rates rates = read_rates(ui);
    struct window spike =
        find_spike(&rates, period->frozen ? (window.from + window.to) / 2 : UINT64_MAX, goes_back);
    free(rates.values);
    if (!spike.to && !period->frozen) {
        ui_say(ui, "Nothing stands out from the usual load.");
    } else if (!spike.to) {
        ui_say(ui, "There is no %s spike; %s goes the other way.", goes_back ? "earlier" : "later",
               ui_key(ui, goes_back ? ACTION_NEXT_SPIKE : ACTION_PREVIOUS_SPIKE).text);
    } else {
        period_set_span(period, MIN(spike.to, period->now) - spike.from);
        period_freeze_at(period, spike.to);
        ui_query_changed(ui);
    }
}
