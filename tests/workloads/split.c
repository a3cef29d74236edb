/* split SECONDS: 60/30/10 % of the CPU time in three functions. Prints the true shares. */
#include "spin.h"
#include <stdio.h>
#include <stdlib.h>

LEAF double sixty(void)
{
    return spin(0.0222);
}
LEAF double thirty(void)
{
    return spin(0.0111);
}
LEAF double ten(void)
{
    return spin(0.0037);
}

int main(int argc, char **argv)
{
    double end = seconds(CLOCK_MONOTONIC) + (argc > 1 ? atof(argv[1]) : 5), a = 0, b = 0, c = 0;
    while (seconds(CLOCK_MONOTONIC) < end) {
        a += sixty();
        b += thirty();
        c += ten();
    }
    double sum = (a + b + c) / 100;
    fprintf(stderr, "sixty %.2f\nthirty %.2f\nten %.2f\n", a / sum, b / sum, c / sum);
}
