/* --wall: accounts for all of each thread's time, as running, runnable or blocked.
 *
 * Durations come from switch records and are exact. Stacks are too costly to take at every switch,
 * so they come from samples: of the CPU, of switches (with privilege), and snapshots of blocked
 * threads through procfs. A wait that has a stack is credited to it. The rest of a thread's time in
 * a state is shared among that thread's samples of the state, each weighted by the time that it is
 * expected to stand for. Time with no sample to go by is credited to no stack.
 *
 * The caller holds the thread map's lock for writing, but for wall_take_running(). */
#ifndef LIVE_WALL_H
#define LIVE_WALL_H

#include "../engine/engine_internal.h"

#include <symtop/live.h>
#include <symtop/tasks.h>

struct wall;

struct wall *wall_new(struct engine *engine, const struct tasks *tasks,
                      const struct sampling_options *options, const struct event_info *event,
                      bool has_switch_stacks);
void wall_free(struct wall *wall);

void wall_add_thread(struct wall *wall, const struct thread *thread);
void wall_end_thread(struct wall *wall, const struct thread *thread);
void wall_forget_thread(struct wall *wall, const struct thread *thread);

/* Asks procfs which threads are blocked, after a time without switch records. */
void wall_read_states(struct wall *wall);
void wall_set_counting(struct wall *wall, bool counting, uint64_t time);

/* Takes a switch record, or a sample of a switch. They come in time order. */
void wall_apply(struct wall *wall, const struct record *record);
void wall_note_loss(struct wall *wall);

/* Takes the CPU samples out of a reader's batch. The map's lock is held for reading. */
void wall_take_running(struct wall *wall, struct batch *batch);

/* With the records applied up to `now`: takes snapshots and credits time, where either is due. */
void wall_tick(struct wall *wall, uint64_t now, struct batch *credits);
/* Credits all that is left. */
void wall_finish(struct wall *wall, uint64_t end, struct batch *credits);

/* The time to the next wall_tick(). */
uint64_t wall_poll_interval(uint64_t now);

#endif
