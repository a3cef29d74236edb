/* step_unwind PROGRAM...: single-steps a program from its first SIGUSR2 to its second, and unwinds
 * at every instruction with both unwinders. Prints each stack as "outermost;...;leaf", and at the
 * end "steps N differ N interpreted N": the last counts the addresses that libunwind left to
 * symtop's own interpreter. */
#include "../../src/unwind/unwinder.h"
#include "../support/print_stack.h"
#include "../support/traced.h"

#include <symtop/memory.h>

#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static bool are_equal(struct unwound_stack a, struct unwound_stack b)
{
    return a.cut == b.cut && a.depth == b.depth &&
           memcmp(a.frames, b.frames, a.depth * sizeof *a.frames) == 0;
}

/* Returns the signal that stopped it, or 0 once it has ended. */
static int resume(pid_t pid, enum __ptrace_request how, int signal)
{
    int status;
    ptrace(how, pid, NULL, (void *)(long)(signal == SIGTRAP || signal == SIGUSR2 ? 0 : signal));
    return waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

int main(int argc, char **argv)
{
    pid_t pid = traced_start(argv + (argc > 0));
    if (pid < 0 || resume(pid, PTRACE_CONT, 0) != SIGUSR2)
        return 1;
    struct object_store *store = object_store_new(&(struct object_store_options){0});
    struct address_space *space = address_space_new(store, pid);
    struct unwinder *by_rules = unwinder_new(store, UNWIND_AUTO);
    struct unwinder *by_libunwind = unwinder_new(store, UNWIND_LIBUNWIND);
    address_space_read_procfs(space, 0);
    size_t steps = 0, differ = 0;
    for (int signal = 0; (signal = resume(pid, PTRACE_SINGLESTEP, signal)) && signal != SIGUSR2;
         steps++) {
        struct record sample = traced_sample(pid);
        struct unwound_stack stack = unwind_sample(by_rules, &sample, space);
        struct unwound_stack other = unwind_sample(by_libunwind, &sample, space);
        print_stack(store, stack);
        if (!are_equal(stack, other)) {
            differ++;
            fputs("[libunwind differs];", stdout);
            print_stack(store, other);
        }
    }
    printf("steps %zu differ %zu interpreted %zu\n", steps, differ, by_libunwind->rules.rows.count);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    unwinder_free(by_libunwind);
    unwinder_free(by_rules);
    address_space_free(space);
    object_store_free(store);
    return 0;
}
