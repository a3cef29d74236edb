/* The FORK, COMM, MMAP2 and LOST records of a file being written: what perf must be told before it
 * can place a sample. Each is written when a sample first needs it. */
#ifndef FORMATS_PERF_SIDE_BAND_H
#define FORMATS_PERF_SIDE_BAND_H

#include "regions.h"

#include <symtop/batch.h>

/* Whose record it is: the fields of its trailer. */
struct record_stamp {
    int32_t pid, tid;
    uint64_t time;
    uint32_t cpu;
};

struct told_thread {
    int32_t pid;
    uint32_t leader; /* the index of its process's first thread */
    char name[THREAD_NAME_SIZE];
};

/* Zeroed, it has told nothing. */
struct side_band {
    VEC(struct told_thread) threads;
    struct map by_tid;   /* index plus one */
    struct map mappings; /* of a leader and a region */
    bool told_kernel;
};

/* Returns a number for the thread's process, which holds until the next call. */
uint32_t side_band_tell_thread(struct side_band *side_band, const struct record_stamp *stamp,
                               const char *name, byte_buffer *out);
void side_band_tell_region(struct side_band *side_band, const struct record_stamp *stamp,
                           uint32_t process, const struct regions *regions,
                           const struct region *region, byte_buffer *out);
void side_band_tell_loss(const struct record_stamp *stamp, uint64_t count, byte_buffer *out);
void side_band_free(struct side_band *side_band);

/* PERF_SAMPLE_TID, TIME and CPU, which samples have too. */
void put_stamp(byte_buffer *out, const struct record_stamp *stamp);

#endif
