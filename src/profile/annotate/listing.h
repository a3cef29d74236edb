/* A function's instructions in address order, with their samples and source lines. */
#ifndef PROFILE_ANNOTATE_LISTING_H
#define PROFILE_ANNOTATE_LISTING_H

#include "code_hits.h"

#include <symtop/annotation.h>

struct listed_instruction {
    struct annotation_line shown;
    const char *file; /* NULL without a line */
    uint32_t line;
};

struct code_listing {
    VEC(struct listed_instruction) instructions; /* the caller frees these, and their texts */
    const char *home_file;                       /* where the function begins, or NULL */
    struct advice code_advice;                   /* no cause where all the code is there */
    bool loading;
};

/* Its texts last as long as the hits. */
void listing_make(struct code_listing *listing, const struct function *function,
                  const struct code_hits *hits, bool inline_frames);

#endif
