/* Where a process keeps its JIT map, and which file there may be believed. */
#ifndef OBJECTS_JIT_JIT_PROCESS_H
#define OBJECTS_JIT_JIT_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum jit_runtime {
    RUNTIME_OTHER,
    RUNTIME_NODE,
    RUNTIME_JVM,
};

struct jit_process {
    int32_t pid, inner_pid; /* the second as its own pid namespace has it */
    int folder;             /* its /tmp, where that is not ours; else -1 */
    bool was_seen;          /* procfs told about it, so the next two are known */
    uid_t owner;
    uint64_t start_ticks;
    time_t not_before; /* an older map was left by an earlier process with this pid */
    enum jit_runtime runtime;
};

/* For a process of a recording, of which nothing but the pid is known. */
struct jit_process jit_process_recorded(int32_t pid);
struct jit_process jit_process_inspect(int32_t pid);
bool jit_process_is_alive(const struct jit_process *process);
/* Returns a descriptor; -ENOENT, -ESTALE, or another errno for a file that is refused. */
int jit_process_open_map(const struct jit_process *process, struct stat *status);
/* Whether it is a JVM that started during this run, and was told to write a map as it exits. */
bool jit_process_will_write_map(const struct jit_process *process);
void jit_process_release(struct jit_process *process);

#endif
