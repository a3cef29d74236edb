/* obstacles [SECONDS]: runs course() over and over, or once between two SIGUSR2 for a debugger.
 * The course has everything that is hard to unwind: lazy binding, PLT stubs, the vDSO, a signal
 * handler, realigned and variable frames, and assembly with and without CFI. */
#include "spin.h"
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile long sink;
/* The vDSO reads the time again whenever a tick came between, so under emulated single steps it
 * might never finish. */
static int has_slow_steps;

LEAF void leaf(volatile char *bytes)
{
    for (int i = 0; i < 4; i++)
        sink += bytes[0];
}

#ifdef __x86_64__
/* No CFI, no size, no frame pointer, and a stack pointer that moves. */
__asm__(".text\n"
        "bare_assembly: push %rbx; sub $16, %rsp; mov $20, %ebx\n"
        "1: dec %ebx; jnz 1b; add $16, %rsp; pop %rbx; ret\n"
        /* No CFI, but a frame pointer. */
        "framed_assembly: push %rbp; mov %rsp, %rbp; sub $32, %rsp; mov %rsp, %rdi\n"
        "call leaf; leave; ret\n"
        /* CFI that rests on a register which only the general path follows. */
        "odd_assembly: .cfi_startproc; push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rbx, -16\n"
        "mov %rsp, %rbx; .cfi_def_cfa_register %rbx; and $-64, %rsp; mov %rsp, %rdi; call leaf\n"
        "mov %rbx, %rsp; .cfi_def_cfa_register %rsp; pop %rbx; .cfi_adjust_cfa_offset -8; ret\n"
        ".cfi_endproc\n");
void bare_assembly(void), framed_assembly(void), odd_assembly(void);
#endif

LEAF void variable_frame(size_t size)
{
    char aligned[64] __attribute__((aligned(64))) = {1};
    leaf(memset(alloca(size), 0, 1));
    leaf(aligned);
    sink++;
}

LEAF void in_handler(int signal)
{
    char byte = (char)signal;
    leaf(&byte);
    sink++;
}

LEAF void interrupted(void)
{
    kill(getpid(), SIGUSR1);
    sink++;
}

LEAF void reads_clock(void)
{
    struct timespec time;
    sink += has_slow_steps ? clock_getres(CLOCK_MONOTONIC, &time)
                           : clock_gettime(CLOCK_MONOTONIC, &time);
}

LEAF void calls_library(const char *text)
{
    sink += (long)strlen(text) + atol(text);
}

LEAF void course(const char *text)
{
    variable_frame(strlen(text));
    calls_library(text);
    reads_clock();
    interrupted();
#ifdef __x86_64__
    bare_assembly();
    framed_assembly();
    odd_assembly();
#endif
    sink++;
}

int main(int argc, char **argv)
{
    signal(SIGUSR1, in_handler);
    has_slow_steps = getenv("SLOW_STEPS") != NULL;
    if (argc == 1) {
        raise(SIGUSR2);
        course(argv[0]);
        raise(SIGUSR2);
        return 0;
    }
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < atof(argv[1]))
        for (int i = 0; i < 1000; i++)
            course(argv[1]);
}
