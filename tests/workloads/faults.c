/* faults MEGABYTES: touch_fresh_memory() takes nearly all the page faults, and compute() most of
 * the CPU time. Prints the faults that getrusage() counted. */
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define MEGABYTE (1 << 20)

LEAF void compute(void)
{
    spin(0.002);
}

LEAF void touch_fresh_memory(void)
{
    char *memory = mmap(NULL, MEGABYTE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; memory != MAP_FAILED && i < MEGABYTE; i += 4096)
        ((volatile char *)memory)[i] = 1;
    munmap(memory, MEGABYTE);
}

int main(int argc, char **argv)
{
    for (int i = argc > 1 ? atoi(argv[1]) : 400; i > 0; i--) {
        touch_fresh_memory();
        compute();
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    fprintf(stderr, "faults %ld\n", usage.ru_minflt + usage.ru_majflt);
}
