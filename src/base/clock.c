#include <symtop/clock.h>
#include <symtop/memory.h>

#include <limits.h>
#include <time.h>

uint64_t clock_read(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

uint64_t clock_own_cpu(void)
{
    return clock_read(CLOCK_PROCESS_CPUTIME_ID);
}

int clock_ms_until(uint64_t deadline)
{
    if (deadline == TIME_NEVER)
        return -1;
    uint64_t now = clock_now();
    return deadline <= now ? 0 : (int)MIN((deadline - now + NS_PER_MS - 1) / NS_PER_MS, INT_MAX);
}
