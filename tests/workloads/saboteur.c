/* For LD_PRELOAD. With SABOTAGE="NAME N", the Nth call of that function and all later ones fail;
 * "alloc" stands for the allocators. Says so on stderr at the first failure. */
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

static char victim[32];
static atomic_long calls_left;
static _Thread_local bool is_spared __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void read_orders(void)
{
    const char *orders = getenv("SABOTAGE"), *space = orders ? strchr(orders, ' ') : NULL;
    if (space) {
        calls_left = strtol(space, NULL, 10);
        snprintf(victim, sizeof victim, "%.*s", (int)(space - orders), orders);
    }
    unsetenv("SABOTAGE"); /* spares a launched command */
}

static bool fails(const char *name, int code)
{
    static const char note[] = "saboteur: struck\n";
    long left = is_spared || strcmp(name, victim) != 0 ? 1 : --calls_left;
    if (left > 0 || (left == 0 && write(STDERR_FILENO, note, sizeof note - 1) == 0))
        return false;
    errno = code;
    return true;
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

void *malloc(size_t size)
{
    return fails("alloc", ENOMEM) ? NULL : __libc_malloc(size);
}
void *calloc(size_t count, size_t size)
{
    return fails("alloc", ENOMEM) ? NULL : __libc_calloc(count, size);
}
void *realloc(void *block, size_t size)
{
    return fails("alloc", ENOMEM) ? NULL : __libc_realloc(block, size);
}
/* glibc 2.36 crashes where an allocation fails while it reads nsswitch.conf. */
int getpwuid_r(uid_t uid, struct passwd *entry, char *room, size_t size, struct passwd **found)
{
    is_spared = true;
    int result = REAL(getpwuid_r)(uid, entry, room, size, found);
    is_spared = false;
    return result;
}
int pipe2(int fds[2], int flags)
{
    return fails("pipe2", EMFILE) ? -1 : REAL(pipe2)(fds, flags);
}
int eventfd(unsigned value, int flags)
{
    return fails("eventfd", EMFILE) ? -1 : REAL(eventfd)(value, flags);
}
pid_t fork(void)
{
    return fails("fork", EAGAIN) ? -1 : REAL(fork)();
}
int poll(struct pollfd *fds, nfds_t count, int timeout)
{
    return fails("poll", ENOMEM) ? -1 : REAL(poll)(fds, count, timeout);
}
int epoll_ctl(int set, int action, int fd, struct epoll_event *event)
{
    return fails("epoll_ctl", ENOMEM) ? -1 : REAL(epoll_ctl)(set, action, fd, event);
}
int epoll_wait(int set, struct epoll_event *events, int count, int timeout)
{
    return fails("epoll_wait", EBADF) ? -1 : REAL(epoll_wait)(set, events, count, timeout);
}
ssize_t pread(int fd, void *into, size_t size, off_t offset)
{
    return fails("pread", EIO) ? -1 : REAL(pread)(fd, into, size, offset);
}
int rename(const char *from, const char *to)
{
    return fails("rename", EIO) ? -1 : REAL(rename)(from, to);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
                   void *argument)
{
    return fails("pthread_create", EAGAIN) ? EAGAIN
                                           : REAL(pthread_create)(thread, attr, run, argument);
}

long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_perf_event_open && fails("perf_event_open", ENOMEM))
        return -1;
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
