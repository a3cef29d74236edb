/* Finds the FDE for an address in .eh_frame or .debug_frame. libdw does that too, but tells neither
 * the function's extent nor where the entry lies. A zeroed index is empty. */
#ifndef OBJECTS_ELF_FDE_INDEX_H
#define OBJECTS_ELF_FDE_INDEX_H

#include "elf_file.h"

#include <symtop/cfi.h>

/* As in .eh_frame_hdr, whose table is used where it lies. */
struct fde_pointer {
    int32_t start, entry;
};

struct fde_index {
    const struct elf_file *file;
    Elf_Data section;
    uint64_t address; /* of the section */
    bool is_eh_frame;

    const uint8_t *pointers;
    size_t count;
    uint64_t start_base, entry_base; /* what each half of a pointer is added to */
    VEC(struct fde_pointer) built;

    /* Reading all of a large section would hold up a round, so where a header makes that possible,
     * entries are read as they are found. */
    struct elf_image *lazy_image;
    uint64_t file_offset;
    bool *loaded_chunks;
};

/* Loads .eh_frame and any header into the image, with or without section headers. */
void fde_index_load_eh_frame(struct fde_index *index, struct elf_image *image);
/* `section` is not compressed. */
void fde_index_build_debug_frame(struct fde_index *index, const struct elf_file *file,
                                 const Elf_Data *section);
/* A found entry and its CIE are in the image. The caller locks. */
bool fde_index_find(const struct fde_index *index, uint64_t address, struct eh_frame_entry *entry);
void fde_index_free(struct fde_index *index);

#endif
