/* hard_stacks CASE SECONDS: main > work > the case, which is hard to unwind in itself or when the
 * program is built in a certain way. x86 only. */
#include "spin.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

static volatile double sink;
static double duration;

LEAF double hot(void)
{
    return spin(0.002);
}

/* musl's strtod() has a large array that it hardly touches. */
LEAF void parse(void)
{
    for (int i = 0; i < 2000; i++)
        sink += strtod("12345.678901234567e-20", NULL);
}

LEAF int compare(const void *a, const void *b)
{
    for (volatile int i = 0; i < 100; i++)
        continue;
    return *(const int *)a - *(const int *)b;
}

/* The two calls leave each other's frames on the stack. */
LEAF void alternate(void)
{
    int numbers[64];
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 64; i++)
            numbers[i] = (int)strtol("4711", NULL, 10) * i % 61;
        qsort(numbers, 64, sizeof *numbers, compare);
    }
}

LEAF void copy(void)
{
    static char from[1 << 20], to[1 << 20];
    static volatile size_t size = sizeof to;
    sink += *(char *)memcpy(to, from, size);
}

LEAF void absolute(void)
{
    for (long i = 0; i < 100000; i++)
        sink = (double)labs(i);
}

LEAF void *in_thread(void *unused)
{
    sink += hot();
    return unused;
}

LEAF void threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

LEAF void in_handler(int unused)
{
    sink += hot() + unused;
}

LEAF void signals(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler}, NULL);
    sink += raise(SIGUSR1);
}

static volatile sig_atomic_t was_handled;

LEAF void on_timer(int unused)
{
    sink += spin(0.05) + unused;
    was_handled = 1;
}

LEAF void other_stack(void)
{
    static char stack[65536];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_ONSTACK}, NULL);
    was_handled = 0;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, 1000}}, NULL);
    while (!was_handled)
        continue;
}

LEAF void plain(void)
{
    sink += hot();
}

LEAF void sparse_array(void)
{
    volatile char array[20000];
    array[0] = 1;
    sink += hot() + array[0];
}

LEAF void large_array(void)
{
    volatile char array[70000];
    memset((char *)array, 1, sizeof array);
    sink += hot() + array[0];
}

LEAF void huge_array(void)
{
    volatile char array[300000];
    memset((char *)array, 1, sizeof array);
    sink += hot() + array[0];
}

#ifdef __x86_64__
#define FUNCTION(name, code)                                                                       \
    ".text; .p2align 4; " #name ": " code "; .size " #name ", . - " #name ";"
#define LOOP "1: .rept 16; imul %rbp, %rbx; add %rbx, %rbp; .endr; dec %rdi; jnz 1b;"
void mix(long rounds), misdescribed(long rounds), unprovable(long rounds);
void start_coroutine(void *top, void (*function)(void));
void *make_fcontext(void *top, size_t size, void (*entry)(void)) __attribute__((weak));
void jump_fcontext(void *to, void *data) __attribute__((weak));

/* No CFI, and data in the frame pointer. */
__asm__(FUNCTION(mix, "push %rbp; push %rbx; sub $40, %rsp; mov $3, %ebp;" LOOP
                      "add $40, %rsp; pop %rbx; pop %rbp; ret"));
/* CFI that overlooks the pushes, and so finds a return address of 0. */
__asm__(FUNCTION(misdescribed, ".cfi_startproc; push %rbp; push %rbx; push $0;" LOOP
                               "pop %rax; pop %rbx; pop %rbp; ret; .cfi_endproc"));
/* Its caller's stack pointer is known only to a vector register. */
__asm__(FUNCTION(unprovable,
                 "push %rbp; push %rbx; movq %rsp, %xmm0; and $-256, %rsp; push $0;" LOOP
                 "movq %xmm0, %rsp; pop %rbx; pop %rbp; ret"));
__asm__(FUNCTION(start_coroutine, "mov %rdi, %rsp; mov %rsi, %rbx; lea stub(%rip), %rax; jmp *%rax")
            FUNCTION(stub, "xor %edi, %edi; call *%rbx; ud2"));

/* Through a pointer, as libraries call the code that they choose for the processor. */
#define CALLER(name, callee)                                                                       \
    LEAF void name(void)                                                                           \
    {                                                                                              \
        static void (*volatile chosen)(long) = callee;                                             \
        chosen(100000);                                                                            \
        sink++;                                                                                    \
    }
CALLER(assembly, mix)
CALLER(wrong_cfi, misdescribed)
CALLER(no_proof, unprovable)

static char fiber_stack[65536] __attribute__((aligned(16)));

LEAF void in_fiber(void)
{
    sink += spin(duration);
    exit(0);
}

LEAF void boost_fiber(void)
{
    jump_fcontext(make_fcontext(fiber_stack + sizeof fiber_stack, sizeof fiber_stack, in_fiber), 0);
}

LEAF void own_fiber(void)
{
    start_coroutine(fiber_stack + sizeof fiber_stack, in_fiber);
}

/* push %rbp; push $0; xor %ebp, %ebp; 1: dec %rdi; jnz 1b; pop %rax; pop %rbp; ret */
LEAF void generated(void)
{
    static const char code[] = "\x55\x6a\x00\x31\xed\x48\xff\xcf\x75\xfb\x58\x5d\xc3";
    static void *page;
    if (!page)
        page = memcpy(mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                      code, sizeof code);
    ((void (*)(long))page)(1000000);
    sink++;
}
#endif

#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(parse),        CASE(alternate),   CASE(copy),        CASE(absolute),
    CASE(threads),      CASE(signals),     CASE(other_stack), CASE(plain),
    CASE(sparse_array), CASE(large_array), CASE(huge_array),
#ifdef __x86_64__
    CASE(assembly),     CASE(wrong_cfi),   CASE(no_proof),    CASE(boost_fiber),
    CASE(own_fiber),    CASE(generated),
#endif
};

LEAF void work(void (*run)(void))
{
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < duration)
        run();
}

int main(int argc, char **argv)
{
    duration = argc == 3 ? atof(argv[2]) : 0;
    for (size_t i = 0; argc == 3 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            work(cases[i].run);
    return 0;
}
