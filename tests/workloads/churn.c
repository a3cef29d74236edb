/* churn SECONDS [WORKER_MS [IDLE_THREADS]]: a server that spawns and reaps workers without pause,
 * by turns a thread and a process. The main thread, new threads and new processes each use about
 * a third of the CPU time. Prints the true shares and the number of workers. */
#include "spin.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static double slice;
static struct {
    double in_main, in_threads, in_processes;
} * used;

LEAF void accept_loop(void)
{
    used->in_main += spin(slice);
}
LEAF void thread_work(void)
{
    used->in_threads += spin(slice);
}
LEAF void process_work(void)
{
    used->in_processes += spin(slice);
}

static void *worker(void *arg)
{
    pthread_setname_np(pthread_self(), "worker");
    thread_work();
    return arg;
}

static void *idler(void *arg)
{
    pause();
    return arg;
}

int main(int argc, char **argv)
{
    double end = seconds(CLOCK_MONOTONIC) + (argc > 1 ? atof(argv[1]) : 5);
    slice = (argc > 2 ? atof(argv[2]) : 20) / 1000;
    used = mmap(NULL, sizeof *used, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_t thread;
    for (int i = argc > 3 ? atoi(argv[3]) : 0; i > 0; i--)
        if (pthread_create(&thread, &small, idler, NULL))
            return 1;
    long workers = 0;
    for (; seconds(CLOCK_MONOTONIC) < end; workers += 2) {
        accept_loop();
        if (pthread_create(&thread, NULL, worker, NULL))
            return 1;
        pthread_join(thread, NULL);
        pid_t child = fork();
        if (child == 0) {
            process_work();
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
    double sum = (used->in_main + used->in_threads + used->in_processes) / 100;
    fprintf(stderr, "accept_loop %.2f\nthread_work %.2f\nprocess_work %.2f\nworkers %ld\n",
            used->in_main / sum, used->in_threads / sum, used->in_processes / sum, workers);
}
