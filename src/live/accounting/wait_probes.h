/* The BPF programs of --wall. Each function accepts NULL, and then does nothing. */
#ifndef LIVE_ACCOUNTING_WAIT_PROBES_H
#define LIVE_ACCOUNTING_WAIT_PROBES_H

#include "../plan.h"
#include "wakeup.h"

struct wait_probes;

/* The plan must have its ring set of wait stacks. */
struct wait_probes *wait_probes_new(const struct plan *plan, struct error *error);
void wait_probes_free(struct wait_probes *probes);

void wait_probes_set_tracing(struct wait_probes *probes, bool is_on);
void wait_probes_add_thread(struct wait_probes *probes, int32_t tid);
void wait_probes_remove_thread(struct wait_probes *probes, int32_t tid);

/* Gives zeroes where it cannot. */
void wait_probes_read_sleeper(struct wait_probes *probes, int32_t tid, struct sleeper_note *note);

#endif
