/* Where the kernel's modules lay, as perf notes at the start of a recording. Their functions have
 * no names there, but each module is an object of its own. A zeroed one is empty. */
#ifndef REPLAY_KERNEL_MODULES_H
#define REPLAY_KERNEL_MODULES_H

#include <symtop/objects.h>
#include <symtop/records.h>
#include <symtop/vec.h>

struct kernel_module {
    uint64_t start, size;
    char name[64];
    struct object *object; /* used; NULL until it is sampled */
};

struct kernel_modules {
    VEC(struct kernel_module) all;
    bool is_sorted;
};

/* Ignores a record that maps no module. */
void kernel_modules_add(struct kernel_modules *modules, const struct record *record);
/* Gives the kernel frames at the start of a stack to their modules. Returns whether any moved. */
bool kernel_modules_claim(struct kernel_modules *modules, struct object_store *store,
                          struct frame *frames, size_t depth);
void kernel_modules_free(struct kernel_modules *modules);

#endif
