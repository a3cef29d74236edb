/* waits SECONDS: of the wall time, about 20 % computes, 50 % sleeps and 30 % waits in poll().
 * Prints the true shares. */
#include "spin.h"
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static double since(double start)
{
    return seconds(CLOCK_MONOTONIC) - start;
}

LEAF double compute(double start)
{
    spin(0.020);
    return since(start);
}
LEAF double nap(double start)
{
    usleep(50000);
    return since(start);
}
LEAF double await_io(double start)
{
    poll(NULL, 0, 30);
    return since(start);
}

int main(int argc, char **argv)
{
    double end = seconds(CLOCK_MONOTONIC) + (argc > 1 ? atof(argv[1]) : 5), a = 0, b = 0, c = 0;
    while (seconds(CLOCK_MONOTONIC) < end) {
        a += compute(seconds(CLOCK_MONOTONIC));
        b += nap(seconds(CLOCK_MONOTONIC));
        c += await_io(seconds(CLOCK_MONOTONIC));
    }
    double sum = (a + b + c) / 100;
    fprintf(stderr, "compute %.2f\nnap %.2f\nawait_io %.2f\n", a / sum, b / sum, c / sum);
}
