/* Reads a live process from outside, without stopping it. A read waits for the process's memory
 * lock, so all but the first of these can block. */
#ifndef SYMTOP_PROCESS_MEMORY_H
#define SYMTOP_PROCESS_MEMORY_H

#include <symtop/remote.h>

/* One read, which gives up if the lock is held for long (bounded_call.h). */
bool process_memory_read_once(int32_t pid, uint64_t address, void *into, size_t size);

struct process_memory;

struct process_memory *process_memory_new(void);
void process_memory_free(struct process_memory *memory);

/* Until the next call, each page is read once. That saves system calls, and keeps what lies
 * together of one moment. */
struct remote *process_memory_open(struct process_memory *memory, int32_t pid, int32_t tid);
/* -EPERM or -ESRCH if a read since then was refused or found no process; otherwise 0. */
int process_memory_failure(const struct process_memory *memory);
/* The thread that is reading will never return from its read. Any thread may call it. */
void process_memory_abandon(struct process_memory *memory);

/* FS base or TPIDR_EL0, or 0. On arm64 it is a little lower, within the C library's struct for the
 * thread. */
uint64_t process_thread_pointer(struct remote *memory, int32_t tid);

#endif
