/* What symtop uses of glibc and musl lacks. musl.mk puts it in front of every source. */
#ifndef BASE_MUSL_H
#define BASE_MUSL_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* musl's allocator gives memory back unasked, and its locks have no kinds. */
#define malloc_trim(pad) ((void)0)
#define mallopt(parameter, value) ((void)0)
#define pthread_rwlockattr_setkind_np(attributes, kind) ((void)0)

#define TEMP_FAILURE_RETRY(call)                                                                   \
    ({                                                                                             \
        long retried;                                                                              \
        while ((retried = (call)) == -1 && errno == EINTR)                                         \
            continue;                                                                              \
        retried;                                                                                   \
    })

static inline struct timespec musl_real_time(clockid_t clock, const struct timespec *time)
{
    const long second = 1000000000;
    struct timespec now, real;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &real);
    long ns = real.tv_nsec + time->tv_nsec - now.tv_nsec + second;
    return (struct timespec){real.tv_sec + time->tv_sec - now.tv_sec - 1 + ns / second,
                             ns % second};
}

#define pthread_cond_clockwait(condition, lock, clock, time)                                       \
    pthread_cond_timedwait(condition, lock, (struct timespec[]){musl_real_time(clock, time)})
#define sem_clockwait(semaphore, clock, time)                                                      \
    sem_timedwait(semaphore, (struct timespec[]){musl_real_time(clock, time)})

/* Before musl 1.2.5. */
#ifndef STATX_BASIC_STATS
#include <linux/stat.h>
#define statx(...) syscall(SYS_statx, __VA_ARGS__)
#endif

#endif
