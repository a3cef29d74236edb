/* novelty SECONDS PROGRAM: one thread computes under call paths that never repeat, and keeps
 * renaming itself. Meanwhile the main thread forks and executes PROGRAM without pause. */
#include "spin.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEPTH 40

LEAF unsigned long left(unsigned long path, int depth);
LEAF unsigned long right(unsigned long path, int depth);

static inline __attribute__((always_inline)) unsigned long turn(unsigned long path, int depth)
{
    volatile unsigned long result = path;
    if (depth)
        result = (path & 1 ? left : right)(path >> 1, depth - 1);
    else
        spin(0.0001);
    return result;
}

LEAF unsigned long left(unsigned long path, int depth)
{
    return turn(path, depth) + 1;
}
LEAF unsigned long right(unsigned long path, int depth)
{
    return turn(path, depth) + 2;
}

static void *wander(void *unused)
{
    for (unsigned long step = 0; step != (unsigned long)-1; step++) {
        char name[16];
        snprintf(name, sizeof name, "job %lu", step / 100 % 100000000);
        pthread_setname_np(pthread_self(), name);
        left(step * 0x9e3779b97f4a7c15UL >> 20, DEPTH);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc < 3 || pthread_create(&thread, NULL, wander, NULL))
        return 1;
    for (double end = seconds(CLOCK_MONOTONIC) + atof(argv[1]); seconds(CLOCK_MONOTONIC) < end;) {
        if (fork() == 0) {
            execv(argv[2], argv + 2);
            _exit(1);
        }
        wait(NULL);
    }
}
