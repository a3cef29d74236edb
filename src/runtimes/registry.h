/* The runtimes that symtop reads. */
#ifndef RUNTIMES_REGISTRY_H
#define RUNTIMES_REGISTRY_H

#include "runtime.h"

/* The runtime that the object holds, or NULL. It reads a few bytes of the file. */
const struct runtime *runtime_of_object(struct object *object);

#endif
