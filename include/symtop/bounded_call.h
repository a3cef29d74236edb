/* Calls that may never return, such as those into a hung FUSE or NFS mount, or for the memory map
 * of a process that is stuck in one. Each runs on a worker thread, which is abandoned once it has
 * been blocked for as long as the caller can wait. Calls made on a worker run directly. */
#ifndef SYMTOP_BOUNDED_CALL_H
#define SYMTOP_BOUNDED_CALL_H

#include <stdbool.h>
#include <stdint.h>

struct bounded_work {
    void (*run)(void *argument);
    /* Frees the argument and any result. It is called only if bounded_call() returns false: then or
     * much later, and whether or not `run` was. */
    void (*discard)(void *argument);
};

/* Returns whether the work finished. `argument` must own all that it points to. `key` stands for
 * what might hang: while a call with that key is stuck, others fail at once. */
bool bounded_call(const struct bounded_work *work, void *argument, uint64_t key);

enum bounded_wait {
    WAIT_AS_OTHERS, /* for a thread: it follows the process */
    WAIT_A_MOMENT,  /* 60 ms, in which no ring fills at the usual rates */
    WAIT_BRIEFLY,   /* 0.5 s, the default */
    WAIT_LONG,      /* 3 s */
    WAIT_VERY_LONG, /* 10 s */
};

/* For the whole process, calls under way included. Any but the default overrules the threads'. */
void bounded_calls_set_wait(enum bounded_wait wait);
/* Returns the calling thread's earlier setting. */
enum bounded_wait bounded_calls_set_thread_wait(enum bounded_wait wait);
/* How many abandoned calls have returned after all. When it grows, a retry may succeed. */
uint64_t bounded_calls_recovered(void);

#endif
