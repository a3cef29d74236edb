#include <symtop/clock.h>
#include <symtop/procfs.h>
#include <symtop/small_file.h>
#include <symtop/text.h>
#include <symtop/units.h>

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The kernel's PF_EXITING, which is set before the EXIT record is written. */
#define FLAG_EXITING 4
#define FLAG_KERNEL_THREAD 0x200000

/* Fields of the stat file, numbered as in proc(5). */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_THREADS = 20,
    FIELD_START = 22,
};

static void list_ids(const char *path, struct id_list *ids)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    uint64_t id;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (parse_count(entry->d_name, INT32_MAX, &id))
            vec_push(ids, (int32_t)id);
    closedir(folder);
}

void procfs_processes(struct id_list *pids)
{
    list_ids("/proc", pids);
}

void procfs_kernel_threads(struct id_list *pids)
{
    /* In a pid namespace, that id is an ordinary process's. */
    struct task_status status;
    if (!procfs_status(KTHREADD, KTHREADD, &status) || !status.is_kernel_thread)
        return;
    FILE *list = fopen("/proc/2/task/2/children", "re");
    if (!list)
        return;
    uint64_t id;
    for (char word[16]; fscanf(list, "%15s", word) == 1;)
        if (parse_count(word, INT32_MAX, &id))
            vec_push(pids, (int32_t)id);
    fclose(list);
}

void procfs_threads(int32_t pid, struct id_list *tids)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    list_ids(path, tids);
}

/* procfs counts from boot, suspended time included. */
static uint64_t time_of_tick(uint64_t ticks)
{
    struct timespec boot;
    clock_gettime(CLOCK_BOOTTIME, &boot);
    uint64_t since_boot = (uint64_t)boot.tv_sec * NS_PER_S + (uint64_t)boot.tv_nsec;
    uint64_t then = ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
    uint64_t age = since_boot - MIN(then, since_boot), now = clock_now();
    return now > age ? now - age : 1;
}

bool procfs_status(int32_t pid, int32_t tid, struct task_status *status)
{
    char text[1024];
    if (small_file_read(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid) <= 0)
        return false;
    /* The name may hold brackets and spaces itself. */
    char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || !at || strlen(at) < 3)
        return false;
    *at = '\0';
    *status = (struct task_status){.state = at[2]};
    text_copy(status->name, sizeof status->name, name + 1);

    uint64_t fields[FIELD_START + 1];
    at += 3;
    for (int i = FIELD_STATE + 1; i <= FIELD_START; i++)
        fields[i] = strtoull(at, &at, 10);
    status->exiting = fields[FIELD_FLAGS] & FLAG_EXITING;
    status->is_kernel_thread = fields[FIELD_FLAGS] & FLAG_KERNEL_THREAD;
    status->parent_pid = (int32_t)fields[FIELD_PARENT];
    status->threads = (uint32_t)fields[FIELD_THREADS];
    status->start_ticks = fields[FIELD_START];
    status->started = time_of_tick(fields[FIELD_START]);
    return true;
}

bool procfs_process_lives(int32_t pid, struct task_status *status)
{
    /* A main thread that has exited stays as a zombie while the others run. */
    return procfs_status(pid, pid, status) && (!status->exiting || status->threads > 1);
}

/* The number in a column of a line of the status file. Newlines in the name come escaped. */
static long status_number(int32_t tid, const char *label, int column, long otherwise)
{
    char text[512];
    small_file_read(text, sizeof text, "/proc/%d/status", tid);
    char *at = strstr(text, label);
    if (!at)
        return otherwise;
    at += strlen(label);
    while (column-- > 0)
        strtol(at, &at, 10);
    return strtol(at, NULL, 10);
}

int32_t procfs_process_of(int32_t tid)
{
    return (int32_t)status_number(tid, "\nTgid:", 0, 0);
}

uid_t procfs_user(int32_t pid)
{
    return (uid_t)status_number(pid, "\nUid:", 1, -1);
}

uint64_t procfs_resident_bytes(int32_t pid)
{
    char text[128] = "";
    small_file_read(text, sizeof text, "/proc/%d/statm", pid);
    uint64_t pages = strtoull(text + strcspn(text, " "), NULL, 10);
    return pages * (uint64_t)getpagesize();
}

int procfs_blocked_at(int32_t pid, int32_t tid, struct blocked_call *call)
{
    char text[256];
    int length = small_file_read(text, sizeof text, "/proc/%d/task/%d/syscall", pid, tid);
    if (length < 0)
        return length;
    /* The line is "running", or a number, any arguments, the stack pointer and the pc. */
    char *at;
    *call = (struct blocked_call){.number = strtoll(text, &at, 10)};
    if (at == text)
        return -EAGAIN;
    for (size_t i = 0; call->number >= 0 && i < COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->sp = strtoull(at, &at, 16);
    call->pc = strtoull(at, &at, 16);
    return 0;
}
