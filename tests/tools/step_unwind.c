/* step_unwind PROGRAM...: single-steps a program from its first SIGUSR2 to its second, and unwinds
 * at every instruction with both unwinders. Prints each stack as "outermost;...;leaf", and at the
 * end "steps N differ N interpreted N": the last counts the addresses that libunwind left to
 * symtop's own interpreter. */
#include "../../src/unwind/unwinder.h"
#include "../support/print_stack.h"

#include <symtop/memory.h>

#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define STACK_PAGES 16

/* In the order of perf_event's mask. Returns the stack pointer. */
static uint64_t read_registers(pid_t pid, uint64_t values[CFI_REGISTER_COUNT], uint64_t *abi)
{
    struct user_regs_struct r;
    *abi = PERF_SAMPLE_REGS_ABI_64;
#ifdef __x86_64__
    ptrace(PTRACE_GETREGS, pid, NULL, &r);
    uint64_t ordered[] = {r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
                          r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
    memcpy(values, ordered, sizeof ordered);
    if (r.cs == 0x23)
        *abi = PERF_SAMPLE_REGS_ABI_32;
    return r.rsp;
#else
    ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){&r, sizeof r});
    memcpy(values, &r, CFI_REGISTER_COUNT * sizeof *values);
    return r.sp;
#endif
}

static struct record take_sample(pid_t pid)
{
    static uint64_t registers[CFI_REGISTER_COUNT];
    static uint8_t stack[STACK_PAGES * PAGE];
    struct record record = {.type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_USER};
    uint64_t sp = read_registers(pid, registers, &record.sample.register_abi);
    ssize_t size = process_vm_readv(pid, &(struct iovec){stack, sizeof stack}, 1,
                                    &(struct iovec){(void *)sp, sizeof stack}, 1, 0);
    record.sample.registers = registers;
    record.sample.register_mask = unwind_register_mask();
    record.sample.stack = stack;
    record.sample.stack_size = (uint64_t)MAX(size, 0);
    record.sample.stack_capacity = sizeof stack;
    return record;
}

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
    pid_t pid = argc > 1 ? fork() : -1;
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(argv[1], argv + 1);
        _exit(127);
    }
    if (pid < 0 || waitpid(pid, NULL, 0) < 0 || resume(pid, PTRACE_CONT, 0) != SIGUSR2)
        return 1;
    struct object_store *store = object_store_new(&(struct object_store_options){0});
    struct address_space *space = address_space_new(store, pid);
    struct unwinder *by_rules = unwinder_new(store, UNWIND_AUTO);
    struct unwinder *by_libunwind = unwinder_new(store, UNWIND_LIBUNWIND);
    address_space_read_procfs(space, 0);
    size_t steps = 0, differ = 0;
    for (int signal = 0; (signal = resume(pid, PTRACE_SINGLESTEP, signal)) && signal != SIGUSR2;
         steps++) {
        struct record sample = take_sample(pid);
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
