/* Which native functions of different recordings are one and the same. A zeroed struct
 * function_matching tells every symbol of every file apart. */
#ifndef PROFILE_HISTORY_FUNCTION_MATCHING_H
#define PROFILE_HISTORY_FUNCTION_MATCHING_H

#include <symtop/profile.h>

struct function_matching {
    enum function_match mode;
    /* With MATCH_NAMES: on which sides each object, and each name of one, has samples. */
    struct map object_sides, module_sides;
};

/* Returns whether that changes how some function is matched. */
bool function_matching_note(struct function_matching *matching, const struct batch *batch,
                            bool is_baseline);
void function_matching_free(struct function_matching *matching);

/* Whether addresses in the object mean the same on both sides. */
bool function_matching_shares_object(const struct function_matching *matching,
                                     const struct object *object);
/* Objects whose name only one side has count as one, so that a program may be renamed. */
bool function_matching_same_module(const struct function_matching *matching, const char *a,
                                   const char *b);
/* The length of a name without what a compiler adds to a function's clones and parts. */
size_t function_name_stem(const char *name);

#endif
