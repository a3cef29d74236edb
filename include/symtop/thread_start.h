#ifndef SYMTOP_THREAD_START_H
#define SYMTOP_THREAD_START_H

#include <pthread.h>

/* Starts a named thread that blocks every signal but faults, which leaves the terminal's signals
 * to the main thread. Returns 0 or a negative errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

#endif
