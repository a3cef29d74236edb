/* The functions of a file as a recording stored them, in any order and perhaps repeated. A zeroed
 * struct stored_symbols is empty. */
#ifndef OBJECTS_ELF_STORED_SYMBOLS_H
#define OBJECTS_ELF_STORED_SYMBOLS_H

#include "../symbol_table.h"

#include <symtop/map.h>
#include <symtop/objects.h>

struct stored_symbols {
    struct symbol_table named, unnamed;
    struct map known; /* a set of hashes of their extents */
    bool is_finished;
};

/* `name` is "" for a function without one. Returns whether it is new. */
bool stored_symbols_add(struct stored_symbols *stored, uint64_t start, uint64_t size,
                        const char *name);
/* Fills in the extent and any name, if a stored function holds the address. */
void stored_symbols_find(struct stored_symbols *stored, uint64_t address, struct symbol *symbol);
size_t stored_symbols_size(const struct stored_symbols *stored);
void stored_symbols_free(struct stored_symbols *stored);

#endif
