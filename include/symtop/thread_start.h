#ifndef SYMTOP_THREAD_START_H
#define SYMTOP_THREAD_START_H

#include <symtop/error.h>

#include <pthread.h>
#include <stdbool.h>

/* Starts a named thread that blocks every signal but faults, which leaves the terminal's signals
 * to the main thread. Returns 0 or a negative errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
/* Words what thread_start() returned, and returns it. */
int thread_start_failure(int result, struct error *error);
/* Lets a handler run even when this thread's stack has overflowed; thread_start() does it by
 * itself. Returns false where the thread has such a stack already, as under a sanitizer. */
bool thread_use_signal_stack(void *bytes, size_t size);

#endif
