/* stale_frames: three threads sleep for ever in frames whose unused bytes hold the frame records of
 * calls that have returned. Prints a line for each when it is about to sleep. */
#include "spin.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define SIZE 1024

static volatile size_t varying_size = SIZE;

LEAF void returned(int depth)
{
    void (*volatile again)(int) = returned;
    if (depth)
        again(depth - 1);
}

static inline __attribute__((always_inline)) void sleep_with(const char *unused)
{
    __asm__ volatile("" : : "r"(unused) : "memory");
    if (write(STDOUT_FILENO, "ready\n", 6) == 6)
        pause();
    __asm__ volatile("" : : "r"(unused) : "memory");
}

LEAF void fixed_frame(void)
{
    char unused[SIZE];
    sleep_with(unused);
}

LEAF void varying_frame(void)
{
    sleep_with(__builtin_alloca(varying_size));
}

LEAF void *calls_fixed_by_pointer(void *unused)
{
    void (*volatile function)(void) = fixed_frame;
    returned(20);
    function();
    return unused;
}

LEAF void *calls_varying(void *unused)
{
    returned(20);
    varying_frame();
    return unused;
}

LEAF void *calls_varying_by_pointer(void *unused)
{
    void (*volatile function)(void) = varying_frame;
    returned(20);
    function();
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, calls_fixed_by_pointer, NULL);
    pthread_create(&thread, NULL, calls_varying, NULL);
    pthread_create(&thread, NULL, calls_varying_by_pointer, NULL);
    pthread_join(thread, NULL);
}
