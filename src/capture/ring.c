#include "syscall.h"

#include <symtop/events.h>
#include <symtop/memory.h>
#include <symtop/records.h>
#include <symtop/ring.h>

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define CACHE_LINE 64
#define MAX_PREFETCH 6144

int ring_open(struct ring *ring, int cpu, const struct ring_options *options)
{
    struct perf_event_attr attr = event_dummy_attr();
    attr.disabled = 1;
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)options->watermark;
    attr.write_backward = options->backward;
    /* On the main thread, which lasts the whole run. */
    int fd = open_event(&attr, getpid(), cpu, -1, 0);
    if (fd < 0)
        return fd;

    size_t page = (size_t)getpagesize();
    int protection = options->backward ? PROT_READ : PROT_READ | PROT_WRITE;
    uint8_t *base = mmap(NULL, page + options->size, protection, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED) {
        int failure = errno;
        close(fd);
        return -failure;
    }
    *ring = (struct ring){
        .fd = fd, .cpu = cpu, .control = (void *)base, .data = base + page, .size = options->size};
    return 0;
}

void ring_close(struct ring *ring)
{
    if (!ring->control)
        return;
    munmap(ring->control, (size_t)getpagesize() + ring->size);
    close(ring->fd);
    free(ring->joined);
    *ring = (struct ring){0};
}

uint64_t ring_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

size_t ring_backlog(const struct ring *ring)
{
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    return ring_head(ring) - tail;
}

static void copy_out(const struct ring *ring, uint64_t position, uint8_t *into, size_t size)
{
    size_t offset = position & (ring->size - 1), first = MIN(size, ring->size - offset);
    memcpy(into, ring->data + offset, first);
    memcpy(into + first, ring->data, size - first);
}

const struct perf_event_header *ring_peek(struct ring *ring, uint64_t head)
{
    if (ring->position >= head)
        return NULL;
    /* Records are multiples of 8 bytes, so a header never wraps. */
    size_t offset = ring->position & (ring->size - 1);
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    if (record->size < sizeof *record)
        return NULL;
    if (offset + record->size <= ring->size)
        return record;
    if (!ring->joined)
        ring->joined = mem_resize(NULL, RECORD_MAX_SIZE, 1);
    copy_out(ring, ring->position, ring->joined, record->size);
    return (const void *)ring->joined;
}

void ring_prefetch_next(const struct ring *ring, const struct perf_event_header *record,
                        uint64_t head, size_t used)
{
    uint64_t next = ring->position + record->size;
    if (next >= head)
        return;
    for (uint64_t at = next; at < next + MIN(used, MAX_PREFETCH); at += CACHE_LINE)
        __builtin_prefetch(ring->data + (at & (ring->size - 1)));
    /* The ends of the record after that, so that their pages' addresses are translated in time. */
    uint64_t after = next + record->size;
    if (after < head) {
        __builtin_prefetch(ring->data + (after & (ring->size - 1)));
        __builtin_prefetch(ring->data + ((after + record->size - 1) & (ring->size - 1)));
    }
}

static void release_until(struct ring *ring, uint64_t position)
{
    ring->position = position;
    __atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}

void ring_consume(struct ring *ring, const struct perf_event_header *record)
{
    release_until(ring, ring->position + record->size);
}

void ring_discard(struct ring *ring)
{
    release_until(ring, ring_head(ring));
}

static size_t whole_records(const uint8_t *bytes, size_t size)
{
    size_t used = 0;
    while (size - used >= sizeof(struct perf_event_header)) {
        const struct perf_event_header *record = (const void *)(bytes + used);
        if (record->size < sizeof *record || record->size > size - used)
            break;
        used += record->size;
    }
    return used;
}

struct ring_copy ring_copy_backward(struct ring *ring)
{
    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
    /* The head counts down, so the newest record is at the head. */
    uint64_t head = ring_head(ring), gained = ring->position - head;
    size_t size = MIN(gained, ring->size);
    uint8_t *bytes = mem_resize(NULL, size, 1);
    copy_out(ring, head, bytes, size);
    /* A write that began before the pause has spoilt that much of the oldest data. */
    uint64_t in_flight = head - ring_head(ring);
    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);

    ring->position = head;
    size = whole_records(bytes, MIN(size, ring->size - MIN(in_flight, ring->size)));
    return (struct ring_copy){bytes, size, size < gained};
}
