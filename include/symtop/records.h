/* The records of perf_event, decoded. The kernel's rings and perf.data files hold the same bytes,
 * so both sources meet here. A decoded record points into the bytes it came from. */
#ifndef SYMTOP_RECORDS_H
#define SYMTOP_RECORDS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RECORD_MAX_SIZE 65536
#define BUILD_ID_MAX 20
/* Of Linux 6.19, and so not in older headers. */
#define RECORD_CALLCHAIN_DEFERRED 22
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* The parts of an event's attributes that decide which fields its records have. */
struct record_layout {
    uint64_t sample_type, read_format, branch_sample_type, user_register_mask;
    bool sample_id_all;
};

struct sample_record {
    uint64_t ip, period;      /* period is 0 where the layout has none */
    const void *counts, *raw; /* the bytes of PERF_SAMPLE_READ and PERF_SAMPLE_RAW */
    size_t counts_size;
    uint32_t raw_size;
    /* Addresses and PERF_CONTEXT_ marks, 8 bytes each, leaf first. Arrays may be unaligned. */
    const void *callchain;
    uint64_t callchain_length;
    bool lacks_user_chain; /* it was deferred, and never came */
    /* One 8-byte value for each bit of the mask; NULL for PERF_SAMPLE_REGS_ABI_NONE. */
    const void *registers;
    uint64_t register_abi, register_mask;
    const uint8_t *stack;
    uint64_t stack_size;     /* bytes that the kernel copied */
    uint64_t stack_capacity; /* bytes that it had room for */
};

struct mmap_record {
    uint64_t start, size, file_offset;
    uint32_t major, minor;
    uint64_t inode, inode_generation;
    uint8_t build_id[BUILD_ID_MAX];
    uint8_t build_id_size; /* where it is not 0, the device and inode are absent */
    bool executable;
    const char *path;
};

struct record {
    uint32_t type; /* PERF_RECORD_; an MMAP arrives as PERF_RECORD_MMAP2 */
    uint16_t misc;
    /* The task that the record is about: for a FORK, the child. */
    int32_t pid, tid;
    uint32_t cpu;
    uint64_t time, id;
    union {
        struct sample_record sample;
        struct mmap_record mmap;
        struct {
            int32_t pid, tid;
        } parent; /* FORK, EXIT */
        struct {
            uint64_t cookie, length;
            const void *chain;
        } deferred;       /* RECORD_CALLCHAIN_DEFERRED */
        const char *comm; /* COMM; PERF_RECORD_MISC_COMM_EXEC in `misc` marks an exec */
        uint64_t lost;    /* LOST, LOST_SAMPLES */
    };
};

struct record_layout record_layout_of(const struct perf_event_attr *attr);

/* Decodes one record, header included. Of a type that symtop has no use for, only the common
 * fields are filled. Returns 0, or -EBADMSG where the bytes are too few for the layout. */
int record_decode(const struct record_layout *layout, const void *bytes, size_t size,
                  struct record *record);

#endif
