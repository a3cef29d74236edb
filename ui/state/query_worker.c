#include "query_worker.h"

#include <symtop/clock.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct query_worker {
    struct profile *profile;
    pthread_t thread;
    int fd;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t has_work, has_answer;
    struct query_job *asked[SLOT_COUNT], *answered[SLOT_COUNT];
    enum job_slot running; /* SLOT_COUNT for none */
    enum job_slot awaited; /* the last slot that is, or was, waited for */
    bool signalled, closing;
};

static enum job_slot first_asked(const struct query_worker *worker)
{
    enum job_slot slot = 0;
    while (slot < SLOT_COUNT && !worker->asked[slot])
        slot++;
    return slot;
}

static void answer_one(struct query_worker *worker, enum job_slot slot)
{
    struct query_job *job = worker->asked[slot];
    worker->asked[slot] = NULL;
    worker->running = slot;
    pthread_mutex_unlock(&worker->lock);
    query_job_run(job, worker->profile);
    pthread_mutex_lock(&worker->lock);
    worker->running = SLOT_COUNT;
    query_job_free(worker->answered[slot]);
    worker->answered[slot] = job;
    if (!worker->signalled)
        eventfd_write(worker->fd, 1);
    worker->signalled = true;
    if (first_asked(worker) <= worker->awaited)
        return;
    /* Woken under the lock, the screen's thread would only go to sleep again. */
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->has_answer);
    pthread_mutex_lock(&worker->lock);
}

static void *serve(void *argument)
{
    struct query_worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (!worker->closing) {
        if (first_asked(worker) < SLOT_COUNT)
            answer_one(worker, first_asked(worker));
        else
            pthread_cond_wait(&worker->has_work, &worker->lock);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

int query_worker_new(struct profile *profile, struct query_worker **made, struct error *error)
{
    struct query_worker *worker = mem_zalloc(1, sizeof *worker);
    *worker = (struct query_worker){.profile = profile,
                                    .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .has_work = PTHREAD_COND_INITIALIZER,
                                    .has_answer = PTHREAD_COND_INITIALIZER,
                                    .running = SLOT_COUNT};
    int result = worker->fd < 0 ? -errno : thread_start(&worker->thread, "queries", serve, worker);
    if (result == 0) {
        *made = worker;
        return 0;
    }
    if (worker->fd >= 0)
        close(worker->fd);
    free(worker);
    return error_set(error, -result, "cannot start the screen's thread: %s", strerror(-result));
}

void query_worker_free(struct query_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->closing = true;
    pthread_cond_signal(&worker->has_work);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    for (enum job_slot slot = 0; slot < SLOT_COUNT; slot++) {
        query_job_free(worker->asked[slot]);
        query_job_free(worker->answered[slot]);
    }
    close(worker->fd);
    free(worker);
}

void query_worker_submit(struct query_worker *worker, enum job_slot slot, struct query_job *job)
{
    pthread_mutex_lock(&worker->lock);
    query_job_free(worker->asked[slot]);
    worker->asked[slot] = job;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->has_work);
}

void query_worker_collect(struct query_worker *worker, struct query_job *answered[SLOT_COUNT])
{
    pthread_mutex_lock(&worker->lock);
    memcpy(answered, worker->answered, sizeof worker->answered);
    memset(worker->answered, 0, sizeof worker->answered);
    if (worker->signalled)
        eventfd_read(worker->fd, &(eventfd_t){0});
    worker->signalled = false;
    pthread_mutex_unlock(&worker->lock);
}

int query_worker_fd(const struct query_worker *worker)
{
    return worker->fd;
}

void query_worker_wait(struct query_worker *worker, enum job_slot last, uint64_t deadline)
{
    struct timespec until = {(time_t)(deadline / NS_PER_S), (long)(deadline % NS_PER_S)};
    pthread_mutex_lock(&worker->lock);
    worker->awaited = last;
    while (MIN(first_asked(worker), worker->running) <= last && clock_now() < deadline)
        pthread_cond_clockwait(&worker->has_answer, &worker->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&worker->lock);
}
