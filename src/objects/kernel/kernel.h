#ifndef OBJECTS_KERNEL_KERNEL_H
#define OBJECTS_KERNEL_KERNEL_H

#include <symtop/objects.h>

struct object *kernel_object_new(struct object_store *store,
                                 const struct object_store_options *options);
/* Whether the store's kernel is the one that runs here. */
bool kernel_object_is_host(struct object *object);
/* Reads the kernel's symbols again if an address calls for it; unless `now`, only so often. */
void kernel_object_poll(struct object *object, bool now);

#endif
