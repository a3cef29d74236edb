/* What the procfs reader needs of an address space. */
#ifndef TASKS_ADDRESS_SPACE_INTERNAL_H
#define TASKS_ADDRESS_SPACE_INTERNAL_H

#include <symtop/address_space.h>

int32_t address_space_pid(const struct address_space *space);
/* Fills in the source's pid, and finds its object. The mapping is not yet part of the space. */
struct mapping address_space_open(struct address_space *space, struct object_source *source,
                                  uint64_t time);
/* A mapping that `is_found`, not seen being made, has always been there unless it replaces one. */
void address_space_insert(struct address_space *space, struct mapping mapping, bool is_found);

/* Gives anonymous code to its neighbour's object if it is that object's text on huge pages. */
bool mapping_adopt_text(struct mapping *anonymous, const struct object_source *source,
                        const struct mapping *neighbour);

#endif
