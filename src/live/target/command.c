#include "command.h"

#include <symtop/clock.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT_OUTPUT ((size_t)256 * 1024)
#define GRACE_NS (5 * NS_PER_S)

static _Noreturn void run_child(char *const *arguments, enum command_streams streams, int gate_fd,
                                int output_fd)
{
    /* Even a symtop that is killed leaves no command behind. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (streams == STREAMS_TO_STDERR)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (streams == STREAMS_KEPT) {
        setsid();
        if (isatty(STDIN_FILENO))
            dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(output_fd, STDOUT_FILENO);
        dup2(output_fd, STDERR_FILENO);
    }
    char go;
    if (read(gate_fd, &go, 1) == 1) {
        execvp(arguments[0], arguments);
        int failure = errno;
        send(gate_fd, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(STATUS_NOT_FOUND);
}

static void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

int command_prepare(struct command *command, char *const *arguments, enum command_streams streams,
                    struct error *error)
{
    int gate[2] = {-1, -1}, output[2] = {-1, -1};
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0 &&
        (streams != STREAMS_KEPT || pipe2(output, O_CLOEXEC) == 0))
        pid = fork();
    if (pid == 0) {
        close(gate[0]);
        run_child(arguments, streams, gate[1], output[1]);
    }
    int result = pid < 0 ? error_set(error, errno, "cannot start %s: %m", arguments[0]) : 0;
    close_once(&gate[1]);
    close_once(&output[1]);
    command->pid = MAX(pid, 0);
    command->program = arguments[0];
    command->gate_fd = gate[0];
    command->output_fd = output[0];
    return result;
}

enum exit_status command_start(struct command *command, struct error *error)
{
    int failure = 0;
    send(command->gate_fd, "", 1, MSG_NOSIGNAL);
    /* A successful exec closes the other end. */
    ssize_t length = TEMP_FAILURE_RETRY(read(command->gate_fd, &failure, sizeof failure));
    close_once(&command->gate_fd);
    if (length != sizeof failure)
        return STATUS_OK;
    if (failure != ENOENT) {
        error_set(error, failure, "cannot run %s: %s; it must be an executable file",
                  command->program, strerror(failure));
        return STATUS_CANNOT_RUN;
    }
    error_set(error, failure, "command not found: %s; check %s", command->program,
              strchr(command->program, '/') ? "the path, and a script's #! line"
                                            : "the spelling and PATH, or give its path");
    return STATUS_NOT_FOUND;
}

bool command_reap(struct command *command)
{
    if (command->pid && !command->reaped)
        command->reaped = waitpid(command->pid, &command->wait_status, WNOHANG) == command->pid;
    return command->reaped;
}

int command_exit_status(const struct command *command)
{
    int status = command->wait_status;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void command_describe_end(const struct command *command, char *text, size_t size)
{
    int status = command->wait_status;
    if (WIFSIGNALED(status))
        snprintf(text, size, "was killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(text, size, "exited with status %d", WEXITSTATUS(status));
}

void command_read_output(struct command *command)
{
    char chunk[65536];
    ssize_t length = read(command->output_fd, chunk, sizeof chunk);
    if (length <= 0) {
        close_once(&command->output_fd);
        return;
    }
    pthread_mutex_lock(&command->lock);
    vec_reserve(&command->output, command->output.count + (size_t)length);
    memcpy(command->output.items + command->output.count, chunk, (size_t)length);
    command->output.count += (size_t)length;
    if (command->output.count > 2 * KEPT_OUTPUT) {
        memmove(command->output.items, command->output.items + command->output.count - KEPT_OUTPUT,
                KEPT_OUTPUT);
        command->output.count = KEPT_OUTPUT;
    }
    pthread_mutex_unlock(&command->lock);
}

char *command_copy_output(struct command *command, size_t *size)
{
    pthread_mutex_lock(&command->lock);
    *size = MIN(command->output.count, KEPT_OUTPUT);
    char *copy = mem_resize(NULL, *size, 1);
    if (*size)
        memcpy(copy, command->output.items + command->output.count - *size, *size);
    pthread_mutex_unlock(&command->lock);
    return copy;
}

static void ask_to_end(pid_t pid)
{
    kill(pid, SIGTERM);
    kill(pid, SIGCONT);
}

bool command_terminate(struct command *command, const struct id_list *descendants)
{
    if (!command->pid)
        return true;
    if (!command_reap(command))
        ask_to_end(command->pid);
    vec_each (pid, descendants)
        if (*pid != command->pid)
            ask_to_end(*pid);

    /* Its last words are read, so that it does not block on them. */
    for (uint64_t deadline = clock_now() + GRACE_NS; clock_now() < deadline;) {
        if (command_reap(command))
            return true;
        if (poll(&(struct pollfd){.fd = command->output_fd, .events = POLLIN}, 1, 2) > 0)
            command_read_output(command);
    }
    kill(command->pid, SIGKILL);
    waitpid(command->pid, &command->wait_status, 0);
    command->reaped = true;
    return false;
}

void command_release(struct command *command)
{
    close_once(&command->gate_fd);
    command_terminate(command, &(struct id_list){0});
    close_once(&command->output_fd);
    vec_free(&command->output);
}
