/* deep SECONDS [DEPTH]: every sample in bottom() has the stack
 * main > descend x DEPTH > qsort (libc) > compare > bottom. Build it without frame pointers. */
#include "spin.h"
#include <stdlib.h>

LEAF void bottom(void)
{
    spin(0.01);
}

LEAF int compare(const void *a, const void *b)
{
    bottom();
    return *(const int *)a - *(const int *)b;
}

LEAF int descend(int depth)
{
    volatile char frame[64];
    frame[0] = (char)depth;
    if (depth > 1)
        return descend(depth - 1) + frame[0];
    int pair[2] = {2, 1};
    qsort(pair, 2, sizeof *pair, compare);
    return pair[0];
}

int main(int argc, char **argv)
{
    double end = seconds(CLOCK_MONOTONIC) + (argc > 1 ? atof(argv[1]) : 5);
    while (seconds(CLOCK_MONOTONIC) < end)
        descend(argc > 2 ? atoi(argv[2]) : 40);
}
