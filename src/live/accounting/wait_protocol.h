/* What wakeups.bpf.c, sleeper.bpf.c and symtop agree on. */
#ifndef LIVE_ACCOUNTING_WAIT_PROTOCOL_H
#define LIVE_ACCOUNTING_WAIT_PROTOCOL_H

#include <stdint.h>

#define WAKEUP_MAGIC 0xfeedaa4eU
#define MAX_TRACED_THREADS 262144
#define MAX_SLEEPER_DEPTH 32

struct wakeup_note {
    int32_t tid; /* of the thread that is woken */
    uint16_t has_stack, in_interrupt;
    /* How many wake-ups its waker stands for, in 1024ths; 0 where the waker was not sampled. */
    uint32_t weight;
    char name[16]; /* the waker's */
};

#define WAKER_WEIGHT_UNIT 1024

struct traced_thread {
    uint32_t tick, in_tick; /* the kernel's tick at the last wake-up, and the earlier ones in it */
    uint64_t last_wakeup;
    uint64_t missed_weight; /* of sampled wakers that found the ring full */
};

struct wait_settings {
    uint64_t pid_namespace_inode;                      /* 0 for the first namespace */
    uint32_t frame_pointer_offset, call_number_offset; /* in struct pt_regs */
};

struct sleeper_note {
    uint64_t fp, depth;
    uint64_t addresses[MAX_SLEEPER_DEPTH]; /* return addresses in the kernel, leaf first */
};

#endif
