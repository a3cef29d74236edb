/* A range of one object's code in a file being written, and what is yet to be stored of it. */
#ifndef FORMATS_PERF_REGION_H
#define FORMATS_PERF_REGION_H

#include "notes.h"

#include <symtop/map.h>
#include <symtop/objects.h>

struct region {
    uint32_t number;
    enum region_source source;
    bool in_kernel, stores_names;
    /* Referenced where names are stored. Otherwise it is valid only while a batch uses it. */
    struct object *object;
    uint64_t key;           /* in the index */
    uint64_t address, size; /* the frame addresses that it covers */
    uint64_t bias, file_offset;
    struct region *next; /* with the same key */
    uint64_t last_round; /* in which it was sampled */

    struct map sampled;    /* the addresses that need a stored name, to their counts */
    VEC(uint64_t) unnamed; /* those of them that have none yet */
    size_t asked;          /* how many of `unnamed` were looked up in `generation` */
    uint64_t generation;
    struct map written_names;

    uint64_t self_samples;
    VEC(uint64_t) hot; /* addresses whose lines are loading */
    struct map asked_for_lines;
};

static inline bool region_holds(const struct region *region, const struct frame *frame)
{
    return region->object == frame->object && frame->address - region->address < region->size;
}

/* The address is that of a frame in a batch. */
void region_count_address(struct region *region, uint64_t address, uint64_t samples);
/* Writes the names that have loaded since the last call. */
void region_write_new_names(struct region *region, byte_buffer *out);
/* Writes those that are new or have changed. */
void region_write_all_names(struct region *region, byte_buffer *out);
/* Keeps at most `most` addresses, of those that still lack a name. */
void region_forget_named_addresses(struct region *region, size_t most, byte_buffer *out);

/* Asks for the lines of the addresses that are hot among so many samples. */
void region_find_hot_addresses(struct region *region, uint64_t all_samples);
/* Writes the lines that have loaded. */
void region_write_lines(struct region *region, byte_buffer *out);

void region_free(struct region *region);

#endif
