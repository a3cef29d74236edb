/* The thread that steers a live run: requests, control commands, timers, and the run's end. It
 * touches no file of the output, and leaves those to the writer. */
#ifndef LIVE_SUPERVISOR_H
#define LIVE_SUPERVISOR_H

#include "control.h"
#include "output/writer.h"
#include "sampling_gaps.h"
#include "target/command.h"

#define CONTROL_CHANNELS 2

/* All of it outlives the supervisor. */
struct supervisor_setup {
    struct engine *engine;
    const struct live_options *options;
    const struct target *target;
    const struct plan *plan;
    struct command *command;
    struct control *controls; /* CONTROL_CHANNELS of them */
    struct monitor *monitor;
    struct readers *readers;
    struct writer *writer;
    struct sampling_gaps *gaps;
    int wake_fd; /* an eventfd, for whoever has something for the supervisor to check */
};

struct supervisor;

struct supervisor *supervisor_start(const struct supervisor_setup *setup, uint64_t origin,
                                    struct error *error);
/* Thread-safe, and never blocks. */
void supervisor_request(struct supervisor *supervisor, enum live_request request);
/* Ends the run, if nothing else has. Returns what live_finish() does. */
int supervisor_finish(struct supervisor *supervisor, struct error *error);
void supervisor_free(struct supervisor *supervisor);

#endif
