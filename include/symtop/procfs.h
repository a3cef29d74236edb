/* What procfs tells of tasks. Any of them can be gone by the next line of code. */
#ifndef SYMTOP_PROCFS_H
#define SYMTOP_PROCFS_H

#include <symtop/vec.h>

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define COMM_SIZE 16

struct id_list {
    int32_t *items;
    size_t count, capacity;
};

struct task_status {
    char name[COMM_SIZE];
    char state;   /* R, S, D and so on */
    bool exiting; /* or a zombie: its EXIT record may be written already */
    bool is_kernel_thread;
    int32_t parent_pid;
    uint32_t threads;
    uint64_t started;     /* on the records' clock, to a tick */
    uint64_t start_ticks; /* since boot; with the id, it identifies the task */
};

/* The parent of all kernel threads. */
#define KTHREADD 2

/* These append, for use with the vec macros. */
void procfs_processes(struct id_list *pids);
/* The children of kthreadd, where the kernel lists children. */
void procfs_kernel_threads(struct id_list *pids);
void procfs_threads(int32_t pid, struct id_list *tids);

bool procfs_status(int32_t pid, int32_t tid, struct task_status *status);
/* Gives the status of its main thread. */
bool procfs_process_lives(int32_t pid, struct task_status *status);
/* The process that a thread belongs to, or 0 where there is no such thread. */
int32_t procfs_process_of(int32_t tid);
/* The effective user, or (uid_t)-1. */
uid_t procfs_user(int32_t pid);

/* 0 for a kernel thread, and for a process that has exited. */
uint64_t procfs_resident_bytes(int32_t pid);

struct blocked_call {
    int64_t number; /* of the system call; negative in none, as in a page fault */
    uint64_t arguments[6];
    uint64_t sp, pc;
};

/* Where a blocked thread left user space. -EAGAIN while it runs. */
int procfs_blocked_at(int32_t pid, int32_t tid, struct blocked_call *call);

/* The length of a path that the kernel gave, less any " (deleted)". */
size_t procfs_undeleted_length(const char *path);

/* The rest need the process's memory lock, and give up if it is held for long (bounded_call.h). */

/* The last part of argv[0], which unlike the name is not cut to 15 bytes. */
void procfs_program(int32_t pid, char *name, size_t size);
/* Its arguments with spaces between them, as ps shows them; "" for a kernel thread. */
void procfs_command_line(int32_t pid, char *text, size_t size);
/* Whether exactly this range is a mapping of a deleted file. */
bool procfs_maps_deleted_file(int32_t pid, uint64_t start, uint64_t end);

struct procfs_mapping {
    uint64_t start, end, file_offset, inode;
    uint32_t major, minor;
    bool executable;
    const char *path;
};

struct procfs_maps {
    VEC(struct procfs_mapping) mappings;
    char *text;
};

/* Returns 0 or a negative errno, such as -ETIMEDOUT. Free `maps` in either case. */
int procfs_maps_read(int32_t pid, struct procfs_maps *maps);
void procfs_maps_free(struct procfs_maps *maps);

#endif
