/* The names and lines of script functions, by image and identity. A function that no sample has met
 * for a while is forgotten. Every call is thread-safe. */
#ifndef RUNTIMES_FUNCTIONS_H
#define RUNTIMES_FUNCTIONS_H

#include "chain.h"
#include "image.h"

#include <symtop/batch.h>

struct functions;

struct functions *functions_new(struct object_store *store);
void functions_free(struct functions *functions);

/* Where to read the functions that are not known yet. */
struct function_source {
    const struct image *image;
    int32_t pid;
    const struct chain *chain;
    struct remote *memory;
    /* If not NULL, a description is kept only if reading it left this false. */
    bool *has_missed;
};

/* Learns the chain's functions. Returns whether all are now known. */
bool functions_learn(struct functions *functions, const struct function_source *source);

/* Whether the memory still holds the frame's function, which is then known. */
bool functions_confirm(struct functions *functions, const struct function_source *source,
                       const struct script_frame *frame);

/* Whether a known function was compiled from a string, as by exec() or eval(), not from a file. */
bool functions_is_generated(struct functions *functions, const struct image *image,
                            const struct script_frame *frame);

struct spliced_stack {
    VEC(struct frame) frames;
    size_t name_count;
    bool has_names;   /* a script function is among them */
    bool lacks_names; /* and of a stack runtime, one could not be named */
    uint64_t root;    /* likewise; as in struct late_unwinding */
};

/* Builds the stack of a splice whose places are set. `held` takes a use of the script's objects. */
void functions_splice(struct functions *functions, const struct image *image,
                      const struct splice *splice, struct batch *held, struct spliced_stack *stack);

/* Call it now and then. */
void functions_expire(struct functions *functions, uint64_t now);

#endif
