/* copied_code SECONDS: by turns runs a copy of a function in anonymous memory, which it names
 * "copied loop" in /tmp/perf-PID.map as a JIT compiler would, and sleeps. Prints the map's path. */
#include "spin.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CODE_SIZE 128

LEAF void count_down(volatile long *left)
{
    while (--*left)
        continue;
}

int main(int argc, char **argv)
{
    char *code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (code == MAP_FAILED || !map)
        return 1;
    memcpy(code, (const void *)count_down, CODE_SIZE);
    __builtin___clear_cache(code, code + CODE_SIZE);
    fprintf(map, "%lx %x copied loop\n", (unsigned long)code, CODE_SIZE);
    fclose(map);
    fprintf(stderr, "%s\n", path);

    while (seconds(CLOCK_THREAD_CPUTIME_ID) < (argc > 1 ? atof(argv[1]) : 1)) {
        ((void (*)(volatile long *))code)(&(long){10000000});
        usleep(5000);
    }
}
