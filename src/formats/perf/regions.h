/* Gives frames their addresses in a file being written. The history knows no runtime addresses, so
 * each segment of a file, and each function of a script, gets a made-up base, the same in every
 * process. Kernel and JIT code keep their addresses, and since those mean nothing later on, their
 * names are written too.
 *
 * A region never keeps a file open. It can be ended at any time: code that is sampled again then
 * gets a new one. */
#ifndef FORMATS_PERF_REGIONS_H
#define FORMATS_PERF_REGIONS_H

#include "notes.h"

#include <symtop/map.h>
#include <symtop/objects.h>

struct region {
    uint32_t number;
    enum region_source source;
    bool in_kernel;
    /* Referenced where names are stored. Otherwise it is valid only while a batch uses it. */
    struct object *object;
    uint64_t key;           /* in the index */
    uint64_t address, size; /* the frame addresses that it covers */
    uint64_t bias, file_offset;
    struct region *next; /* with the same key */
    uint64_t last_round; /* in which it was sampled */

    struct map sampled;    /* the addresses that need a stored name */
    VEC(uint64_t) unnamed; /* those of them that have none yet */
    size_t asked;          /* how many of `unnamed` were looked up in `generation` */
    uint64_t generation;
    struct map written_names;
};

/* Zeroed and given a store, it is empty. */
struct regions {
    struct object_store *store;
    struct kernel_identity kernel; /* once it has a region */
    VEC(struct region *) all;
    struct map index; /* an object's id, and for all but files the high address bits */
    uint32_t next_number;
    uint64_t made_up_size, round;
    /* The entries of perf's table of build ids, and a set of their hashes. */
    byte_buffer build_ids;
    struct map listed_build_ids;
};

/* Writes a note if the region is new. */
struct region *regions_find(struct regions *regions, const struct frame *frame, byte_buffer *out);

/* The mapping that perf is told of, and how a file or the kernel is known again. */
struct object_source region_identity(const struct regions *regions, const struct region *region);

static inline bool region_holds(const struct region *region, const struct frame *frame)
{
    return region->object == frame->object && frame->address - region->address < region->size;
}

static inline bool region_stores_names(const struct region *region)
{
    return region->source == REGION_KERNEL || region->source == REGION_JIT ||
           region->source == REGION_NAMED;
}

/* The address is that of a frame in a batch. */
void region_want_name(struct region *region, uint64_t address);
/* Writes the names that have loaded since the last call. */
void regions_write_names(struct regions *regions, byte_buffer *out);
/* Waits for all names, and writes those that are new or have changed. */
void regions_settle_names(struct regions *regions, byte_buffer *out);
/* Bounds the tables, by ending the regions that were sampled longest ago. */
void regions_prune(struct regions *regions, byte_buffer *out);

void regions_free(struct regions *regions);

#endif
