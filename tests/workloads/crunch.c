/* crunch SECONDS: after a byte or the end of stdin, computes without a system call. Prints the
 * percentage of the time that interruptions of less than 200 microseconds left to it. Unlike a
 * count of work done, that does not vary with the processor's speed or with other processes. */
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char go;
    if (read(STDIN_FILENO, &go, 1) < 0)
        return 1;
    double last = seconds(CLOCK_MONOTONIC), end = last + (argc > 1 ? atof(argv[1]) : 1);
    double own = 0, interrupted = 0;
    while (last < end) {
        double now = seconds(CLOCK_MONOTONIC), gap = now - last;
        if (gap < 1e-6)
            own += gap;
        else if (gap < 200e-6)
            interrupted += gap;
        last = now;
    }
    fprintf(stderr, "speed %.3f\n", 100 * own / (own + interrupted));
}
