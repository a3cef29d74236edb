/* The program in this folder's recordings: two processes that compute, fault and sleep. It was
 * built for x86-64 with `cc -O1 -g -static -nostdlib -Wl,-n`, and ran as /srv/server. */
#include <sys/syscall.h>

static volatile char pages[64][4096];

static long call(long number, long first)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(0), "d"(0)
                     : "rcx", "r11", "memory");
    return number;
}

static inline __attribute__((always_inline)) void spin(long turns)
{
    for (volatile long left = turns; left; left--)
        continue;
}

static __attribute__((noinline)) void parse(int request)
{
    pages[request][0] = 1;
    spin(1500000);
}

static __attribute__((noinline)) void render(void)
{
    spin(500000);
}

static __attribute__((noinline)) void await_request(void)
{
    call(SYS_nanosleep, (long)(const long[]){0, 3000000});
}

static __attribute__((noinline, used)) void serve(void)
{
    long child = call(SYS_fork, 0);
    for (int request = 0; request < (child ? 30 : 15); request++) {
        await_request();
        parse(request);
        render();
    }
    call(SYS_exit, 0);
}

__asm__(".globl _start\n.type _start, @function\n_start:\n.cfi_startproc\n.cfi_undefined rip\n"
        "call serve\nhlt\n.cfi_endproc\n.size _start, . - _start");
