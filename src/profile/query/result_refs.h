/* What a result keeps alive, so that it outlasts whatever the history forgets. */
#ifndef PROFILE_QUERY_RESULT_REFS_H
#define PROFILE_QUERY_RESULT_REFS_H

#include <symtop/query.h>

struct result_refs *result_refs_new(void);
/* Accepts NULL. */
void result_refs_free(struct result_refs *refs);

/* Each returns what to put in the result, and NULL for NULL. Equal texts share one copy. */
const struct function *result_keep_function(struct result_refs *refs,
                                            const struct function *function);
const char *result_keep_text(struct result_refs *refs, const char *text);
void result_keep_facts(struct result_refs *refs, struct process_facts *facts);

#endif
