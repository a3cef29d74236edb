/* Unwinds a sample again, with the help of a runtime whose frames lie on the native stack. One
 * thread uses it, and any call can block. */
#ifndef RUNTIMES_STACK_FRAMES_H
#define RUNTIMES_STACK_FRAMES_H

#include "functions.h"

#include <symtop/process_memory.h>

struct stack_frames;

struct stack_frames *stack_frames_new(struct object_store *store);
void stack_frames_free(struct stack_frames *frames);

struct stack_sample {
    struct image *image;
    uint32_t process; /* its serial */
    int32_t pid, tid;
    uint64_t time;
    const struct address_space *space;
    const struct record *record; /* NULL for a snapshot */
    const struct stack_snapshot *snapshot;
};

/* Builds the whole stack, whose objects `held` uses, and returns its cut. */
enum stack_cut stack_frames_unwind(struct stack_frames *frames, const struct stack_sample *sample,
                                   struct batch *held, struct spliced_stack *stack);

/* Call it now and then. */
void stack_frames_expire(struct stack_frames *frames, uint64_t now);
/* As process_memory_abandon(). */
void stack_frames_abandon(struct stack_frames *frames);

#endif
