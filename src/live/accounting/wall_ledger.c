#include "wall_ledger.h"

#include <symtop/resolve.h>

#include <symtop/clock.h>
#include <symtop/profile.h>

/* How long time waits for a sample before it is credited to no stack. */
#define PATIENCE_NS NS_PER_S

static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return part >= whole ? amount : (uint64_t)((double)amount * (double)part / (double)whole);
}

void credit_over_time(struct batch *credits, struct batch_sample sample, const struct frame *frames,
                      size_t depth, uint64_t amount, uint64_t origin, uint64_t from, uint64_t to)
{
    to = MAX(to, from + 1);
    while (amount) {
        uint64_t bucket_end = from + BUCKET_NS - (from - origin) % BUCKET_NS;
        sample.time = from;
        sample.weight = share_of(amount, bucket_end - from, to - from);
        if (sample.weight)
            batch_add_sample(credits, &sample, frames, depth);
        amount -= sample.weight;
        from = bucket_end;
    }
}

void ledger_owe(struct ledger *ledger, uint64_t from, uint64_t to)
{
    if (!ledger->owed_ns)
        ledger->owed_since = from;
    ledger->owed_ns += to - from;
}

static void pay_samples(struct ledger *ledger, bool is_partial, struct batch *credits)
{
    uint64_t expected = 0;
    vec_each (sample, &ledger->samples.samples)
        expected += sample->weight;
    uint64_t left = is_partial ? MIN(expected, ledger->owed_ns) : ledger->owed_ns;
    ledger->owed_ns -= left;
    vec_each (sample, &ledger->samples.samples) {
        struct batch_sample paid = *sample;
        paid.weight = share_of(left, sample->weight, expected);
        left -= paid.weight;
        expected -= sample->weight;
        if (paid.weight || paid.count)
            batch_add_sample(credits, &paid, ledger->samples.frames.items + sample->first_frame,
                             sample->depth);
    }
    batch_clear(&ledger->samples);
}

void ledger_settle(struct ledger *ledger, const struct settlement *settlement,
                   struct batch *credits)
{
    bool has_samples = ledger->samples.samples.count;
    if (has_samples)
        pay_samples(ledger, settlement->is_partial, credits);
    if (!ledger->owed_ns)
        return;
    uint64_t kept = ledger->owed_ns;
    if (settlement->is_final ||
        (!has_samples && settlement->now >= ledger->owed_since + PATIENCE_NS))
        kept = 0;
    else if (settlement->is_partial)
        kept = MIN(kept, settlement->slack_ns);
    if (kept == ledger->owed_ns && !has_samples)
        return;

    struct batch_sample stackless = thread_sample(settlement->thread, settlement->now);
    stackless.state = (uint8_t)settlement->state;
    stackless.reason = settlement->state == STATE_BLOCKED ? WAIT_OTHER : WAIT_UNSTATED;
    stackless.cut = CUT_NOT_CAPTURED;
    credit_over_time(credits, stackless, NULL, 0, ledger->owed_ns - kept, settlement->origin,
                     ledger->owed_since, settlement->now);
    ledger->owed_ns = kept;
    ledger->owed_since = settlement->now;
}
