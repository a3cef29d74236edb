#include "signals.h"

#include <symtop/clock.h>
#include <symtop/fatal.h>
#include <symtop/pending_output.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STOP_WAITING_AFTER_NS (5 * NS_PER_S)
#define EXIT_AFTER_NS (9 * NS_PER_S)
/* timeout(1) signals its command and then the whole group, and systemd may follow SIGTERM with
 * SIGHUP. Such a pair is one request. */
#define SAME_REQUEST_NS (100 * NS_PER_MS)
#define CLEAN_UP_NS (300 * NS_PER_MS)

static sigset_t taken;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct signal_handlers handlers;
static struct {
    bool stop, stop_waiting, dump, child_ended;
} undelivered;

static void deliver_one(bool *is_due, void (*handler)(void *))
{
    if (*is_due && handler) {
        *is_due = false;
        handler(handlers.context);
    }
}

/* A Ctrl-C comes before the death of the command that it also reached. */
static void deliver(void)
{
    deliver_one(&undelivered.stop, handlers.stop);
    deliver_one(&undelivered.stop_waiting, handlers.stop_waiting);
    deliver_one(&undelivered.dump, handlers.dump);
    deliver_one(&undelivered.child_ended, handlers.child_ended);
}

static void post(bool *request)
{
    pthread_mutex_lock(&lock);
    *request = true;
    deliver();
    pthread_mutex_unlock(&lock);
}

void signals_set_handlers(const struct signal_handlers *wanted)
{
    pthread_mutex_lock(&lock);
    handlers = wanted ? *wanted : (struct signal_handlers){0};
    deliver();
    pthread_mutex_unlock(&lock);
}

static void *clean_up(void *incomplete)
{
    fatal_run_hooks();
    if (incomplete)
        message("gave up writing %s; the output is incomplete", (const char *)incomplete);
    return NULL;
}

void exit_without_waiting(int status)
{
    char names[1024];
    bool is_incomplete = pending_outputs_describe(names, sizeof names);
    /* The terminal or stderr may be what is stuck, so they get a thread and a moment. */
    pthread_t thread;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline = clock_timespec((uint64_t)deadline.tv_sec * NS_PER_S + (uint64_t)deadline.tv_nsec +
                              CLEAN_UP_NS);
    if (pthread_create(&thread, NULL, clean_up, is_incomplete ? names : NULL) == 0)
        pthread_timedjoin_np(thread, NULL, &deadline);
    _exit(is_incomplete ? EXIT_FAILURE : status);
}

/* Returns true for a signal that asks for the end, and false at the deadline. */
static bool await_stop_signal(uint64_t deadline)
{
    for (uint64_t now; (now = clock_now()) < deadline;) {
        struct timespec left = clock_timespec(deadline - now);
        int number = sigtimedwait(&taken, NULL, deadline == TIME_NEVER ? NULL : &left);
        if (number == SIGUSR2)
            post(&undelivered.dump);
        else if (number == SIGCHLD)
            post(&undelivered.child_ended);
        else if (number > 0)
            return true;
    }
    return false;
}

static void *take_signals(void *unused)
{
    (void)unused;
    await_stop_signal(TIME_NEVER);
    uint64_t start = clock_now();
    post(&undelivered.stop);
    while (await_stop_signal(start + SAME_REQUEST_NS))
        continue;
    if (!await_stop_signal(start + STOP_WAITING_AFTER_NS)) {
        post(&undelivered.stop_waiting);
        await_stop_signal(start + EXIT_AFTER_NS);
    }
    exit_without_waiting(EXIT_SUCCESS);
}

int signals_start(struct error *error)
{
    sigemptyset(&taken);
    sigaddset(&taken, SIGINT);
    sigaddset(&taken, SIGTERM);
    sigaddset(&taken, SIGUSR2);
    sigaddset(&taken, SIGCHLD);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) < 0 || hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&taken, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &taken, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    pthread_t thread;
    int result = thread_start(&thread, "symtop-signals", take_signals, NULL);
    if (result < 0)
        return thread_start_failure(result, error);
    pthread_detach(thread);
    return 0;
}
