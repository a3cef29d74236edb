#include "period.h"

#include <symtop/clock.h>

/* Ten minutes then lie in sixteen hours, so the morning sees the night. */
#define WINDOWS_IN_SIGHT 96

static uint64_t round_up(uint64_t ns)
{
    return (ns + BUCKET_NS - 1) / BUCKET_NS * BUCKET_NS;
}

uint64_t period_round_length(uint64_t ns)
{
    static const unsigned tenths[] = {1,   2,   5,   10,   20,   50,   100,
                                      200, 300, 600, 1200, 3000, 6000, 18000};
    for (size_t i = 0; i < COUNT_OF(tenths); i++)
        if (tenths[i] * (NS_PER_S / 10) >= ns)
            return tenths[i] * (NS_PER_S / 10);
    uint64_t length = 3600 * NS_PER_S;
    while (length < ns && length < UINT64_MAX / 2)
        length *= 2;
    return length;
}

void period_set_span(struct period *period, uint64_t span)
{
    period->span = span > SPAN_ALL - BUCKET_NS ? SPAN_ALL : MAX(round_up(span), BUCKET_NS);
}

void period_advance(struct period *period, uint64_t length, bool complete)
{
    /* The first pictures cannot wait for a bucket to fill. */
    bool eager = complete || length < period->horizon + NS_PER_S / 2;
    uint64_t end = eager ? round_up(length) : length - length % BUCKET_NS;
    period->now = MAX(end, MAX(period->now, BUCKET_NS));
}

struct window period_window(const struct period *period)
{
    uint64_t end = period->frozen ? period->frozen_end : period->now;
    return (struct window){end - MIN(period->span, end - period->horizon), end};
}

struct window period_surroundings(const struct period *period)
{
    struct window window = period_window(period);
    uint64_t whole = period->now - period->horizon;
    if (period->span >= whole / WINDOWS_IN_SIGHT)
        return (struct window){period->horizon, period->now};
    /* It moves in steps, so that the window is seen to move within it. */
    uint64_t length = period->span * WINDOWS_IN_SIGHT, step = period_round_length(length / 8);
    uint64_t end = MAX((window.to + length / 2) / step * step, period->horizon + length);
    end = MIN(end, period->now);
    return (struct window){MAX((end - length) / step * step, period->horizon), end};
}

void period_freeze_at(struct period *period, uint64_t end)
{
    uint64_t earliest = period->horizon + MIN(period->span, NS_PER_S);
    end = MAX(round_up(end), earliest);
    period->frozen = true;
    period->frozen_end = MIN(end, period->now);
}

void period_move(struct period *period, uint64_t step, bool later)
{
    uint64_t end = period_window(period).to;
    if (later && !period->frozen)
        return;
    period_freeze_at(period, later ? end + step : end - MIN(step, end));
}

void period_shrink(struct period *period)
{
    struct window window = period_window(period);
    period->span = BUCKET_NS;
    for (uint64_t next; (next = period_round_length(period->span + 1)) < window.to - window.from &&
                        next > period->span;)
        period->span = next;
}

void period_widen(struct period *period)
{
    if (period->span >= period->now - period->horizon)
        period->span = SPAN_ALL;
    else
        period->span = period_round_length(period->span + 1);
    /* At the start of the history, it can only grow the other way. */
    if (period->frozen && period->frozen_end - period->horizon < period->span)
        period->frozen_end = period->horizon + MIN(period->span, period->now - period->horizon);
}

void period_forget(struct period *period)
{
    period->horizon = period->now;
    period->frozen = period->has_baseline = false;
}
