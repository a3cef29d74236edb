/* A launched command. It is forked first and held before its exec, so that it inherits none of
 * symtop's limits, signal settings or counters, and so that no instruction of it goes unseen. */
#ifndef LIVE_TARGET_COMMAND_H
#define LIVE_TARGET_COMMAND_H

#include <symtop/live_options.h>
#include <symtop/procfs.h>

#include <pthread.h>

enum command_streams {
    STREAMS_SHARED,
    STREAMS_TO_STDERR, /* stdout carries a file */
    STREAMS_KEPT,      /* for the screen, which the command cannot reach */
};

struct command {
    pid_t pid; /* 0 where there is none */
    const char *program;
    int gate_fd, output_fd; /* or -1 */
    bool reaped;
    int wait_status;
    pthread_mutex_t lock; /* guards the output */
    VEC(char) output;
};

#define COMMAND_NONE                                                                               \
    ((struct command){.gate_fd = -1, .output_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER})

int command_prepare(struct command *command, char *const *arguments, enum command_streams streams,
                    struct error *error);
/* Lets it exec. Returns STATUS_OK, STATUS_NOT_FOUND or STATUS_CANNOT_RUN. */
enum exit_status command_start(struct command *command, struct error *error);

/* Whether it has ended. */
bool command_reap(struct command *command);
int command_exit_status(const struct command *command);
void command_describe_end(const struct command *command, char *text, size_t size);

/* Call it when output_fd is readable. */
void command_read_output(struct command *command);
char *command_copy_output(struct command *command, size_t *size);

/* Asks it and its descendants to end. Returns false if it had to be killed. */
bool command_terminate(struct command *command, const struct id_list *descendants);
void command_release(struct command *command);

#endif
