/* The end of a thread's wait, as the BPF helper tells it. */
#ifndef LIVE_ACCOUNTING_WAKEUP_H
#define LIVE_ACCOUNTING_WAKEUP_H

#include "wait_protocol.h"

#include <symtop/records.h>
#include <symtop/tasks.h>

struct wakeup {
    uint64_t time;
    struct wakeup_note note;
    const struct thread *woken;
    /* Both NULL unless the waker is in the target and was sampled. */
    const struct thread *waker;
    const struct record *stack;
};

/* Whether a record of the ring of switches is a wake-up. */
bool wakeup_decode(const struct record_layout *layout, const struct perf_event_header *record,
                   struct wakeup_note *note);

#endif
