/* Reading a blocked thread from outside, without stopping it. */
#ifndef LIVE_ACCOUNTING_SNAPSHOT_H
#define LIVE_ACCOUNTING_SNAPSHOT_H

#include <symtop/batch.h>
#include <symtop/procfs.h>
#include <symtop/tasks.h>
#include <symtop/unwind.h>

/* What the system call, its arguments and its descriptor tell. Queries refine it by the frames. */
enum wait_reason snapshot_reason(const struct thread *thread, const struct blocked_call *call);

/* Copies the stack into `bytes`. */
struct stack_snapshot snapshot_stack(const struct thread *thread, const struct blocked_call *call,
                                     void *bytes, size_t capacity);

#endif
