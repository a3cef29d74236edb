/* Reads a live process from outside, without stopping it. Any of these calls can block. */
#ifndef RUNTIMES_PROCESS_MEMORY_H
#define RUNTIMES_PROCESS_MEMORY_H

#include "bpf/protocol.h"
#include "remote.h"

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

/* As in struct runtime_thread. */
uint64_t process_thread_pointer(struct remote *memory, int32_t tid);

/* Returns false where the process is gone or may not be inspected. `parent` may be NULL. */
bool process_image_key(int32_t pid, struct image_key *key, int32_t *parent);

#endif
