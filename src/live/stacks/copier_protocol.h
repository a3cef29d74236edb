/* What copier.bpf.c and symtop agree on. */
#ifndef LIVE_STACKS_COPIER_PROTOCOL_H
#define LIVE_STACKS_COPIER_PROTOCOL_H

#include <stdint.h>

#define MAX_COPIED_STACK (UINT64_C(256) << 10)
#define MAX_DEEP_THREADS 16384
#define CHUNK_MAGIC 0xfeed57acU
/* A read succeeds or fails whole, so it must not cross a page. */
#define CHUNK_PAGE UINT64_C(4096)
#define CHUNK_PAGES 8

enum chunk_end {
    CHUNK_MORE,
    CHUNK_AT_TOP,
    CHUNK_AT_FAULT,
    CHUNK_AT_LIMIT,
    CHUNK_OVER_BUDGET,
};

struct chunk_header {
    uint64_t stack_pointer, address;
    uint32_t is_first, end;
};

/* A record holds less than 64 KB, so a stack goes in several. Each is sent from `magic` on. */
struct stack_chunk {
    uint32_t unused, magic;
    struct chunk_header header;
    uint8_t bytes[CHUNK_PAGES * CHUNK_PAGE];
};

/* One for each ring. */
struct copy_budget {
    int64_t bytes;
    uint64_t time;
    uint64_t unread; /* bytes in the ring; the reader zeroes it */
};

struct copier_settings {
    uint64_t pid_namespace_device, pid_namespace_inode; /* 0 for the first namespace */
    uint64_t most_unread;
    uint32_t ring_set;
    uint32_t first_output;         /* the index of CPU 0's ring in the outputs and budgets */
    uint32_t kernel_copy;          /* the bytes that the sample itself is sure to hold */
    uint32_t stack_pointer_offset; /* in struct pt_regs */
};

#endif
