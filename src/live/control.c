#include "control.h"

#include <symtop/memory.h>
#include <symtop/text.h>
#include <symtop/units.h>

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static int check_descriptor(int fd, bool for_replies, struct error *error)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0)
        return error_set(error, EBADF,
                         "control descriptor %d is not open; pass it to symtop, as in `%d<>FIFO`",
                         fd, fd);
    if ((flags & O_ACCMODE) == (for_replies ? O_RDONLY : O_WRONLY))
        return error_set(error, EBADF,
                         "control descriptor %d is not open for %s; is it the other end?", fd,
                         for_replies ? "writing" : "reading");
    return 0;
}

static int take_descriptor(const char *text, bool for_replies, int *fd, struct error *error)
{
    uint64_t number;
    if (!parse_count(text, INT_MAX, &number))
        return error_set(error, EINVAL, "--control: '%s' is no descriptor number", text);
    *fd = (int)number;
    return check_descriptor(*fd, for_replies, error);
}

static int open_fifo(const char *path, int *fd, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
        return error_set(error, EBADF, "%s is no FIFO; make one with mkfifo", path);
    /* Holding both ends lets clients open and close it for each command. */
    *fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return *fd < 0
               ? error_set(error, EBADF, "cannot open the FIFO %s: %m; make it with mkfifo", path)
               : 0;
}

int control_open(struct control *control, const char *channel, struct error *error)
{
    char *copy = mem_strdup(channel), *ack = copy;
    const char *kind = text_trim(strsep(&ack, ":"));
    char *commands = strsep(&ack, ",");
    int result;
    if (commands && strcasecmp(kind, "fd") == 0) {
        result = take_descriptor(commands, false, &control->fd, error);
        if (result == 0 && ack)
            result = take_descriptor(ack, true, &control->ack_fd, error);
    } else if (commands && strcasecmp(kind, "fifo") == 0) {
        control->owns_fds = true;
        result = open_fifo(text_trim(commands), &control->fd, error);
        if (result == 0 && ack)
            result = open_fifo(text_trim(ack), &control->ack_fd, error);
    } else {
        result = error_set(error, EINVAL,
                           "--control takes fd:CTL[,ACK] or fifo:CTL[,ACK], not '%s'", channel);
    }
    free(copy);
    return result;
}

int control_open_one_byte(struct control *control, int fd, int ack_fd, struct error *error)
{
    *control = (struct control){.fd = fd, .ack_fd = ack_fd, .one_byte = true};
    int result = check_descriptor(fd, false, error);
    return result < 0 || ack_fd < 0 ? result : check_descriptor(ack_fd, true, error);
}

void control_close(struct control *control)
{
    if (control->owns_fds && control->fd >= 0)
        close(control->fd);
    if (control->owns_fds && control->ack_fd >= 0)
        close(control->ack_fd);
    *control = CONTROL_NONE;
}

static struct control_command parse_line(char *line)
{
    static const char *const words[] = {
        [CONTROL_ENABLE] = "enable", [CONTROL_DISABLE] = "disable", [CONTROL_SNAPSHOT] = "snapshot",
        [CONTROL_STOP] = "stop",     [CONTROL_PING] = "ping",       [CONTROL_EVLIST] = "evlist"};
    size_t length = strcspn(line, " \t");
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (length == strlen(words[i]) && strncasecmp(line, words[i], length) == 0)
            return (struct control_command){(enum control_action)i, text_trim(line + length)};
    return (struct control_command){CONTROL_UNKNOWN, line};
}

static bool parse_byte(struct control *control, char byte, struct control_command *command)
{
    control->pending[0] = byte;
    int letter = tolower((unsigned char)byte);
    if (letter == 'r' || letter == 'p')
        *command = (struct control_command){letter == 'r' ? CONTROL_ENABLE : CONTROL_DISABLE, ""};
    else
        *command = (struct control_command){CONTROL_UNKNOWN, control->pending};
    /* `echo r` sends a newline too. */
    return byte && !isspace((unsigned char)byte);
}

bool control_feed(struct control *control, char byte, struct control_command *command)
{
    if (control->one_byte)
        return parse_byte(control, byte, command);
    if (byte != '\n' && byte != '\0') {
        if (control->length < CONTROL_MAX_COMMAND)
            control->pending[control->length++] = byte;
        else
            control->too_long = true;
        return false;
    }
    control->pending[control->length] = '\0';
    char *line = text_trim(control->pending);
    *command =
        control->too_long ? (struct control_command){CONTROL_UNKNOWN, line} : parse_line(line);
    control->length = 0;
    control->too_long = false;
    return *line;
}

void control_read(struct control *control)
{
    ssize_t length = read(control->fd, control->input, sizeof control->input);
    if (length < 0 && errno == EAGAIN)
        return;
    /* The end of the input ends a command too. */
    if ((control->has_ended = length <= 0))
        control->input[0] = '\n';
    control->input_size = (size_t)MAX(length, 1);
    control->input_used = 0;
}

bool control_next(struct control *control, struct control_command *command)
{
    while (control->input_used < control->input_size)
        if (control_feed(control, control->input[control->input_used++], command))
            return true;
    if (control->has_ended)
        control_close(control);
    return false;
}

bool control_reply(const struct control *control)
{
    if (control->ack_fd < 0)
        return true;
    /* perf sends the terminating NUL too, and clients count on five bytes. */
    static const char reply[] = "ack\n";
    size_t size = control->one_byte ? 1 : sizeof reply;
    return poll(&(struct pollfd){.fd = control->ack_fd, .events = POLLOUT}, 1, 0) == 1 &&
           write(control->ack_fd, reply, size) == (ssize_t)size;
}
