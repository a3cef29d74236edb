/* One thread's time in one state that has no stack yet, and the samples to share it among.
 *
 * Each sample weighs the inverse of its chance to be taken. */
#ifndef LIVE_ACCOUNTING_WALL_LEDGER_H
#define LIVE_ACCOUNTING_WALL_LEDGER_H

#include <symtop/batch.h>
#include <symtop/tasks.h>

struct ledger {
    uint64_t owed_ns, owed_since;
    struct batch samples; /* each weight is the time that the sample is expected to stand for */
};

struct settlement {
    const struct thread *thread;
    enum thread_state state;
    uint64_t origin, now;
    /* The samples see only part of the state, so none may stand for more than its own weight. */
    bool is_partial;
    uint64_t slack_ns; /* of a partial state: owed time that the next samples may yet cover */
    bool is_final;
};

void ledger_owe(struct ledger *ledger, uint64_t from, uint64_t to);
void ledger_settle(struct ledger *ledger, const struct settlement *settlement,
                   struct batch *credits);

/* Credits `amount` to the sample's stack, spread over the buckets between `from` and `to`. */
void credit_over_time(struct batch *credits, struct batch_sample sample, const struct frame *frames,
                      size_t depth, uint64_t amount, uint64_t origin, uint64_t from, uint64_t to);

#endif
