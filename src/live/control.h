/* A channel on which another program steers the run, in perf's protocol or the one-byte one. */
#ifndef LIVE_CONTROL_H
#define LIVE_CONTROL_H

#include <symtop/error.h>

#include <stdbool.h>
#include <stddef.h>

#define CONTROL_MAX_COMMAND 255

enum control_action {
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_SNAPSHOT,
    CONTROL_STOP,
    CONTROL_PING,
    CONTROL_EVLIST,
    CONTROL_UNKNOWN, /* the argument is the whole text */
};

struct control_command {
    enum control_action action;
    const char *argument; /* "" for none */
};

struct control {
    int fd, ack_fd; /* or -1 */
    bool one_byte, owns_fds, too_long;
    size_t length;
    char pending[CONTROL_MAX_COMMAND + 1];
    char input[512]; /* read, and fed up to input_used */
    size_t input_size, input_used;
    bool has_ended;
};

#define CONTROL_NONE ((struct control){.fd = -1, .ack_fd = -1})

/* From "fd:CTL[,ACK]" or "fifo:CTL[,ACK]". Fails with -EINVAL for other text. */
int control_open(struct control *control, const char *channel, struct error *error);
int control_open_one_byte(struct control *control, int fd, int ack_fd, struct error *error);
void control_close(struct control *control);

/* Takes the next byte from the channel. Returns true where it completes a command, which is valid
 * until the next call. */
bool control_feed(struct control *control, char byte, struct control_command *command);

/* Call it when `fd` is readable, and control_next() has returned false. */
void control_read(struct control *control);
/* Takes the next command of what was read. After the input's last, it closes the channel. */
bool control_next(struct control *control, struct control_command *command);

/* Returns false if the reply could not be sent without waiting. */
bool control_reply(const struct control *control);

#endif
