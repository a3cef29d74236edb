/* Runs a walker from outside, and describes the frames that it finds. */
#ifndef RUNTIMES_CHAIN_H
#define RUNTIMES_CHAIN_H

#include "runtime.h"

/* One thread's script frames at one moment, leaf first. A zeroed chain is empty. */
struct chain {
    VEC(struct script_frame) frames;
    enum walk_end end;
    uint64_t process;  /* as in struct walk */
    uint64_t hints[4]; /* for the next read */
};

/* Replaces the chain's frames. */
void chain_read(struct chain *chain, const struct runtime *runtime,
                const struct interpreter *interpreter, const struct runtime_thread *thread);

static inline bool frames_share_function(const struct script_frame *a, const struct script_frame *b)
{
    return a->identity == b->identity && a->code == b->code;
}

/* The index of the innermost frame of the same function, or the chain's count. */
size_t chain_find_function(const struct chain *chain, const struct script_frame *frame);

/* The description starts zeroed, and its lines are the caller's to free, even after a failure. */
bool chain_describe(const struct chain *chain, const struct script_frame *frame,
                    const struct runtime *runtime, const struct interpreter *interpreter,
                    struct remote *memory, struct function_description *description);

/* Lends a walk, for a runtime's open() to read with the walker's own functions. Returns what `use`
 * does. */
bool chain_with_walk(const struct interpreter *interpreter, struct remote *memory,
                     bool (*use)(struct walk *walk, void *context), void *context);

#endif
