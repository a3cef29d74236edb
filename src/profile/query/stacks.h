/* Stacks written out, for the formats that list them. */
#ifndef PROFILE_QUERY_STACKS_H
#define PROFILE_QUERY_STACKS_H

#include "selection.h"

struct stack_entries {
    struct stack_entry *items;
    size_t count, capacity;
};

/* Outermost first, in place of what the list held. */
void stack_entries_fill(struct stack_entries *list, struct selection *selection, uint32_t stack);

#endif
