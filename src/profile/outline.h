/* The part of the stack trie that some picks reach, as the query sees it: dense, with hidden frames
 * left out and inlined ones put in. Siblings are not merged, so several may have one label. Step 0
 * is the root, and also stands for "none"; a parent comes before its children.
 *
 * A large trie does not fit the CPU's caches. So an outline is made and used in passes from one end
 * to the other, whose reads do not wait for each other, and not by following links. */
#ifndef PROFILE_OUTLINE_H
#define PROFILE_OUTLINE_H

#include "selection.h"

struct step {
    uint32_t parent;
    uint32_t label; /* a function's id, unless the outline has a labeller */
};

struct outline {
    struct selection *selection;
    /* Optional. Like selection_functions(), with labels of the caller's. */
    size_t (*labeller)(void *context, uint32_t location, uint32_t labels[MAX_INLINE_DEPTH]);
    void *context;
    uint64_t *reached; /* optional: gets a bit for each trie node that the picks reach */

    VEC(struct step) steps;
    VEC(uint32_t) ends; /* each pick's last step */

    /* A bit for each trie node, and one for each word of those. All are clear between builds. */
    uint64_t *node_bits, *word_bits;
};

/* Replaces what the outline held. All here lasts as long as the selection. */
void outline_build(struct outline *outline, const struct pick *picks, size_t count);

#endif
