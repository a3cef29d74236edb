/* From a sample's call chain, registers and stack bytes to frames. Each reader has an unwinder of
 * its own, which holds its caches; it reads nothing but the sample and the objects. */
#ifndef SYMTOP_UNWIND_H
#define SYMTOP_UNWIND_H

#include <symtop/address_space.h>
#include <symtop/records.h>

#define MAX_STACK_DEPTH 4096
/* The bytes to copy with a frame-pointer chain, which by itself lacks the caller of a function
 * that has no frame. */
#define FRAME_POINTER_COPY_SIZE 256

enum unwind_method {
    UNWIND_AUTO,
    UNWIND_LIBUNWIND, /* every frame takes the general path */
};

struct stack_walk;
struct unwinder;

/* What is known of a blocked thread from outside. */
struct stack_snapshot {
    uint64_t pc, sp;
    const void *bytes;
    size_t size, capacity;
    uint64_t fp; /* 0 where unknown, as procfs does not give it */
};

struct unwound_stack {
    const struct frame *frames; /* leaf first, at least one; valid until the next call */
    size_t depth;
    enum stack_cut cut;
    size_t kernel_depth; /* the user frames follow so many */
    /* `depth` + 1 addresses: frame i occupies the stack from [i] up to [i + 1], its CFA. 0 where
     * unknown, as for kernel frames, those of a call chain, and the CFA of the last frame. */
    const uint64_t *stack_pointers;
    const uint64_t *addresses; /* of each frame in the process, likewise within the call */
    /* With CUT_COPY_SHORT, the part of the stack that the walk lacked; else a size of 0. */
    uint64_t absent_address, absent_size;
    bool lacks_cfi; /* the walk met a frame that a runtime may own */
    struct stack_snapshot snapshot;
};

/* A jit_rule's host function appears with an address among so many first bytes. */
#define JIT_HOST_PROLOGUE_SIZE 96

/* How to leave a frame of code that a runtime generated. The caller is accepted only if it lies in
 * a file and a call precedes it; otherwise the frame pointer is tried. */
struct jit_rule {
    /* The runtime address of the function in whose frame the code runs, which then appears as its
     * caller. If 0, the code has a frame of its own, and the two offsets describe it. */
    uint64_t host_function;
    uint32_t cfa_offset; /* from the stack pointer; the return address lies just below the CFA */
    int32_t fp_offset;   /* of the saved frame pointer, from the CFA; 0 if it is left unchanged */
    uint32_t max_pushed; /* the bytes by which the stack pointer may be lower than that */
};

/* Asked for each frame that is not in an ELF file. Returns whether it has filled in the rule. */
typedef bool jit_rule_finder(void *context, uint64_t runtime_address, struct jit_rule *rule);

/* A frame without CFI, for a runtime that may know how to leave it. */
struct owned_frame {
    struct frame frame;
    size_t index; /* in the stack */
    /* The frame's registers, which a step replaces with the caller's. */
    uint64_t pc, sp, fp;
    bool has_fp;
    bool is_exact; /* `pc` is where the thread stopped, not a return address */
    const struct stack_walk *walk;
    enum stack_cut cut; /* for OWNED_END */
    uint64_t unread;
};

enum owned_result {
    OWNED_NOT,    /* the unwinder goes on as it would have */
    OWNED_CALLER, /* the registers are now the caller's, whose `sp` is no lower */
    OWNED_END,
};

typedef enum owned_result owned_frame_step(void *context, struct owned_frame *frame);

/* A word of the stack's copy. A failure sets `cut`, so that the step can return OWNED_END. */
bool owned_frame_read(struct owned_frame *frame, uint64_t address, uint64_t *word);
/* By DWARF number. Few are known unless the frame `is_exact`. */
bool owned_frame_register(const struct owned_frame *frame, unsigned number, uint64_t *value);
/* The code at an address; in the unknown object where none is mapped. */
struct frame owned_frame_code(const struct owned_frame *frame, uint64_t address);

struct unwinder *unwinder_new(struct object_store *store, enum unwind_method method);
void unwinder_free(struct unwinder *unwinder);

/* Holds for the stacks that follow, so set it for each process. `find` may be NULL. */
void unwinder_set_jit_rules(struct unwinder *unwinder, jit_rule_finder *find, void *context);

/* Likewise. `step` is asked first, for each frame without CFI, and may be NULL. */
void unwinder_set_owner(struct unwinder *unwinder, owned_frame_step *step, void *context);

/* Gives the kernel frames of the call chain, then the user frames: from the stack bytes where the
 * sample has room for any, else from the call chain, else the sampled address alone. */
struct unwound_stack unwind_sample(struct unwinder *unwinder, const struct record *sample,
                                   const struct address_space *space);

/* The same for a blocked thread. */
struct unwound_stack unwind_snapshot(struct unwinder *unwinder,
                                     const struct stack_snapshot *snapshot,
                                     const struct address_space *space, uint64_t time);

/* A user register by its DWARF number. Returns whether the sample has it. */
bool sample_register(const struct sample_record *sample, unsigned number, uint64_t *value);
/* The `size` bytes at an address of the user stack, or NULL where they are not all in the copy.
 * They may be unaligned. */
const void *sample_stack_at(const struct sample_record *sample, uint64_t address, size_t size);

/* The sample_regs_user to ask the kernel for. */
uint64_t unwind_register_mask(void);

#endif
