/* phases SECONDS_EACH: all CPU time in first(), then in second(), then in third(). */
#include "spin.h"
#include <stdlib.h>

LEAF void first(void)
{
    spin(0.005);
}
LEAF void second(void)
{
    spin(0.005);
}
LEAF void third(void)
{
    spin(0.005);
}

int main(int argc, char **argv)
{
    void (*phase[])(void) = {first, second, third};
    double end = seconds(CLOCK_MONOTONIC);
    for (int i = 0; i < 3; i++)
        for (end += argc > 1 ? atof(argv[1]) : 2; seconds(CLOCK_MONOTONIC) < end;)
            phase[i]();
}
