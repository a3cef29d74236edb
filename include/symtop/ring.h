/* One of the kernel's ring buffers. A dummy event of symtop's own holds it, so that it outlives
 * every thread whose counters write into it. One thread at a time reads a ring. */
#ifndef SYMTOP_RING_H
#define SYMTOP_RING_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
    int fd; /* readable once the watermark is passed */
    int cpu;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t position; /* read so far; in a backward ring, the head at the last copy */
    uint8_t *joined;   /* for a record that wraps around the end */
};

struct ring_options {
    size_t size; /* a power of two pages */
    size_t watermark;
    bool backward; /* the kernel overwrites the oldest records */
};

/* Fails with -EPERM past the limit on locked memory. */
int ring_open(struct ring *ring, int cpu, const struct ring_options *options);
void ring_close(struct ring *ring);

uint64_t ring_head(const struct ring *ring);
/* The bytes that wait to be read. Safe from any thread. */
size_t ring_backlog(const struct ring *ring);

/* The next record before `head`, in one piece, or NULL. It is valid until ring_consume(). */
const struct perf_event_header *ring_peek(struct ring *ring, uint64_t head);
/* Another CPU wrote the records, so waiting for memory is most of a reader's work. This fetches the
 * start and the end of the record after this one, taking it to be of the same shape. */
void ring_prefetch_next(const struct ring *ring, const struct perf_event_header *record,
                        uint64_t head, size_t used);
void ring_consume(struct ring *ring, const struct perf_event_header *record);
void ring_discard(struct ring *ring);

/* What a backward ring gained since the last copy: whole records, newest first. */
struct ring_copy {
    uint8_t *bytes; /* to be freed */
    size_t size;
    bool overwritten; /* older ones were lost */
};

struct ring_copy ring_copy_backward(struct ring *ring);

#endif
