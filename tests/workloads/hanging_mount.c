/* hanging_mount FILE FOLDER open|read COMMAND...: runs the command in a mount namespace in which
 * FOLDER is a FUSE mount, where every name is FILE. For all other processes, opening it, or reading
 * beyond its first page, hangs until this one gets SIGUSR1. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define FILE_NODE 2
#define MAX_HELD 64

struct fuse_request {
    struct fuse_in_header head;
    union {
        struct fuse_read_in read;
        struct fuse_interrupt_in interrupt;
    };
};

static int device, file;
static pid_t command;
static struct fuse_request held[MAX_HELD];
static volatile sig_atomic_t is_released;

static void reply(uint64_t unique, int error, const void *body, size_t size)
{
    struct fuse_out_header head = {(uint32_t)(sizeof head + size), -error, unique};
    if (writev(device, (struct iovec[]){{&head, sizeof head}, {(void *)body, size}}, 2) < 0)
        perror("reply");
}

static struct fuse_attr attributes(uint64_t node)
{
    return (struct fuse_attr){.ino = node,
                              .size = (uint64_t)lseek(file, 0, SEEK_END),
                              .mode = (node == FILE_NODE ? S_IFREG : S_IFDIR) | 0555,
                              .nlink = 1};
}

static void answer(const struct fuse_request *request)
{
    static char bytes[1 << 20];
    const struct fuse_in_header *head = &request->head;
    if (head->opcode == FUSE_INIT) {
        struct fuse_init_out out = {.major = 7, .minor = 31, .max_write = 4096};
        reply(head->unique, 0, &out, sizeof out);
    } else if (head->opcode == FUSE_LOOKUP) {
        struct fuse_entry_out out = {.nodeid = FILE_NODE,
                                     .entry_valid = 600,
                                     .attr_valid = 600,
                                     .attr = attributes(FILE_NODE)};
        reply(head->unique, 0, &out, sizeof out);
    } else if (head->opcode == FUSE_GETATTR) {
        struct fuse_attr_out out = {.attr_valid = 600, .attr = attributes(head->nodeid)};
        reply(head->unique, 0, &out, sizeof out);
    } else if (head->opcode == FUSE_OPEN) {
        /* Others must not be served from the pages that the command has read. */
        struct fuse_open_out out = {
            .open_flags = FOPEN_KEEP_CACHE | ((pid_t)head->pid == command ? 0 : FOPEN_DIRECT_IO)};
        reply(head->unique, 0, &out, sizeof out);
    } else if (head->opcode == FUSE_READ) {
        ssize_t size = pread(file, bytes, request->read.size, (off_t)request->read.offset);
        reply(head->unique, size < 0 ? EIO : 0, bytes, size < 0 ? 0 : (size_t)size);
    } else if (head->opcode != FUSE_FORGET && head->opcode != FUSE_BATCH_FORGET) {
        reply(head->unique, ENOSYS, NULL, 0);
    }
}

static struct fuse_request *find_held(uint64_t unique)
{
    for (int i = 0; i < MAX_HELD; i++)
        if (held[i].head.unique == unique)
            return &held[i];
    return NULL;
}

static void handle(const struct fuse_request *request, uint32_t hanging_opcode)
{
    const struct fuse_in_header *head = &request->head;
    struct fuse_request *slot =
        find_held(head->opcode == FUSE_INTERRUPT ? request->interrupt.unique : 0);
    if (head->opcode == FUSE_INTERRUPT) {
        if (slot) {
            reply(slot->head.unique, EINTR, NULL, 0);
            slot->head.unique = 0;
        }
    } else if (slot && !is_released && head->opcode == hanging_opcode &&
               (pid_t)head->pid != command &&
               (head->opcode != FUSE_READ || request->read.offset >= 4096)) {
        *slot = *request;
        puts("hanging");
    } else {
        answer(request);
    }
}

static void on_signal(int number)
{
    if (number == SIGCHLD)
        _exit(0);
    is_released = 1;
}

int main(int argc, char **argv)
{
    if (argc < 5 || unshare(CLONE_NEWNS) < 0 || mount("", "/", "", MS_REC | MS_PRIVATE, NULL) < 0)
        return 2;
    char options[96];
    setlinebuf(stdout);
    file = open(argv[1], O_RDONLY | O_CLOEXEC);
    device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    if (mount("hanging", argv[2], "fuse", 0, options) < 0)
        return perror("mount"), 1;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_signal}, NULL);
    command = fork();
    if (command == 0)
        _exit(execv(argv[4], argv + 4));
    for (;;) {
        static struct fuse_request requests[FUSE_MIN_READ_BUFFER / sizeof *held * 2];
        if (read(device, requests, sizeof requests) > 0)
            handle(requests, strcmp(argv[3], "open") == 0 ? FUSE_OPEN : FUSE_READ);
        else if (errno != EINTR)
            return 1;
        for (int i = 0; is_released && i < MAX_HELD; i++) {
            if (held[i].head.unique)
                answer(&held[i]);
            held[i].head.unique = 0;
        }
    }
}
