/* pingpong SECONDS: after a byte or the end of stdin, two threads on one CPU pass a byte back and
 * forth, and spawn a thread every 2,000 rounds. Prints the switches a second, and the spawns. */
#include "spin.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2], back[2];

static void *do_nothing(void *unused)
{
    return unused;
}

LEAF void *pong(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

LEAF int ping(void)
{
    char byte = 0;
    return write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;
}

int main(int argc, char **argv)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    pthread_t partner, extra;
    if (sched_setaffinity(0, sizeof one, &one) || pipe(there) || pipe(back) ||
        pthread_create(&partner, NULL, pong, NULL))
        return 1;
    char go;
    if (read(STDIN_FILENO, &go, 1) < 0)
        return 1;
    double start = seconds(CLOCK_MONOTONIC), length = argc > 1 ? atof(argv[1]) : 2;
    long rounds = 0, spawned = 1;
    while (seconds(CLOCK_MONOTONIC) < start + length) {
        for (int i = 0; i < 2000; i++)
            rounds += ping();
        if (pthread_create(&extra, NULL, do_nothing, NULL) == 0)
            spawned += pthread_join(extra, NULL) == 0;
    }
    fprintf(stderr, "switches %.0f\nspawned %ld\n",
            2 * (double)rounds / (seconds(CLOCK_MONOTONIC) - start), spawned);
}
