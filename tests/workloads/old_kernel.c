/* Preloaded, makes the kernel answer as Linux 5.4 does: later system calls are absent, and later
 * perf_event features are refused, which is noted on stderr.
 *
 *   PERF_ERRNO=N   perf_event_open always fails so
 *   PARANOID=FILE  is read in place of kernel.perf_event_paranoid */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Where each list ended in 5.4. */
#define LAST_SYSTEM_CALL 435 /* clone3 */
#define FLAG_BITS 32         /* aux_output */
#define SAMPLE_BITS 20       /* PERF_SAMPLE_PHYS_ADDR */
#define READ_FORMAT_BITS 4   /* PERF_FORMAT_GROUP */

__attribute__((constructor)) static void hide_system_calls(void)
{
    const char *code = getenv("PERF_ERRNO");
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LAST_SYSTEM_CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K,
                 code ? SECCOMP_RET_ERRNO | (unsigned)atoi(code) : SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        abort();
}

static const char *find_novelty(const struct perf_event_attr *attr)
{
    uint64_t flags;
    memcpy(&flags, (const char *)attr + offsetof(struct perf_event_attr, read_format) + 8, 8);
    if (flags >> FLAG_BITS)
        return "flags";
    if (attr->read_format >> READ_FORMAT_BITS)
        return "read_format";
    if (attr->sample_type >> SAMPLE_BITS || (attr->inherit && attr->sample_type & PERF_SAMPLE_READ))
        return "sample_type";
    for (size_t i = PERF_ATTR_SIZE_VER5; i < attr->size; i++)
        if (((const char *)attr)[i])
            return "size";
    return NULL;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    void *words[6];
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, void *);
    va_end(list);
    const char *novelty = number == SYS_perf_event_open ? find_novelty(words[0]) : NULL;
    if (novelty) {
        dprintf(STDERR_FILENO, "old kernel: refused %s\n", novelty);
        errno = EINVAL;
        return -1;
    }
    long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int open(const char *path, int flags, ...)
{
    va_list list;
    va_start(list, flags);
    mode_t mode = va_arg(list, mode_t);
    va_end(list);
    const char *stand_in = getenv("PARANOID");
    if (stand_in && strcmp(path, "/proc/sys/kernel/perf_event_paranoid") == 0)
        path = stand_in;
    return openat(AT_FDCWD, path, flags, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
