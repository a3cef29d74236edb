/* The thread that takes signals. It does nothing that can block, so SIGINT, SIGTERM or SIGHUP ends
 * symtop within 10 s whatever else is stuck, and a second one ends it at once. If an output is
 * still pending then (see pending_output.h), it says so and the status is 1. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <symtop/error.h>

/* Each may be NULL. They run on the signals' thread, and must not block. */
struct signal_handlers {
    void *context;
    void (*stop)(void *context);
    /* Half the time is used: give up on whatever the output can do without. */
    void (*stop_waiting)(void *context);
    void (*dump)(void *context);        /* SIGUSR2 */
    void (*child_ended)(void *context); /* SIGCHLD */
};

/* Call it on the main thread, before any other exists. It also ignores SIGPIPE and SIGXFSZ. */
int signals_start(struct error *error);

/* Signals that found no handlers are delivered now. After a call with NULL, none runs. */
void signals_set_handlers(const struct signal_handlers *wanted);

/* Ends symtop without waiting for its other threads. `status` holds if no output is pending. */
_Noreturn void exit_without_waiting(int status);

#endif
