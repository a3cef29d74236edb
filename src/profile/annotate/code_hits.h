/* The addresses in one function at which samples fell, or from which sampled code was called. */
#ifndef PROFILE_ANNOTATE_CODE_HITS_H
#define PROFILE_ANNOTATE_CODE_HITS_H

#include <symtop/query.h>

struct code_hit {
    struct object *object; /* referenced; compiled and script code may lie in several */
    uint64_t address;
    struct amount self, calls;
};

struct code_hits {
    VEC(struct code_hit) all; /* by object and address */
    struct amount self, total;
    bool loading;
};

/* Where the query selects none of the function's samples, one hit without any tells its place. */
void code_hits_find(struct profile *profile, const struct query *query,
                    const struct function *function, struct code_hits *hits);
void code_hits_free(struct code_hits *hits);

#endif
