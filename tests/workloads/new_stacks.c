/* new_stacks SECONDS: nearly all the time is in `hot_leaf`, each time under another 40 callers. */
#include "spin.h"

#include <stdlib.h>

LEAF void left(int depth, unsigned long path);
LEAF void right(int depth, unsigned long path);

LEAF void hot_leaf(void)
{
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("");
}

static inline __attribute__((always_inline)) void turn(int depth, unsigned long path)
{
    if (depth)
        (path & 1 ? left : right)(depth - 1, path >> 1);
    else
        hot_leaf();
    __asm__ volatile("");
}

void left(int depth, unsigned long path)
{
    turn(depth, path);
}

void right(int depth, unsigned long path)
{
    turn(depth, path);
}

int main(int argc, char **argv)
{
    double end = seconds(CLOCK_THREAD_CPUTIME_ID) + (argc > 1 ? atof(argv[1]) : 4);
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 100; i++)
            left(40, (unsigned long)random() << 31 | (unsigned long)random());
}
