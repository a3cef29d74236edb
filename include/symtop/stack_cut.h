/* The causes for which a stack ends before its root, and what a user can do about each. */
#ifndef SYMTOP_STACK_CUT_H
#define SYMTOP_STACK_CUT_H

/* The values are stored in recordings: only append. */
enum stack_cut {
    STACK_WHOLE,
    CUT_COPY_FULL,      /* deeper than the bytes that --call-graph copies */
    CUT_COPY_SHORT,     /* the kernel met an absent page, or gave no stack or registers */
    CUT_NO_RULE,        /* code with neither CFI nor a frame pointer */
    CUT_NO_MAPPING,     /* an address outside every known mapping */
    CUT_TOO_DEEP,       /* more frames than symtop or the kernel keeps */
    CUT_FRAME_POINTER,  /* --call-graph fp, and the chain broke */
    CUT_NO_REGISTER,    /* a waiting thread's frame needs a register that procfs does not give */
    CUT_NOT_CAPTURED,   /* time that was measured, with no stack to go with it */
    CUT_IMPORTED,       /* marked as cut in folded stacks */
    CUT_OTHER_STACK,    /* the callers are on another stack, which the kernel does not copy */
    CUT_NO_FILE,        /* the code's file was gone, or could not be read in time */
    CUT_JIT_FRAME,      /* generated code without a frame pointer */
    CUT_SKIPPED_CALLER, /* a frame-pointer chain passed a function that has no frame */
    CUT_SKID,           /* the registers are not of the sampled instruction's function */
    CUT_COPY_LATE,      /* before more was copied for its thread */
    CUT_COPY_LIMIT,     /* deeper than the most that is copied with privilege */
    CUT_COPY_BUDGET,    /* copying more would have cost too much */
    CUT_LARGE_FRAME,    /* one frame is larger than any copy */
    CUT_VM_FRAME,       /* a virtual machine's frame or code was changing */
    CUT_VIRTUAL_THREAD, /* the callers are in the Java heap */
    STACK_CUT_COUNT,
};

struct advice {
    const char *cause, *remedy;
};

struct object;
struct run_facts;

/* The remedy suits the run's --call-graph. `object` is where the stack ended, or NULL. The strings
 * are constants. */
struct advice cut_advice(enum stack_cut cut, struct object *object, const struct run_facts *facts);

#endif
