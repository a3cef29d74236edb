/* Samples of a child that is stopped under ptrace. */
#ifndef TESTS_TRACED_H
#define TESTS_TRACED_H

#include <symtop/unwind.h>

#include <sys/types.h>

/* Leaves the child stopped at its first instruction. Returns -1 if it cannot. */
pid_t traced_start(char **command);
/* Valid until the next call. */
struct record traced_sample(pid_t pid);

#endif
