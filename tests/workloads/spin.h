/* Burn a measured amount of thread CPU time inside the calling function. */
#ifndef SPIN_H
#define SPIN_H

#include <time.h>

/* A function that keeps its name and its frame. */
#ifdef __clang__
#define LEAF static __attribute__((noinline, used))
#else
#define LEAF static __attribute__((noinline, noipa))
#endif

static inline double seconds(clockid_t clock)
{
    struct timespec t;
    clock_gettime(clock, &t);
    return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

/* Returns the CPU seconds really used. The clock is read about every 0.2 ms. */
static inline __attribute__((always_inline)) double spin(double cpu_seconds)
{
    double start = seconds(CLOCK_THREAD_CPUTIME_ID), used;
    unsigned long x = 1;
    do {
        for (int i = 0; i < 150000; i++) {
            x = x * 6364136223846793005UL + 1;
            __asm__ volatile("" : "+r"(x));
        }
        used = seconds(CLOCK_THREAD_CPUTIME_ID) - start;
    } while (used < cpu_seconds);
    return used;
}

#endif
