/* The few names of an object that the history needs, which outlast its tables. A zeroed
 * struct kept_names is empty. */
#ifndef OBJECTS_KEPT_NAMES_H
#define OBJECTS_KEPT_NAMES_H

#include "symbol_table.h"

#include <symtop/map.h>
#include <symtop/objects.h>

struct kept_names {
    /* Sets of addresses, as a bit for each of 64 neighbours. */
    struct map unsaved, saved;
    struct symbol_table table; /* a function without a name has "" */
};

typedef void kept_name_finder(struct object *object, uint64_t address, struct symbol *symbol);

void kept_names_add(struct kept_names *kept, uint64_t address);
/* Looks up every address again, and copies the answers. */
void kept_names_save(struct kept_names *kept, kept_name_finder *find, struct object *object);
bool kept_names_are_saved(const struct kept_names *kept);
/* Calls `check` for every address that is not saved yet. Returns whether all passed. */
bool kept_names_check_unsaved(const struct kept_names *kept,
                              bool (*check)(struct object *object, uint64_t address),
                              struct object *object);
/* Whether the address was among those saved. */
bool kept_names_cover(const struct kept_names *kept, uint64_t address);
/* Fills in the extent and any raw name, if a saved function holds the address. */
bool kept_names_find(const struct kept_names *kept, uint64_t address, struct symbol *symbol);
size_t kept_names_size(const struct kept_names *kept);
void kept_names_free(struct kept_names *kept);

#endif
