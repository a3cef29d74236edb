/* Names for address ranges that arrive in any order. A new range replaces what it overlaps, and the
 * rest of an older one keeps its name. A zeroed struct range_names is empty. */
#ifndef OBJECTS_RANGE_NAMES_H
#define OBJECTS_RANGE_NAMES_H

#include <symtop/objects.h>

struct named_range {
    uint64_t start, end;
    const char *name, *module; /* not owned; the module may be NULL */
};

struct range_names {
    void *tree;
};

/* Returns whether that changed anything. Names are compared as pointers. */
bool range_names_add(struct range_names *names, uint64_t start, uint64_t size, const char *name,
                     const char *module);
/* Fills in the raw name, the extent and any module, if a range holds the address. */
void range_names_find(const struct range_names *names, uint64_t address, struct symbol *symbol);
void range_names_free(struct range_names *names);

#endif
