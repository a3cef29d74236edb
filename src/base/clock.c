#include <symtop/clock.h>
#include <symtop/memory.h>

#include <limits.h>
#include <time.h>

#define SMALLEST_STEP_NS (100 * NS_PER_MS)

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

uint64_t clock_realtime_offset(void)
{
    /* The two clocks cannot be read at one instant, and the files of one run must agree. */
    static _Atomic uint64_t last;
    uint64_t before = clock_now(), offset = clock_read(CLOCK_REALTIME) - before, known = last;
    uint64_t slack = clock_now() - before + SMALLEST_STEP_NS;
    if (offset - known + slack > 2 * slack)
        last = known = offset;
    return known;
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
