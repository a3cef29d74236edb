/* What object_source_places() and object_open_source() do for a function of a script. */
#ifndef OBJECTS_SCRIPT_H
#define OBJECTS_SCRIPT_H

#include <symtop/objects.h>

int script_object_place(const struct object *object, uint64_t line, struct source_place *place);
int script_object_open_source(const struct object *object, const char *path);

#endif
