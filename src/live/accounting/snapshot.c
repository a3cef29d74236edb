#include "snapshot.h"

#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Newer than some headers. Calls since Linux 5.1 have one number on every processor. */
#define CALL_EPOLL_PWAIT2 441
#define CALL_FUTEX_WAITV 449
#define FUTEX_COMMAND_LOCK_PI2 13
/* What glibc's, Rust's and most other mutexes hold while they have waiters. */
#define MUTEX_CONTENDED 2

static size_t read_memory(const struct thread *thread, uint64_t address, void *into, size_t size)
{
    ssize_t got = process_vm_readv(thread->tid, &(struct iovec){into, size}, 1,
                                   &(struct iovec){(void *)(uintptr_t)address, size}, 1, 0);
    return (size_t)MAX(got, 0);
}

struct stack_snapshot snapshot_stack(const struct thread *thread, const struct blocked_call *call,
                                     void *bytes, size_t capacity)
{
    return (struct stack_snapshot){.pc = call->pc,
                                   .sp = call->sp,
                                   .bytes = bytes,
                                   .size = read_memory(thread, call->sp, bytes, capacity),
                                   .capacity = capacity};
}

static bool is_uninterruptible(const struct thread *thread)
{
    struct task_status status;
    return procfs_status(thread->pid, thread->tid, &status) && status.state == 'D';
}

/* By its link, since a stat() of the file itself could hang. */
static enum wait_reason reason_of_descriptor(const struct thread *thread, int fd)
{
    static const struct {
        const char *start;
        enum wait_reason reason;
    } kinds[] = {
        {"socket:", WAIT_NETWORK},
        {"pipe:", WAIT_PIPE},
        {"anon_inode:[timerfd]", WAIT_SLEEP},
        {"anon_inode:", WAIT_CONDITION},
    };
    char path[64], link[32] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", thread->pid, thread->tid, fd);
    if (readlink(path, link, sizeof link - 1) < 0)
        return WAIT_OTHER;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strncmp(link, kinds[i].start, strlen(kinds[i].start)) == 0)
            return kinds[i].reason;
    /* Otherwise it is a named pipe or a terminal. */
    return is_uninterruptible(thread) ? WAIT_DISK : WAIT_PIPE;
}

/* A client with a time limit polls its one socket, where an event loop has several descriptors. */
static enum wait_reason reason_of_poll(const struct thread *thread, const uint64_t *arguments)
{
    struct pollfd only;
    if (!(uint32_t)arguments[1])
        return WAIT_SLEEP;
    bool is_socket = (uint32_t)arguments[1] == 1 &&
                     read_memory(thread, arguments[0], &only, sizeof only) == sizeof only &&
                     reason_of_descriptor(thread, only.fd) == WAIT_NETWORK;
    return is_socket ? WAIT_NETWORK : WAIT_POLL;
}

static enum wait_reason reason_of_futex(const uint64_t *arguments)
{
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    bool is_lock = command == FUTEX_LOCK_PI || command == FUTEX_COMMAND_LOCK_PI2 ||
                   (command == FUTEX_WAIT && (uint32_t)arguments[2] == MUTEX_CONTENDED);
    return is_lock ? WAIT_LOCK : WAIT_CONDITION;
}

/* arm64 has only the newer form of each of these. */
static int64_t newer_form(int64_t number)
{
#ifdef __x86_64__
    static const int64_t pairs[][2] = {{SYS_poll, SYS_ppoll},
                                       {SYS_select, SYS_pselect6},
                                       {SYS_epoll_wait, SYS_epoll_pwait},
                                       {SYS_pause, SYS_rt_sigsuspend},
                                       {SYS_vfork, SYS_clone}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i][0] == number)
            return pairs[i][1];
#endif
    return number;
}

enum wait_reason snapshot_reason(const struct thread *thread, const struct blocked_call *call)
{
    /* A 32-bit program numbers its calls otherwise. */
    switch (call->sp > UINT32_MAX ? newer_form(call->number) : -1) {
    case SYS_futex:
        return reason_of_futex(call->arguments);
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
        return WAIT_LOCK;
    case CALL_FUTEX_WAITV:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
        return WAIT_CONDITION;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return WAIT_SLEEP;
    case SYS_ppoll:
        return reason_of_poll(thread, call->arguments);
    case SYS_pselect6:
        return (uint32_t)call->arguments[0] ? WAIT_POLL : WAIT_SLEEP;
    case SYS_epoll_pwait:
    case CALL_EPOLL_PWAIT2:
    case SYS_io_uring_enter:
        return WAIT_POLL;
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return WAIT_NETWORK;
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_sendfile:
    case SYS_splice:
        return reason_of_descriptor(thread, (int)call->arguments[0]);
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_preadv:
    case SYS_pwritev:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync:
    case SYS_syncfs:
    case SYS_sync_file_range:
    case SYS_msync:
    case SYS_io_getevents:
        return WAIT_DISK;
    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
    case SYS_clone3:
        return WAIT_CHILD;
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
        return WAIT_LOCK; /* that of the address space */
    default:
        return is_uninterruptible(thread) ? WAIT_DISK : WAIT_OTHER;
    }
}
