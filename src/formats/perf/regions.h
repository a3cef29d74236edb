/* Gives frames their addresses in a file being written. The history knows no runtime addresses, so
 * each segment of a file, and each function of a script, gets a made-up base, the same in every
 * process. Kernel and JIT code keep their addresses. The names of all are written too.
 *
 * A region never keeps a file open. It can be ended at any time: code that is sampled again then
 * gets a new one. */
#ifndef FORMATS_PERF_REGIONS_H
#define FORMATS_PERF_REGIONS_H

#include "region.h"

/* Zeroed and given a store, it is empty. */
struct regions {
    struct object_store *store;
    struct kernel_identity kernel; /* once it has a region */
    VEC(struct region *) all;
    struct map index; /* an object's id, and for all but files the high address bits */
    uint32_t next_number;
    uint64_t made_up_size, round;
    uint64_t samples, samples_at_last_search; /* for hot addresses */
    /* The entries of perf's table of build ids, and a set of their hashes. */
    byte_buffer build_ids;
    struct map listed_build_ids;
};

/* Writes a note if the region is new. */
struct region *regions_find(struct regions *regions, const struct frame *frame, byte_buffer *out);

/* The mapping that perf is told of, and how a file or the kernel is known again. */
struct object_source region_identity(const struct regions *regions, const struct region *region);

/* Writes the names and lines that have loaded since the last call. */
void regions_write_names(struct regions *regions, byte_buffer *out);
/* Waits for all names and lines, and writes those that are new or have changed. */
void regions_settle_names(struct regions *regions, byte_buffer *out);
/* Bounds the tables, by ending the regions that were sampled longest ago. */
void regions_prune(struct regions *regions, byte_buffer *out);

void regions_free(struct regions *regions);

#endif
