/* What symtop needs of a runtime whose frames lie on the native stack, as HotSpot's and V8's do.
 * To leave such a frame takes reads of the process, so the queue's thread unwinds the sample again
 * and asks the runtime about each frame that has no CFI. Only that thread calls these. */
#ifndef RUNTIMES_STACK_RUNTIME_H
#define RUNTIMES_STACK_RUNTIME_H

#include <symtop/remote.h>
#include <symtop/unwind.h>
#include <symtop/vec.h>

struct interpreter;

struct stack_step {
    struct owned_frame *frame;
    struct object_store *store;
    int32_t pid;
    struct remote *memory;
    /* What `memory` gives is no older than `read_at`, which is later than `time`, the sample's.
     * What was checked with a `read_at` after the sample needs no second check. */
    uint64_t time, read_at;

    /* The functions that run in the frame, innermost first; it starts empty. They take the frame's
     * place, or with `keeps_native` become its callers. If there are none, the frame stays. The
     * objects need only last until the step returns. */
    VEC(struct frame) functions;
    bool keeps_native;
    bool is_unnamed; /* a function runs in the frame, but which is not known */
};

struct stack_runtime {
    /* How soon after a sample the process should be read. */
    uint64_t round_ns;
    /* What is remembered of one process. It is freed when that has had no sample for a while. */
    void *(*process_new)(const struct interpreter *interpreter);
    void (*process_free)(void *process);
    /* As an owned_frame_step. A walk may start again, so it can meet a frame twice. */
    enum owned_result (*step)(void *process, struct stack_step *step);
};

#endif
