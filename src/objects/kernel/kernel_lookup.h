/* Asks the running kernel for the name of one address at a time. That takes microseconds, where
 * /proc/kallsyms takes a twentieth of a second, but needs BPF and Linux 5.13. Not thread-safe. */
#ifndef OBJECTS_KERNEL_KERNEL_LOOKUP_H
#define OBJECTS_KERNEL_KERNEL_LOOKUP_H

#include <symtop/objects.h>

struct kernel_lookup;

/* NULL where it cannot be done. */
struct kernel_lookup *kernel_lookup_new(void);
void kernel_lookup_free(struct kernel_lookup *lookup);
/* Fills in any raw name, extent and module, which last until the next call. Returns false where
 * only the whole list can tell. */
bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address, struct symbol *symbol);

#endif
