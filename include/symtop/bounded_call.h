/* Calls that may never return, such as those into a hung FUSE or NFS mount, or for the memory map
 * of a process that is stuck in one. Each runs on a worker thread, which is abandoned if it makes
 * no progress for a quarter of a second. Calls made on a worker run directly. */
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
    WAIT_NOT_AT_ALL, /* beyond a moment; for a program that is ending */
    WAIT_BRIEFLY,    /* the default */
    WAIT_LONG,       /* ten seconds, where no sampling is held up */
};

/* For the whole process, calls under way included. */
void bounded_calls_set_wait(enum bounded_wait wait);
/* Has this thread's calls wait long, where they would wait briefly. */
void bounded_calls_be_patient(bool patient);
/* How many abandoned calls have returned after all. When it grows, a retry may succeed. */
uint64_t bounded_calls_recovered(void);

#endif
