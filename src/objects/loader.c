#include "loader.h"

#include <symtop/error.h>
#include <symtop/memory.h>
#include <symtop/thread_start.h>

#include <stdatomic.h>
#include <sys/queue.h>

struct job {
    void (*run)(struct object *object);
    struct object *object;
    STAILQ_ENTRY(job) link;
};

struct worker {
    struct loader *loader;
    STAILQ_HEAD(, job) jobs;
    pthread_cond_t has_work;
    pthread_t thread;
    bool started;
};

struct loader {
    pthread_mutex_t lock;
    pthread_cond_t idle;
    size_t unfinished;
    atomic_bool stopping;
    struct worker workers[LANE_COUNT];
};

struct loader *loader_new(void)
{
    struct loader *loader = mem_zalloc(1, sizeof *loader);
    pthread_mutex_init(&loader->lock, NULL);
    pthread_cond_init(&loader->idle, NULL);
    for (struct worker *worker = loader->workers; worker < loader->workers + LANE_COUNT; worker++) {
        worker->loader = loader;
        STAILQ_INIT(&worker->jobs);
        pthread_cond_init(&worker->has_work, NULL);
    }
    return loader;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct loader *loader = worker->loader;
    pthread_mutex_lock(&loader->lock);
    while (!loader->stopping || !STAILQ_EMPTY(&worker->jobs)) {
        struct job *job = STAILQ_FIRST(&worker->jobs);
        if (!job) {
            pthread_cond_wait(&worker->has_work, &loader->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&worker->jobs, link);
        pthread_mutex_unlock(&loader->lock);
        if (!loader->stopping)
            job->run(job->object);
        free(job);
        pthread_mutex_lock(&loader->lock);
        if (--loader->unfinished == 0)
            pthread_cond_broadcast(&loader->idle);
    }
    pthread_mutex_unlock(&loader->lock);
    return NULL;
}

void loader_submit(struct loader *loader, enum lane lane, void (*run)(struct object *object),
                   struct object *object)
{
    static const char *const names[LANE_COUNT] = {"symbols", "kallsyms", "lines", "debuginfod"};
    struct worker *worker = &loader->workers[lane];
    pthread_mutex_lock(&loader->lock);
    if (!loader->stopping) {
        if (!worker->started && thread_start(&worker->thread, names[lane], work, worker) < 0)
            fatal("cannot start a thread; raise the limits on processes and memory (ulimit -u -v)");
        worker->started = true;
        struct job *job = mem_zalloc(1, sizeof *job);
        *job = (struct job){.run = run, .object = object};
        STAILQ_INSERT_TAIL(&worker->jobs, job, link);
        loader->unfinished++;
        pthread_cond_signal(&worker->has_work);
    }
    pthread_mutex_unlock(&loader->lock);
}

void loader_wait(struct loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    while (loader->unfinished)
        pthread_cond_wait(&loader->idle, &loader->lock);
    pthread_mutex_unlock(&loader->lock);
}

bool loader_is_stopping(const struct loader *loader)
{
    return loader->stopping;
}

void loader_stop(struct loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    loader->stopping = true;
    pthread_mutex_unlock(&loader->lock);
}

void loader_free(struct loader *loader)
{
    loader_stop(loader);
    for (struct worker *worker = loader->workers; worker < loader->workers + LANE_COUNT; worker++) {
        pthread_cond_signal(&worker->has_work);
        if (worker->started)
            pthread_join(worker->thread, NULL);
    }
    free(loader);
}
