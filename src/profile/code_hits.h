/* The addresses in one function at which samples fell, or from which sampled code was called. */
#ifndef PROFILE_CODE_HITS_H
#define PROFILE_CODE_HITS_H

#include <symtop/query.h>

struct code_hit {
    uint64_t address;
    const struct function *holder; /* another function only for an inlined one */
    struct amount self, calls;
};

struct code_hits {
    VEC(struct code_hit) all; /* by address; to be freed */
    struct amount self, total;
    bool loading;
};

void code_hits_find(struct profile *profile, const struct query *query,
                    const struct function *function, struct code_hits *hits);

#endif
