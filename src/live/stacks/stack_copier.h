/* With privilege, copies more of the stacks of those threads whose stacks were cut. Its BPF program
 * is loaded only once that has happened. Every function but the first two is thread-safe. */
#ifndef LIVE_STACKS_STACK_COPIER_H
#define LIVE_STACKS_STACK_COPIER_H

#include "../plan.h"
#include "stack_extension.h"

#include <symtop/unwind.h>

struct stack_copier;

/* All of it outlives the copier. */
struct stack_copier_setup {
    const struct plan *plan;
    bool may_use_bpf;
    int wake_fd; /* an eventfd, written when stack_copier_start() is due */
    /* Sets a program on the counters of a ring set. It may wait for the readers. */
    int (*attach)(void *context, size_t ring_set, int program_fd);
    void *context;
};

struct stack_copier *stack_copier_new(const struct stack_copier_setup *setup);
void stack_copier_free(struct stack_copier *copier);

/* These two may load the program, and so are not for a round. The first does that if a stack has
 * been cut, and returns false if no more can be copied this way. */
bool stack_copier_start(struct stack_copier *copier);
/* As `attach`, for another program. A counter takes only one, so this runs it after the copier. */
int stack_copier_chain(struct stack_copier *copier, size_t ring_set, int program_fd);

#define COPY_NOT_EXTENDED UINT32_MAX

/* Takes what came of a sample's walk, and returns its true cut. `copy_end` is its extension's enum
 * chunk_end, and `root` the stack pointer of its outermost frame. */
enum stack_cut stack_copier_observe(struct stack_copier *copier, int32_t tid, uint32_t copy_end,
                                    uint64_t root, enum stack_cut cut);
void stack_copier_note_drained(struct stack_copier *copier, size_t ring_set, int cpu);
void stack_copier_forget(struct stack_copier *copier, int32_t tid);

#endif
