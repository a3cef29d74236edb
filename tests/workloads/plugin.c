/* A library whose entry() spends its time in a hidden function, named by -DWORK=name, that lies
 * right after an export. */
#include "spin.h"

void nearby_export(void);
double entry(double cpu_seconds);

void nearby_export(void)
{
    __asm__ volatile("nop");
}

#ifndef WORK
#define WORK hidden_work
#endif

LEAF double WORK(double cpu_seconds)
{
    return spin(cpu_seconds);
}

double entry(double cpu_seconds)
{
    return WORK(cpu_seconds) + 1;
}
