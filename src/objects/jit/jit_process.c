#include "jit_process.h"

#include "../bounded_io.h"
#include "../safe_open.h"

#include <symtop/procfs.h>
#include <symtop/small_file.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* File times are coarse, and a process that is already gone has no start time to be read. */
#define START_SLACK_S 2
#define UNSEEN_LIFE_S 60

static bool read_start_ticks(int32_t pid, uint64_t *ticks)
{
    struct task_status status;
    bool exists = procfs_status(pid, pid, &status);
    *ticks = exists ? status.start_ticks : 0;
    return exists;
}

/* The last number on a line of the status file, or `otherwise`. */
static long last_number(const char *status, const char *label, long otherwise)
{
    const char *line = strstr(status, label);
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return tab ? strtol(tab, NULL, 10) : otherwise;
}

static enum jit_runtime runtime_of(int32_t pid)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    if (readlink(link, path, sizeof path - 1) < 0)
        return RUNTIME_OTHER;
    if (strncmp(basename(path), "node", 4) == 0)
        return RUNTIME_NODE;
    return strncmp(basename(path), "java", 4) == 0 ? RUNTIME_JVM : RUNTIME_OTHER;
}

/* Held open, since a runtime may write its map as it exits, and its root goes with it. */
static int open_foreign_folder(int32_t pid)
{
    int root = open_process_root(pid), folder = locate_in_root(root, "/tmp");
    close_if_open(root);
    struct stat theirs, ours;
    if (folder >= 0 && cached_stat(folder, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
        theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino) {
        close(folder);
        return -1;
    }
    return folder < 0 ? -1 : folder;
}

struct jit_process jit_process_recorded(int32_t pid)
{
    return (struct jit_process){.pid = pid, .inner_pid = pid, .folder = -1};
}

struct jit_process jit_process_inspect(int32_t pid)
{
    struct jit_process process = jit_process_recorded(pid);
    char status[8192];
    process.not_before = time(NULL) - UNSEEN_LIFE_S;
    if (!read_start_ticks(pid, &process.start_ticks) ||
        small_file_read(status, sizeof status, "/proc/%d/status", pid) <= 0)
        return process;
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    time_t age = uptime.tv_sec - (time_t)(process.start_ticks / (uint64_t)sysconf(_SC_CLK_TCK));
    process.was_seen = true;
    process.not_before = time(NULL) - age - START_SLACK_S;
    process.owner = (uid_t)last_number(status, "\nUid:", 0);
    process.inner_pid = (int32_t)last_number(status, "\nNStgid:", pid);
    process.runtime = runtime_of(pid);
    process.folder = open_foreign_folder(pid);
    return process;
}

bool jit_process_is_alive(const struct jit_process *process)
{
    uint64_t ticks;
    return process->was_seen && read_start_ticks(process->pid, &ticks) &&
           ticks == process->start_ticks;
}

static int check_map(const struct jit_process *process, const struct stat *status)
{
    /* Anyone can create files in /tmp. */
    if (process->was_seen && status->st_uid != process->owner && status->st_uid != 0)
        return -EPERM;
    return status->st_mtime < process->not_before ? -ESTALE : 0;
}

int jit_process_open_map(const struct jit_process *process, struct stat *status)
{
    char path[48];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", process->inner_pid);
    int fd = process->folder < 0 ? open_regular_no_link(AT_FDCWD, path)
                                 : open_regular_no_link(process->folder, basename(path));
    if (fd < 0)
        return fd;
    int refusal = cached_stat(fd, status);
    if (!refusal)
        refusal = check_map(process, status);
    if (refusal)
        bounded_close(fd);
    return refusal ? refusal : fd;
}

bool jit_process_will_write_map(const struct jit_process *process)
{
    static const char flag[] = "-XX:+DumpPerfMapAtExit";
    char arguments[16384];
    uint64_t own_start;
    if (process->runtime != RUNTIME_JVM || !read_start_ticks(getpid(), &own_start) ||
        process->start_ticks < own_start)
        return false;
    ssize_t size = small_file_read(arguments, sizeof arguments, "/proc/%d/cmdline", process->pid);
    return size > 0 && memmem(arguments, (size_t)size, flag, sizeof flag);
}

void jit_process_release(struct jit_process *process)
{
    close_if_open(process->folder);
    process->folder = -1;
}
