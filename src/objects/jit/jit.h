/* A process's anonymous code, named from the files in which its runtime lists it. */
#ifndef OBJECTS_JIT_JIT_H
#define OBJECTS_JIT_JIT_H

#include <symtop/objects.h>

/* Asks for another look at the files of every process that still runs. */
void jit_objects_poll(struct object_store *store);
/* For an object that is no longer used: drops all but the kept names, or asks for the last look,
 * after which it comes up for review again. */
void jit_object_shrink(struct object *object);
struct advice jit_frame_advice(const struct object *object);

#endif
