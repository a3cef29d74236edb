#include <symtop/query.h>

uint64_t amount_count(struct amount amount, const struct event_info *event)
{
    if (!event->wall || !event->period)
        return amount.samples;
    return amount.weight / event->period +
           (amount.weight % event->period > (event->period - 1) / 2);
}

double amount_periods(struct amount amount, struct amount whole, const struct event_info *event)
{
    if (event->wall && event->period)
        return (double)amount.weight / (double)event->period;
    return amount_percent(amount, whole) / 100 * (double)whole.samples;
}

double totals_cpu_percent(const struct totals *totals, struct amount amount)
{
    if (totals->cpu_ns_per_weight <= 0)
        return -1;
    double busy_ns = (double)amount.weight * totals->cpu_ns_per_weight;
    return totals->sampled_ns ? 100 * busy_ns / (double)totals->sampled_ns : 0;
}

double amount_percent(struct amount part, struct amount whole)
{
    if (whole.weight)
        return 100.0 * (double)part.weight / (double)whole.weight;
    return whole.samples ? 100.0 * (double)part.samples / (double)whole.samples : 0;
}
