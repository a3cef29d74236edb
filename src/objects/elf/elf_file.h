/* An ELF file, held so that it outlives its name. Its owner may truncate or overwrite it at any
 * time, so nothing ever touches its pages: bytes are copied out, and parsers see only copies.
 * Its contents can be released while its headers stay; the next read then looks for the file again.
 * Every function is thread-safe. */
#ifndef OBJECTS_ELF_ELF_FILE_H
#define OBJECTS_ELF_ELF_FILE_H

#include "../object.h"

#include <gelf.h>
#include <sys/stat.h>

/* The most that is read of one section. */
#define MAX_SECTION_SIZE (UINT64_C(2) << 30)

struct elf_file {
    pthread_rwlock_t lock;
    /* At most one of these holds the contents. A mapping stands in once descriptors are scarce. */
    _Atomic int fd;
    void *_Atomic mapping;
    uint8_t *_Atomic memory;
    /* Should give released contents back, by elf_file_take_contents(). May be NULL. */
    void (*reopen)(struct object *owner);
    struct object *owner;

    uint64_t base, size; /* where it lies in an archive, and how much follows */
    struct stat status;
    _Atomic uint64_t free_space; /* of its filesystem, when it was opened */
    uint64_t checksum;           /* of the size and of some contents; recordings store it */
    bool checks_tail, is_local;
    atomic_bool changed;
    atomic_bool is_lost;                /* released, and not to be found again */
    atomic_bool missed_read, timed_out; /* a read failed because it was lost, or hung */
    GElf_Ehdr header;
    VEC(GElf_Phdr) segments; /* those that are loaded, or that say where tables are */
    struct build_id build_id;
};

/* These take over their argument, and return NULL for what is not ELF in the host's byte order. */
struct elf_file *elf_file_from_descriptor(int fd);
struct elf_file *elf_file_in_archive(int fd, uint64_t base);
struct elf_file *elf_file_from_memory(uint8_t *bytes, size_t size);
void elf_file_free(struct elf_file *file);
/* Whether so many files are held that no more can be. */
bool elf_files_are_exhausted(void);

bool elf_file_is_held(const struct elf_file *file);
/* Whether holding it keeps its filesystem from freeing it. */
bool elf_file_is_open(const struct elf_file *file);
bool elf_file_is_deleted(struct elf_file *file);
/* These two do nothing, and return false, during a read. A copy also fails once copies are many. */
bool elf_file_release(struct elf_file *file);
bool elf_file_copy_to_memory(struct elf_file *file);
/* Returns whether the two are alike; `other` is then freed, and `file` is held. */
bool elf_file_take_contents(struct elf_file *file, struct elf_file *other);

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *into, size_t size);
/* Whether it still is what was opened. Ask after reading, before trusting what was read. */
bool elf_file_is_intact(struct elf_file *file);
/* The loadable segment whose bytes in the file include the ELF address. */
const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);
/* Reads by ELF address, up to the segment's end. Returns the number of bytes. */
size_t elf_file_read_at(const struct elf_file *file, uint64_t address, void *into, size_t size);

/* The loadable segment that a mapping shows, or NULL. */
const GElf_Phdr *elf_file_mapped_segment(const struct elf_file *file,
                                         const struct object_source *source);

/* A private image of a file for libelf and libdw. It holds the headers; the rest reads as zeros,
 * and costs no memory, until it is loaded. Each user has an image, so they share no lock. */
struct elf_image {
    struct elf_file *file;
    uint8_t *bytes;
    Elf *elf;
    size_t names_index, size;
    VEC(void *) decompressed;
};

bool elf_image_open(struct elf_image *image, struct elf_file *file);
/* From then on, libelf sees only the segments. */
void elf_image_hide_sections(struct elf_image *image);
/* Accepts a zeroed image too. */
void elf_image_close(struct elf_image *image);
/* Returns the bytes, or NULL. */
const uint8_t *elf_image_load(struct elf_image *image, uint64_t offset, uint64_t size);
/* Returns the section as it is stored, or NULL. Accepts NULL. */
Elf_Data *elf_image_load_section(struct elf_image *image, Elf_Scn *section);
/* Loads and decompresses a section for libdw, unless it would be too large. */
bool elf_image_load_dwarf(struct elf_image *image, Elf_Scn *section);
/* Makes libelf, and so libdw, take these bytes for the section's. They are not copied. */
bool elf_section_set_contents(Elf_Scn *section, const void *bytes, size_t size);
/* Walks the sections that have contents; start with NULL. */
Elf_Scn *elf_image_next(const struct elf_image *image, Elf_Scn *section, GElf_Shdr *header,
                        const char **name);
/* The first section of that name that has contents. ".debug_x" also finds ".zdebug_x". */
Elf_Scn *elf_image_find(const struct elf_image *image, const char *name, GElf_Shdr *header);
Elf_Data *elf_image_load_named(struct elf_image *image, const char *name);

#endif
