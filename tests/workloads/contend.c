/* contend SECONDS: eight threads take turns at one mutex, each holding it for about 1 ms. Prints
 * how long each lived. */
#include "spin.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define THREADS 8

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static double end;

LEAF int take_turn(void)
{
    return pthread_mutex_lock(&mutex) == 0;
}
LEAF void hold(void)
{
    spin(0.001);
}

static void *contend(void *name)
{
    double start = seconds(CLOCK_MONOTONIC);
    pthread_setname_np(pthread_self(), name);
    while (seconds(CLOCK_MONOTONIC) < end && take_turn()) {
        hold();
        pthread_mutex_unlock(&mutex);
    }
    fprintf(stderr, "%s %.4f\n", (char *)name, seconds(CLOCK_MONOTONIC) - start);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    char names[THREADS][16];
    end = seconds(CLOCK_MONOTONIC) + (argc > 1 ? atof(argv[1]) : 2);
    for (int i = 0; i < THREADS; i++) {
        snprintf(names[i], sizeof names[i], "rival%d", i);
        pthread_create(&threads[i], NULL, contend, names[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
