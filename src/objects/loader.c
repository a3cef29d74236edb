#include "loader.h"

#include <symtop/clock.h>
#include <symtop/memory.h>
#include <symtop/thread_start.h>

#include <stdatomic.h>
#include <sys/queue.h>

/* How long after loader_stop() a running job may take to end. */
#define STOP_WAIT_NS (300 * NS_PER_MS)

struct load_job {
    void (*run)(struct object *object);
    struct object *object;
    STAILQ_ENTRY(load_job) link;
};

struct load_worker {
    struct loader *loader;
    STAILQ_HEAD(, load_job) jobs;
    size_t backlog;
    pthread_cond_t has_work;
    pthread_t thread;
    bool started, is_busy;
};

struct loader {
    struct object_store *store;
    pthread_mutex_t lock;
    pthread_cond_t progress; /* it is idle or stopping, or has a job that no thread will run */
    size_t unfinished;
    atomic_bool stopping;
    uint64_t stopped_at;
    bool has_told_of_threads;
    struct load_worker workers[QUEUE_COUNT];
};

struct loader *loader_new(struct object_store *store)
{
    struct loader *loader = mem_zalloc(1, sizeof *loader);
    loader->store = store;
    pthread_mutex_init(&loader->lock, NULL);
    pthread_cond_init(&loader->progress, NULL);
    for (int i = 0; i < QUEUE_COUNT; i++) {
        loader->workers[i].loader = loader;
        STAILQ_INIT(&loader->workers[i].jobs);
        pthread_cond_init(&loader->workers[i].has_work, NULL);
    }
    return loader;
}

/* The loader is locked, but not while the job runs. Returns whether there was one to run. */
static bool run_next_job(struct load_worker *worker)
{
    struct loader *loader = worker->loader;
    struct load_job *job = STAILQ_FIRST(&worker->jobs);
    if (!job || worker->is_busy)
        return false;
    STAILQ_REMOVE_HEAD(&worker->jobs, link);
    worker->backlog--;
    worker->is_busy = true;
    pthread_mutex_unlock(&loader->lock);
    if (!loader->stopping)
        job->run(job->object);
    object_unuse(job->object);
    free(job);
    pthread_mutex_lock(&loader->lock);
    worker->is_busy = false;
    if (--loader->unfinished == 0)
        pthread_cond_broadcast(&loader->progress);
    return true;
}

static void *work(void *argument)
{
    struct load_worker *worker = argument;
    struct loader *loader = worker->loader;
    pthread_mutex_lock(&loader->lock);
    while (!loader->stopping || worker->backlog)
        if (!run_next_job(worker))
            pthread_cond_wait(&worker->has_work, &loader->lock);
    pthread_mutex_unlock(&loader->lock);
    return NULL;
}

void loader_submit(struct loader *loader, enum load_queue queue, void (*run)(struct object *object),
                   struct object *object)
{
    static const char *const names[QUEUE_COUNT] = {"symtop-symbols", "symtop-kallsyms",
                                                   "symtop-lines", "symtop-network"};
    struct load_worker *worker = &loader->workers[queue];
    bool tells_of_threads = false;
    pthread_mutex_lock(&loader->lock);
    if (!loader->stopping) {
        struct load_job *job = mem_zalloc(1, sizeof *job);
        *job = (struct load_job){.run = run, .object = object};
        object_use(object);
        STAILQ_INSERT_TAIL(&worker->jobs, job, link);
        worker->backlog++;
        loader->unfinished++;
        pthread_cond_signal(&worker->has_work);
        if (!worker->started && !worker->is_busy) {
            worker->started = thread_start(&worker->thread, names[queue], work, worker) == 0;
            tells_of_threads = !worker->started && !loader->has_told_of_threads;
            loader->has_told_of_threads |= tells_of_threads;
        }
        if (!worker->started)
            pthread_cond_broadcast(&loader->progress);
    }
    pthread_mutex_unlock(&loader->lock);
    if (tells_of_threads)
        object_store_raise(loader->store, notice_make(NOTICE_NO_LOADER_THREAD));
}

size_t loader_backlog(struct loader *loader, enum load_queue queue)
{
    pthread_mutex_lock(&loader->lock);
    size_t backlog = loader->workers[queue].backlog;
    pthread_mutex_unlock(&loader->lock);
    return backlog;
}

static bool run_job_without_thread(struct loader *loader)
{
    for (int i = 0; i < QUEUE_COUNT; i++)
        if (!loader->workers[i].started && run_next_job(&loader->workers[i]))
            return true;
    return false;
}

bool loader_wait(struct loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    bool had_work = loader->unfinished;
    while (loader->unfinished && !loader->stopping)
        if (!run_job_without_thread(loader))
            pthread_cond_wait(&loader->progress, &loader->lock);
    bool was_cut_short = had_work && loader->stopping;
    pthread_mutex_unlock(&loader->lock);
    return !was_cut_short;
}

bool loader_is_stopping(const struct loader *loader)
{
    return loader->stopping;
}

struct object_store *loader_store(const struct loader *loader)
{
    return loader->store;
}

void loader_stop(struct loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    if (!loader->stopping)
        loader->stopped_at = clock_now();
    loader->stopping = true;
    pthread_cond_broadcast(&loader->progress);
    for (int i = 0; i < QUEUE_COUNT; i++)
        pthread_cond_signal(&loader->workers[i].has_work);
    pthread_mutex_unlock(&loader->lock);
}

bool loader_free(struct loader *loader)
{
    loader_stop(loader);
    pthread_mutex_lock(&loader->lock);
    struct timespec end = clock_timespec(loader->stopped_at + STOP_WAIT_NS);
    while (run_job_without_thread(loader))
        continue;
    while (loader->unfinished &&
           pthread_cond_clockwait(&loader->progress, &loader->lock, CLOCK_MONOTONIC, &end) == 0)
        continue;
    bool is_idle = !loader->unfinished;
    pthread_mutex_unlock(&loader->lock);
    for (int i = 0; i < QUEUE_COUNT; i++) {
        if (loader->workers[i].started && is_idle)
            pthread_join(loader->workers[i].thread, NULL);
        else if (loader->workers[i].started)
            pthread_detach(loader->workers[i].thread);
    }
    if (is_idle)
        free(loader);
    return is_idle;
}
