/* maze SECONDS: nearly every sample has a stack of its own, 12 random turns among 16 functions. */
#include "spin.h"
#include <stdint.h>
#include <stdlib.h>

#define DEPTH 12

typedef uint64_t turn_fn(uint64_t path, int depth);
static turn_fn *const turns[16];

LEAF uint64_t dead_end(uint64_t x)
{
    for (int i = 0; i < 20000; i++) {
        x = x * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(x));
    }
    return x;
}

#define TURN(name)                                                                                 \
    LEAF uint64_t turn_##name(uint64_t path, int depth)                                            \
    {                                                                                              \
        uint64_t x = depth ? turns[path >> 60](path << 4, depth - 1) : dead_end(path);             \
        __asm__ volatile("" : "+r"(x));                                                            \
        return x;                                                                                  \
    }
#define FOUR(make, a) make(a##0) make(a##1) make(a##2) make(a##3)
#define SIXTEEN(make) FOUR(make, a) FOUR(make, b) FOUR(make, c) FOUR(make, d)
#define ENTRY(name) turn_##name,

SIXTEEN(TURN)
static turn_fn *const turns[16] = {SIXTEEN(ENTRY)};

int main(int argc, char **argv)
{
    double end = seconds(CLOCK_MONOTONIC) + (argc > 1 ? atof(argv[1]) : 5);
    for (uint64_t path = 1; seconds(CLOCK_MONOTONIC) < end;) {
        path = path * 6364136223846793005UL + 1442695040888963407UL;
        turns[0](path, DEPTH);
    }
}
