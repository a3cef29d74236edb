/* The functions of x86 code that neither a symbol nor an FDE describes, found from the
 * instructions. The code is swept in fixed pieces when first asked for, so the answer for an
 * address does not depend on what was asked before. Thread-safe. */
#ifndef OBJECTS_ELF_FUNCTION_STARTS_H
#define OBJECTS_ELF_FUNCTION_STARTS_H

#include <symtop/objects.h>

struct function_starts;

struct function_starts *function_starts_new(void);
void function_starts_free(struct function_starts *starts);
bool function_starts_find(struct function_starts *starts, struct object *object, uint64_t address,
                          uint64_t *start, uint64_t *end);

#endif
