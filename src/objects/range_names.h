/* Names for address ranges that arrive in any order. A new range replaces what it overlaps, and the
 * rest of an older one keeps its name. A zeroed struct range_names is empty. */
#ifndef OBJECTS_RANGE_NAMES_H
#define OBJECTS_RANGE_NAMES_H

#include <symtop/objects.h>

struct range_names {
    void *tree;
    size_t bytes;
};

/* Returns whether that changed anything. The name is copied; the module, or NULL, is not. */
bool range_names_add(struct range_names *names, uint64_t start, uint64_t size, const char *name,
                     const char *module);
/* Fills in the raw name, the extent and any module, if a range holds the address. The name lasts
 * until the next change. */
void range_names_find(const struct range_names *names, uint64_t address, struct symbol *symbol);
void range_names_free(struct range_names *names);

#endif
