/* What the names in a blocked stack tell of its wait. A system call often tells too little: locks
 * and conditions share the futex, and PostgreSQL waits for a row in epoll_wait. Each frame from the
 * leaf outward may therefore correct the reason, and say whether it is a wait for work. */
#ifndef PROFILE_HISTORY_WAIT_RULES_H
#define PROFILE_HISTORY_WAIT_RULES_H

#include <symtop/query.h>

enum idleness {
    IDLE_BY_REASON, /* a poll or a condition is idle */
    IDLE_ALWAYS,
    IDLE_NEVER,
};

/* It starts zeroed, but for the reason that was captured. */
struct wait_verdict {
    enum wait_reason reason;
    enum idleness idleness;
    bool is_final;
    size_t user_frames, script_frames;
    bool follows_native_rule; /* no named native function has come since */
};

/* The number of the function's rule, or 0. It is worth caching. */
uint8_t wait_rule_of(const struct function *function);
void wait_verdict_add(struct wait_verdict *verdict, const struct function *function, uint8_t rule);
bool wait_verdict_is_idle(const struct wait_verdict *verdict);

#endif
