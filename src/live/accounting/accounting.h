/* How samples become time. With CPU time, a sample stands for its period and nothing more is
 * needed. With --wall (wall.h), all of each thread's time is accounted for.
 *
 * The caller holds the thread map's lock for writing, but for take_samples and poll_interval. */
#ifndef LIVE_ACCOUNTING_ACCOUNTING_H
#define LIVE_ACCOUNTING_ACCOUNTING_H

#include "../plan.h"
#include "wakeup.h"

#include <symtop/live_options.h>
#include <symtop/runtimes.h>

/* All of it outlives the accounting. */
struct accounting_setup {
    struct engine *engine;
    const struct sampling_options *sampling;
    const struct plan *plan; /* with its rings mapped */
    struct runtimes *runtimes;
};

/* An implementation embeds this table as its first member. */
struct accounting {
    bool needs_ticks; /* even when no record has arrived */

    void (*add_thread)(struct accounting *, const struct thread *thread);
    void (*end_thread)(struct accounting *, const struct thread *thread);
    void (*forget_thread)(struct accounting *, const struct thread *thread);

    /* Asks procfs which threads are blocked, after a time without switch records. */
    void (*read_states)(struct accounting *);
    void (*set_counting)(struct accounting *, bool counting, uint64_t time);

    /* Takes a live thread's switch record, or a sample of a switch. They come in time order. */
    void (*apply)(struct accounting *, const struct thread *thread, const struct record *record,
                  struct runtime_note *note);
    void (*wake)(struct accounting *, const struct wakeup *wakeup);
    void (*note_loss)(struct accounting *);

    /* May take the CPU samples out of a reader's batch, to credit them later. */
    void (*take_samples)(struct accounting *, struct batch *batch);
    /* With the records applied up to `now`, credits the time that is due. */
    void (*tick)(struct accounting *, uint64_t now, struct batch *credits);
    /* Credits all that is left. */
    void (*finish)(struct accounting *, uint64_t end, struct batch *credits);
    /* The time to the next tick, where `usual` would do for the samples. */
    uint64_t (*poll_interval)(uint64_t now, uint64_t usual);

    void (*destroy)(struct accounting *);
};

struct accounting *cpu_accounting_new(const struct accounting_setup *setup);

#endif
