/* What earlier reads from outside showed: which function's instructions lie at an address, and with
 * which callers it ran. When full, it starts again. One thread uses it. */
#ifndef RUNTIMES_KNOWN_CODE_H
#define RUNTIMES_KNOWN_CODE_H

#include "chain.h"

#define MAX_KNOWN_CALLERS 8
#define MAX_ANCHORED_CALLS 16

struct known_code;

struct code_entry {
    struct script_frame frame; /* as last seen */
    uint64_t first_seen, last_seen;
    uint64_t process;           /* where it was last seen, as in struct walk */
    uint64_t replaced_identity; /* of the function that was at its address before, or 0 */
    bool alternates;            /* it has come back after another took its address */
    bool is_gone;
    uint32_t calls[MAX_KNOWN_CALLERS]; /* the latest first; for known_code_chain() */
};

struct known_code *known_code_new(void);
void known_code_free(struct known_code *known);

/* The frames before `first_live` had returned, so their callers are not taken. It invalidates every
 * entry that was found before. `by_anchor` keeps the calls for known_code_calls_at() too.
 * Returns the call of the function that was running, or 0. */
uint32_t known_code_add(struct known_code *known, uint32_t image, const struct chain *chain,
                        size_t first_live, uint64_t time, bool by_anchor);

/* The functions that hold the address; different processes may have different ones. */
size_t known_code_find(struct known_code *known, uint32_t image, uint64_t address,
                       struct code_entry **entries, size_t capacity);

/* The MAX_ANCHORED_CALLS latest calls of frames that had this anchor and, unless it is 0, this
 * code. Unused places hold 0. */
const uint32_t *known_code_calls_at(const struct known_code *known, uint32_t image, uint64_t anchor,
                                    uint64_t code);

/* Appends the frames of one of an entry's calls, from the function itself to the root. */
void known_code_chain(const struct known_code *known, uint32_t call, struct chain *chain);

/* Whether a read has shown the one function calling the other. */
bool known_code_has_edge(const struct known_code *known, uint32_t image,
                         const struct script_frame *caller, const struct script_frame *callee);

/* A call earns a credit for each sample that a read found it running after, and spends one for each
 * sample that it is given. So in the long run callers share a function as they do in the reads. */
void known_code_credit(struct known_code *known, uint32_t call, int change);
bool known_code_has_credit(const struct known_code *known, uint32_t call);

/* Whether a frame stands for a built-in function by its caller's instruction. */
bool frame_is_call_site(const struct chain *chain, size_t index);

#endif
