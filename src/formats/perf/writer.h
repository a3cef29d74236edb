/* Turns batches into perf.data records, for streaming and for saving alike. It touches no file:
 * its owner takes the records whenever it likes. Times in the records never go back, so
 * perf, which sorts them, sees them in the order in which they were written. */
#ifndef FORMATS_PERF_WRITER_H
#define FORMATS_PERF_WRITER_H

#include "compressor.h"
#include "side_band.h"

#include <symtop/run.h>

struct timed_sample {
    uint64_t time;
    const struct batch_sample *sample;
};

/* Zeroed and given a level, it is ready for perf_writer_begin(). */
struct perf_writer {
    int compression_level; /* 0 for none */
    byte_buffer out, compressed;
    struct compressor compressor;
    char host[HOST_SIZE];
    uint64_t realtime_offset;
    struct event_info events[MAX_EVENTS];
    size_t event_count;
    struct regions regions;
    struct side_band side_band;
    struct map tasks;    /* a thread's serial to its pid and tid */
    VEC(uint32_t) ended; /* serials, oldest first */
    uint64_t time;
    /* Scratch space. */
    VEC(struct timed_sample) order;
    VEC(uint64_t) chain;
    VEC(struct frame_run) runs;
};

void perf_writer_begin(struct perf_writer *writer, struct object_store *store, uint64_t origin,
                       const struct event_info *events, size_t event_count,
                       const struct run_facts *facts);
/* Writes one record for each entry of the batch. */
void perf_writer_add(struct perf_writer *writer, const struct batch *batch);
void perf_writer_add_pause(struct perf_writer *writer, struct pause_note pause);
/* Lets a reader sort and drop what came so far. */
void perf_writer_end_round(struct perf_writer *writer);
/* For a stream: forgets code that is no longer sampled, and threads that ended so long ago that no
 * sample of theirs can follow. */
void perf_writer_prune(struct perf_writer *writer);
/* Waits for the names that are still to come. */
void perf_writer_end(struct perf_writer *writer, uint64_t end, const struct run_facts *facts);
/* The records so far. The caller empties the buffer. */
byte_buffer *perf_writer_take(struct perf_writer *writer);
void perf_writer_free(struct perf_writer *writer);

#endif
