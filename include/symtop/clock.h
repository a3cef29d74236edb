/* All times are nanoseconds of CLOCK_MONOTONIC, the clock that the kernel's records carry. */
#ifndef SYMTOP_CLOCK_H
#define SYMTOP_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NS_PER_DAY (86400 * NS_PER_S)
#define TIME_NEVER UINT64_MAX

uint64_t clock_now(void);
/* Another clock, or 0 if it is gone. */
uint64_t clock_read(clockid_t clock);

/* What to add to a time for nanoseconds since 1970. It stays the same until the clock is set, or
 * the machine sleeps. */
uint64_t clock_realtime_offset(void);

/* CPU time that this process has used. */
uint64_t clock_own_cpu(void);

/* The timeout for poll() that ends at `deadline`; -1 for TIME_NEVER. */
int clock_ms_until(uint64_t deadline);

/* TIME_NEVER where the length is that, or 0. */
static inline uint64_t clock_deadline(uint64_t from, uint64_t length)
{
    return length && length != TIME_NEVER ? from + length : TIME_NEVER;
}

static inline struct timespec clock_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
}

static inline double clock_seconds(uint64_t ns)
{
    return (double)ns / (double)NS_PER_S;
}

#endif
