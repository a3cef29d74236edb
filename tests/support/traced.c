#include "traced.h"

#include <symtop/cfi.h>
#include <symtop/memory.h>

#include <string.h>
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

struct record traced_sample(pid_t pid)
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

pid_t traced_start(char **command)
{
    pid_t pid = *command ? fork() : -1;
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execvp(command[0], command);
        _exit(127);
    }
    if (pid < 0 || waitpid(pid, NULL, 0) < 0)
        return -1;
    return ptrace(PTRACE_SETOPTIONS, pid, NULL, (void *)PTRACE_O_EXITKILL) < 0 ? -1 : pid;
}
