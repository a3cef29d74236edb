#ifndef UNWIND_PRECISE_IP_H
#define UNWIND_PRECISE_IP_H

#include "unwinder.h"

/* A precise event names the instruction that caused it, but the registers and the call chain are
 * those of the interrupt, some instructions later. This makes that instruction the leaf of the
 * unwinder's frames, and keeps the callers that are still known to be its own. Returns the cut. */
enum stack_cut use_precise_ip(struct unwinder *unwinder, struct frame leaf, uint64_t address,
                              enum stack_cut cut);

#endif
