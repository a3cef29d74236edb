/* swarm: 16 threads each spawn a relay of threads without pause, so that many are born during any
 * attach. After a byte on stdin, the last of each relay uses 40 ms of CPU time in finish(). */
#include "spin.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#define RELAYS 16

static atomic_bool go;
static sem_t finished;

LEAF void finish(void)
{
    spin(0.04);
}

static void *run_leg(void *unused)
{
    pthread_t next;
    pthread_detach(pthread_self());
    usleep(300);
    if (!go && pthread_create(&next, NULL, run_leg, NULL) == 0)
        return unused;
    finish();
    sem_post(&finished);
    return unused;
}

int main(void)
{
    pthread_t thread;
    char byte;
    sem_init(&finished, 0, 0);
    for (int i = 0; i < RELAYS; i++)
        pthread_create(&thread, NULL, run_leg, NULL);
    go = read(STDIN_FILENO, &byte, 1) >= 0;
    for (int i = 0; i < RELAYS; i++)
        sem_wait(&finished);
}
