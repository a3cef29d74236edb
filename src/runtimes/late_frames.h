/* Approximate frames. A chain that is read from outside is of a later moment than its sample, and
 * joining the two as they are would invent calls. So the sample itself must show which function was
 * running: an interpreter keeps the address of its next instruction in a register or on the stack.
 * The callers are those with which that function was last seen, as far as the sample agrees.
 * Without such a witness, only the frames that many reads in a row have shown are kept, below a
 * gap.
 *
 * One thread uses it, and every call can block. */
#ifndef RUNTIMES_LATE_FRAMES_H
#define RUNTIMES_LATE_FRAMES_H

#include "witness.h"

#define LATE_RETRY_NS WITNESS_PROBATION_NS

struct late_frames;

struct late_sample {
    const struct image *image;
    uint32_t thread; /* its serial */
    int32_t pid, tid;
    uint64_t time;
    const struct sample_record *record; /* NULL for a blocked thread */
    const struct unwound_stack *native;
    bool is_wait, is_retry;
};

struct late_frames *late_frames_new(struct functions *functions, struct process_memory *memory);
void late_frames_free(struct late_frames *late);

/* Builds the stack, as functions_splice() does. Returns -EAGAIN if a retry after LATE_RETRY_NS may
 * do better, and -EPERM if the process may not be read. A retry that fails leaves the stack alone.
 */
int late_frames_splice(struct late_frames *late, const struct late_sample *sample,
                       struct batch *held, struct spliced_stack *stack);

#endif
