#include "desk.h"

#include <symtop/clock.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct desk {
    struct profile *profile;
    pthread_t thread;
    int fd;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t has_work, has_answer;
    struct question *asked[TRAY_COUNT], *answered[TRAY_COUNT];
    enum tray in_hand; /* TRAY_COUNT for none */
    bool signalled, closing;
};

static enum tray first_asked(const struct desk *desk)
{
    enum tray tray = 0;
    while (tray < TRAY_COUNT && !desk->asked[tray])
        tray++;
    return tray;
}

static void answer_one(struct desk *desk, enum tray tray)
{
    struct question *question = desk->asked[tray];
    desk->asked[tray] = NULL;
    desk->in_hand = tray;
    pthread_mutex_unlock(&desk->lock);
    question_answer(question, desk->profile);
    pthread_mutex_lock(&desk->lock);
    desk->in_hand = TRAY_COUNT;
    question_free(desk->answered[tray]);
    desk->answered[tray] = question;
    if (!desk->signalled)
        eventfd_write(desk->fd, 1);
    desk->signalled = true;
    pthread_cond_signal(&desk->has_answer);
}

static void *serve(void *argument)
{
    struct desk *desk = argument;
    pthread_mutex_lock(&desk->lock);
    while (!desk->closing) {
        if (first_asked(desk) < TRAY_COUNT)
            answer_one(desk, first_asked(desk));
        else
            pthread_cond_wait(&desk->has_work, &desk->lock);
    }
    pthread_mutex_unlock(&desk->lock);
    return NULL;
}

int desk_new(struct profile *profile, struct desk **made, struct error *error)
{
    struct desk *desk = mem_zalloc(1, sizeof *desk);
    *desk = (struct desk){.profile = profile,
                          .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_work = PTHREAD_COND_INITIALIZER,
                          .has_answer = PTHREAD_COND_INITIALIZER,
                          .in_hand = TRAY_COUNT};
    int result = desk->fd < 0 ? -errno : thread_start(&desk->thread, "queries", serve, desk);
    if (result == 0) {
        *made = desk;
        return 0;
    }
    if (desk->fd >= 0)
        close(desk->fd);
    free(desk);
    return error_set(error, -result, "cannot start the screen's thread: %s", strerror(-result));
}

void desk_free(struct desk *desk)
{
    pthread_mutex_lock(&desk->lock);
    desk->closing = true;
    pthread_cond_signal(&desk->has_work);
    pthread_mutex_unlock(&desk->lock);
    pthread_join(desk->thread, NULL);
    for (enum tray tray = 0; tray < TRAY_COUNT; tray++) {
        question_free(desk->asked[tray]);
        question_free(desk->answered[tray]);
    }
    close(desk->fd);
    free(desk);
}

void desk_ask(struct desk *desk, enum tray tray, struct question *question)
{
    pthread_mutex_lock(&desk->lock);
    question_free(desk->asked[tray]);
    desk->asked[tray] = question;
    pthread_mutex_unlock(&desk->lock);
    pthread_cond_signal(&desk->has_work);
}

void desk_collect(struct desk *desk, struct question *answered[TRAY_COUNT])
{
    pthread_mutex_lock(&desk->lock);
    memcpy(answered, desk->answered, sizeof desk->answered);
    memset(desk->answered, 0, sizeof desk->answered);
    if (desk->signalled)
        eventfd_read(desk->fd, &(eventfd_t){0});
    desk->signalled = false;
    pthread_mutex_unlock(&desk->lock);
}

int desk_fd(const struct desk *desk)
{
    return desk->fd;
}

void desk_wait(struct desk *desk, enum tray last, uint64_t deadline)
{
    struct timespec until = {(time_t)(deadline / NS_PER_S), (long)(deadline % NS_PER_S)};
    pthread_mutex_lock(&desk->lock);
    while (MIN(first_asked(desk), desk->in_hand) <= last && clock_now() < deadline)
        pthread_cond_clockwait(&desk->has_answer, &desk->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&desk->lock);
}
