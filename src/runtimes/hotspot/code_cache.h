/* What lies at an address of one process's generated code. */
#ifndef RUNTIMES_HOTSPOT_CODE_CACHE_H
#define RUNTIMES_HOTSPOT_CODE_CACHE_H

#include "instructions.h"
#include "methods.h"

enum code_kind {
    CODE_COMPILED, /* a method, or the wrapper of a native one */
    CODE_INTERPRETER,
    CODE_CALL_STUB, /* by which C++ calls Java */
    CODE_DISPATCH,  /* it only jumps on, with the stack as its caller left it */
    CODE_ADAPTER,   /* it moves the arguments, and jumps on */
    CODE_STUB,
};

struct code_site {
    enum code_kind kind;
    uint64_t blob_start, blob_end;
    uint32_t frame_size; /* in bytes, with the return address; 0 where the VM gives none */
    struct frame_shape shape;

    /* Of a return address. */
    bool can_be_returned_to, is_return_barrier;
    uint64_t call_target; /* or 0 */
    /* The frame was deoptimised, and its true return address put so far above its stack pointer. */
    bool is_deoptimized;
    uint32_t original_pc_offset;

    bool is_trusted; /* the code was surely there at the time of the sample */
    /* Innermost first; none for a method that could not be named. */
    const struct frame *functions;
    size_t function_count;
};

struct code_cache;

struct code_cache *code_cache_new(const struct hotspot_layout *layout,
                                  struct java_methods *methods);
void code_cache_free(struct code_cache *cache);

bool code_cache_holds(struct code_cache *cache, const struct stack_step *step, uint64_t pc);
/* Returns false where there is no code. The site's functions are valid until the next call. */
bool code_cache_find(struct code_cache *cache, const struct stack_step *step, uint64_t pc,
                     bool is_exact, struct code_site *site);

/* The object for the stub that begins at `entry`, if the VM's tables name it; otherwise NULL. It
 * lasts as long as the cache. */
struct object *code_cache_stub(struct code_cache *cache, const struct stack_step *step,
                               uint64_t entry);

#endif
