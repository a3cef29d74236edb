/* --wall: accounts for all of each thread's time, as running, runnable or blocked.
 *
 * Durations come from switch records and are exact. Stacks are too costly to take at every switch,
 * so they come from samples: of the CPU, of switches (with privilege), and snapshots of blocked
 * threads through procfs. A wait that has a stack is credited to it. The rest of a thread's time in
 * a state is shared among that thread's samples of the state, each weighted by the time that it is
 * expected to stand for. Time with no sample to go by is credited to no stack.
 */
#ifndef LIVE_ACCOUNTING_WALL_H
#define LIVE_ACCOUNTING_WALL_H

#include "accounting.h"

struct accounting *wall_accounting_new(const struct accounting_setup *setup);

#endif
