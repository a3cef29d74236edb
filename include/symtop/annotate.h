/* Makes a function's annotation from the history. */
#ifndef SYMTOP_ANNOTATE_H
#define SYMTOP_ANNOTATE_H

#include <symtop/annotation.h>

void query_annotation(struct profile *profile, const struct query *query,
                      const struct function *function, struct annotation *annotation);

#endif
