/* The executable mappings of one process image. The side band can be ahead of a sample, so a
 * mapping that is replaced stays, with the time at which it ended, until it is pruned.
 * Each mapping uses its object. */
#ifndef SYMTOP_ADDRESS_SPACE_H
#define SYMTOP_ADDRESS_SPACE_H

#include <symtop/objects.h>
#include <symtop/records.h>

struct mapping {
    uint64_t start, end;
    uint64_t bias; /* runtime address minus frame address */
    uint64_t since, until;
    struct object *object; /* NULL for anonymous code */
};

struct address_space;

struct address_space *address_space_new(struct object_store *store, int32_t pid);
/* What a forked child starts with. */
struct address_space *address_space_fork(const struct address_space *parent, int32_t pid);
void address_space_free(struct address_space *space);
/* A copy that never changes, for use without the thread map's lock. Readers may ask at the same
 * time, and get the same copy until the space changes. Each frees it, on any thread. */
struct address_space *address_space_snapshot(const struct address_space *space);
/* Drops every mapping. */
void address_space_clear(struct address_space *space);

/* The mapping replaces whatever it overlaps, from `time` on. Adding it again changes nothing. */
void address_space_add(struct address_space *space, const struct mmap_record *mmap, uint64_t time);
/* Adds what procfs lists for its process. Returns 0 or a negative errno. */
int address_space_read_procfs(struct address_space *space, uint64_t time);
/* Asks again for the files and the list of mappings that did not come in time. */
void address_space_retry(struct address_space *space);
/* Forgets the mappings that ended before `time`. Returns whether any ended later. */
bool address_space_prune(struct address_space *space, uint64_t time);

bool address_space_is_empty(const struct address_space *space);
/* The result is valid until the space next changes. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address,
                                         uint64_t time);
/* The mappings that hold now, in order, and likewise valid. */
const struct mapping *address_space_mappings(const struct address_space *space, size_t *count);
/* The object of its anonymous code, made when first asked for. Readers may ask at the same time. */
struct object *address_space_jit(const struct address_space *space);
/* The frame of a runtime address; in the unknown object where nothing is mapped. */
struct frame address_space_frame(const struct address_space *space, uint64_t address,
                                 uint64_t time);

#endif
