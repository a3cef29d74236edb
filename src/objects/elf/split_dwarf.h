/* With -gsplit-dwarf, a program holds only a skeleton of each unit. The rest is in a .dwo file for
 * each, or in one .dwp package. libdw would map those files from wherever the skeleton says, and
 * before 0.191 it knows no packages, so it is given a copy of each unit as a file of its own. */
#ifndef OBJECTS_ELF_SPLIT_DWARF_H
#define OBJECTS_ELF_SPLIT_DWARF_H

#include "elf_file.h"

#include <elfutils/libdw.h>

struct split_dwarf;

/* `skeletons` is the image that libdw has open, and must outlive this. */
struct split_dwarf *split_dwarf_new(struct object *object, const struct elf_image *skeletons);
/* Accepts NULL. */
void split_dwarf_free(struct split_dwarf *split);

/* Finds the full unit. libdw takes its base address for 0, so the caller must add the skeleton's
 * to the ranges that have no base of their own. */
bool split_dwarf_find(struct split_dwarf *split, Dwarf_Die *skeleton, const char *dwo_path,
                      Dwarf_Die *full);

#endif
