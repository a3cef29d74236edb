/* builds ROUNDS: a fixed amount of work, of which parse() does PARSE_PERCENT. Two values of that
 * make two builds to compare. */
#include "spin.h"
#include <stdlib.h>

#ifndef PARSE_PERCENT
#define PARSE_PERCENT 10
#endif

#define WORK(percent)                                                                              \
    for (unsigned long i = 0, x = 1; i < (percent)*9001UL; i++)                                    \
    __asm__ volatile("" : "=r"(x) : "0"(x * 6364136223846793005UL + 1))

LEAF void parse(void)
{
    WORK(PARSE_PERCENT);
}

LEAF void render(void)
{
    WORK(55);
}

LEAF void store(void)
{
    WORK(45 - PARSE_PERCENT);
}

int main(int argc, char **argv)
{
    for (int round = argc > 1 ? atoi(argv[1]) : 1000; round; round--) {
        parse();
        render();
        store();
    }
}
