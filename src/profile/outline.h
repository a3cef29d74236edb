/* The part of the stack trie that some picks reach, as the query sees it: dense, with hidden frames
 * left out and inlined ones put in. Work on it costs nothing for the rest of the history. Siblings
 * are not merged, so several may have one label. Step 0 is the root, and also stands for "none";
 * a parent comes before its children. */
#ifndef PROFILE_OUTLINE_H
#define PROFILE_OUTLINE_H

#include "selection.h"

struct step {
    uint32_t parent, first_child, next_sibling;
    uint32_t label; /* a function's id, unless the outline has a labeller */
};

/* A trie node, and its innermost step. */
struct outline_node {
    uint32_t node, step;
};

struct outline {
    struct selection *selection;
    /* Optional. Like selection_functions(), with labels of the caller's. */
    size_t (*labeller)(void *context, uint32_t location, uint32_t labels[MAX_INLINE_DEPTH]);
    void *context;

    VEC(struct step) steps;
    VEC(struct outline_node) nodes; /* a trie node's note is its index here, if that points back */
    VEC(uint32_t) trail;
    VEC(uint32_t) ends; /* each pick's last step */
};

/* Replaces what the outline held. */
void outline_build(struct outline *outline, const struct pick *picks, size_t count);
void outline_free(struct outline *outline);

#endif
