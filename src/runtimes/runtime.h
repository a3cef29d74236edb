/* What symtop needs of each runtime. Only open() learns anything that lasts; the other operations
 * keep no state, and run on several threads at once. */
#ifndef RUNTIMES_RUNTIME_H
#define RUNTIMES_RUNTIME_H

#include "stack_runtime.h"
#include "walk.h"

#include <symtop/remote.h>
#include <symtop/unwind.h>
#include <symtop/vec.h>

#define MAX_INTERPRETER_LOOPS 4

struct code_range {
    uint64_t start, end; /* runtime addresses */
};

/* One runtime in one program image. Forked children share their parent's. */
struct interpreter {
    /* Set before open(). */
    struct object *object; /* the one that exports the runtime's symbol */
    uint64_t bias;

    char version[32];
    /* The native function of which one call runs one run of frames, such as execute_ex. */
    struct code_range loops[MAX_INTERPRETER_LOOPS];
    uint64_t layout[LAYOUT_WORDS]; /* copied into each walk */
    void *state;                   /* the runtime's own; released with free() */
};

/* A thread that was sampled in the runtime's object. */
struct runtime_thread {
    struct remote *memory;
    int32_t pid, tid;
    /* FS base or TPIDR_EL0; 0 where unknown. From outside on arm64 it is a little lower, within the
     * C library's struct for the thread. */
    uint64_t thread_pointer;
};

struct line_start {
    uint32_t offset, line; /* the line holds up to the next entry's offset; 0 for none */
};

struct function_description {
    char name[256];               /* qualified: "Cart.total" */
    char file[512];               /* less its import root; empty for a built-in function */
    char path[1024];              /* of the source, as the process sees it */
    VEC(struct line_start) lines; /* by ascending offset; may stay empty */
};

#define PLACE_NOWHERE UINT32_MAX
/* Marks a witness that counts only as the very start of a function, and tells no line. */
#define WITNESS_OF_START (UINT64_C(1) << 63)

/* A native stack, and the script frames to put into it. */
struct splice {
    const struct interpreter *interpreter;
    const struct sample_record *sample; /* NULL for a blocked thread */
    const struct unwound_stack *native;
    struct script_frame *frames; /* leaf first; place() may correct them */
    size_t count;
    enum walk_end end;
    struct remote *memory; /* the process, for frames read from outside; otherwise NULL */
    bool is_exact;         /* the frames are of the sample's own instant */
    /* For each frame, the index of the native frame that it goes directly inside, as its callee.
     * They never decrease. `native->depth` is beyond the last; PLACE_NOWHERE leaves a gap. */
    uint32_t *places;
    size_t first_native; /* with `has_witness_per_run`, the loops below this index are dealt with */
};

struct runtime {
    const char *name; /* "python"; also the folder of its walker */
    enum script_runtime language;
    const char *symbols[2]; /* the object that exports either is the runtime */
    const char *supported;  /* for a notice: "3.9 to 3.14" */

    /* Fills in the interpreter, `version` as early as it can. It may block. Returns 0, -EAGAIN
     * while the runtime is starting or this thread is of no use, or -ENOTSUP for an unknown layout.
     */
    int (*open)(struct interpreter *interpreter, const struct runtime_thread *thread);

    /* For a runtime whose frames lie on the native stack, which then needs nothing below. */
    const struct stack_runtime *stack;

    bool (*walk_start)(struct walk *walk);
    bool (*walk_step)(struct walk *walk);

    /* Names a frame, reading through walk_read(). Returns false unless what it read has the frame's
     * identity. It is tried on the captures first, and if any read misses them, again on the
     * process; if that is gone, the first answer stands, so lines should be read last. */
    bool (*describe)(const struct interpreter *interpreter, struct walk *walk,
                     const struct script_frame *frame, struct function_description *description);

    /* The rest may be NULL. */

    /* Sets the places; by default, splice_place_runs(). */
    void (*place)(struct splice *splice);
    /* For frames read from outside: gives addresses from the sample of which one lies in the
     * instructions of the function that was running. By default, splice_saved_registers() of the
     * innermost interpreter frame. `round` counts from 0, and the next is asked for only if none
     * of the addresses lies in a known function. Returns their number, or 0 after the last round.
     */
    size_t (*witnesses)(const struct splice *splice, unsigned round, uint64_t *addresses,
                        size_t capacity);
    /* Also for frames read from outside, after place(): whether the sample bears them out. It
     * chooses among the callers that a witnessed function was seen with, by default those that
     * leave no gap. Where there is no witness at all it decides whether the frames are used, by
     * default only if the sample was taken in a loop itself or in generated code. */
    bool (*agrees)(const struct splice *splice, bool has_witness);
    /* For a runtime whose frames lie on a stack of its own: the address there of the frame that the
     * sample shows to be running, or 0. Its frames carry that as their anchor, a built-in function
     * its caller's. The address depends on every caller, so only chains that had it are offered. */
    uint64_t (*running_anchor)(const struct splice *splice);
    /* witnesses() and place() heed `first_native`, so a chain can be pieced together run by run. */
    bool has_witness_per_run;
    /* Its context is the struct interpreter. */
    jit_rule_finder *jit_rule;
};

#endif
