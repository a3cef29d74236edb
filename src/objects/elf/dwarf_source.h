/* An object's DWARF, as a map from addresses to source places. Not thread-safe, as libdw is not. */
#ifndef OBJECTS_ELF_DWARF_SOURCE_H
#define OBJECTS_ELF_DWARF_SOURCE_H

#include "elf_object.h"

struct dwarf_source;

/* NULL where the file has no DWARF that libdw can read. */
struct dwarf_source *dwarf_source_open(struct object *object, struct elf_file *file);
void dwarf_source_free(struct dwarf_source *source);

/* Whether the address's compilation unit has been read, so that looking it up is quick. */
bool dwarf_source_is_ready(const struct dwarf_source *source, uint64_t address);
/* Gives raw function names, and no short ones. The paths last until the next call. */
int dwarf_source_places(struct dwarf_source *source, uint64_t address,
                        struct source_place places[MAX_INLINE_DEPTH]);

#endif
