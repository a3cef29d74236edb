/* Finds the file that was mapped, and none that merely has its name. */
#ifndef OBJECTS_ELF_FILE_SEARCH_H
#define OBJECTS_ELF_FILE_SEARCH_H

#include "elf_file.h"

enum file_fault {
    FILE_FOUND,
    FILE_GONE,
    FILE_DENIED,
    FILE_REPLACED,
    FILE_DAMAGED,
    FILE_NOT_ELF, /* it holds generated code */
    FILE_TOO_MANY,
    FILE_NOT_ANSWERING,
};

/* Returns NULL, and the fault, where there is none. It does not wait for a filesystem that hangs.
 */
struct elf_file *mapped_file_open(struct object_store *store, const struct object_source *source,
                                  enum file_fault *fault);
/* The same for a file of any kind. Returns a descriptor, or -1. */
int mapped_file_descriptor(struct object_store *store, const struct object_source *source);

/* Whether it is one of the files that `perf inject --jit` writes, one for each function. */
bool is_injected_code(const char *path);

#endif
