#include <symtop/bounded_call.h>
#include <symtop/clock.h>
#include <symtop/memory.h>
#include <symtop/small_file.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

/* Waiting is counted in slices, so that the time for which symtop was stopped counts as one. */
#define SLICE_NS (20 * NS_PER_MS)
/* A worker that only lacks a processor is given this much more. */
#define MAX_RUNNING_NS (5 * NS_PER_S)
/* A ring's reader may be waiting, and must not lose its priority by that. */
#define WORKER_NICENESS (-10)
#define MAX_STUCK_WORKERS 256
#define MAX_IDLE_WORKERS 4

struct call_worker {
    pthread_t thread;
    pid_t tid; /* 0 until it runs */
    pthread_cond_t has_work, finished;
    const struct bounded_work *work; /* NULL while idle */
    void *argument;
    uint64_t key, started;
    bool is_abandoned, must_end;
    LIST_ENTRY(call_worker) link;
};

struct call_worker_list {
    LIST_HEAD(, call_worker) workers;
    unsigned count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct call_worker_list idle, stuck;
static _Atomic enum bounded_wait process_wait = WAIT_BRIEFLY;
static _Thread_local enum bounded_wait thread_wait = WAIT_AS_OTHERS;
static _Atomic uint64_t recovered;
static _Thread_local bool is_worker;

static void list_add(struct call_worker_list *list, struct call_worker *worker)
{
    LIST_INSERT_HEAD(&list->workers, worker, link);
    list->count++;
}

static void list_take(struct call_worker_list *list, struct call_worker *worker)
{
    LIST_REMOVE(worker, link);
    list->count--;
}

static void *serve(void *argument)
{
    struct call_worker *worker = argument;
    is_worker = true;
    setpriority(PRIO_PROCESS, (id_t)gettid(), WORKER_NICENESS);
    pthread_mutex_lock(&lock);
    worker->tid = gettid();
    while (!worker->must_end && !worker->is_abandoned) {
        if (!worker->work) {
            pthread_cond_wait(&worker->has_work, &lock);
            continue;
        }
        pthread_mutex_unlock(&lock);
        worker->work->run(worker->argument);
        pthread_mutex_lock(&lock);
        if (!worker->is_abandoned) {
            worker->work = NULL;
            pthread_cond_signal(&worker->finished);
        }
    }
    pthread_mutex_unlock(&lock);
    return worker;
}

static void *run_worker(void *argument)
{
    struct call_worker *worker = serve(argument);
    if (worker->is_abandoned) {
        /* Abandoned before it had begun, the work has not run, which discard() allows. */
        worker->work->discard(worker->argument);
        pthread_mutex_lock(&lock);
        list_take(&stuck, worker);
        pthread_mutex_unlock(&lock);
        recovered++;
    }
    free(worker);
    return NULL;
}

static struct call_worker *take_worker(void)
{
    struct call_worker *worker = LIST_FIRST(&idle.workers);
    if (worker) {
        list_take(&idle, worker);
        return worker;
    }
    worker = mem_zalloc(1, sizeof *worker);
    pthread_cond_init(&worker->has_work, NULL);
    pthread_cond_init(&worker->finished, NULL);
    if (thread_start(&worker->thread, "symtop-files", run_worker, worker) < 0) {
        free(worker);
        return NULL;
    }
    pthread_detach(worker->thread);
    return worker;
}

static void give_back(struct call_worker *worker)
{
    worker->must_end = idle.count >= MAX_IDLE_WORKERS;
    if (worker->must_end)
        pthread_cond_signal(&worker->has_work);
    else
        list_add(&idle, worker);
}

static uint64_t allowed_wait(void)
{
    static const uint64_t times[] = {
        [WAIT_A_MOMENT] = 60 * NS_PER_MS,
        [WAIT_BRIEFLY] = 500 * NS_PER_MS,
        [WAIT_LONG] = 3 * NS_PER_S,
        [WAIT_VERY_LONG] = 10 * NS_PER_S,
    };
    enum bounded_wait common = process_wait;
    return times[common == WAIT_BRIEFLY && thread_wait != WAIT_AS_OTHERS ? thread_wait : common];
}

static bool is_hopeless(uint64_t key)
{
    const struct call_worker *worker;
    LIST_FOREACH(worker, &stuck.workers, link)
    if (worker->key == key && clock_now() - worker->started >= allowed_wait())
        return true;
    return stuck.count >= MAX_STUCK_WORKERS;
}

static bool is_runnable(const struct call_worker *worker)
{
    char text[16];
    return !worker->tid ||
           (small_file_read(text, sizeof text, "/proc/self/task/%d/syscall", worker->tid) > 0 &&
            strncmp(text, "running", 7) == 0);
}

/* Returns whether the work finished. */
static bool wait_one_slice(struct call_worker *worker)
{
    struct timespec end = clock_timespec(clock_now() + SLICE_NS);
    while (worker->work)
        if (pthread_cond_clockwait(&worker->finished, &lock, CLOCK_MONOTONIC, &end) == ETIMEDOUT)
            break;
    return !worker->work;
}

static bool wait_for(struct call_worker *worker)
{
    for (uint64_t blocked = 0, running = 0; !wait_one_slice(worker);) {
        *(is_runnable(worker) ? &running : &blocked) += SLICE_NS;
        if (blocked >= allowed_wait() || running >= MAX_RUNNING_NS)
            return false;
    }
    return true;
}

bool bounded_call(const struct bounded_work *work, void *argument, uint64_t key)
{
    if (is_worker) {
        work->run(argument);
        return true;
    }
    pthread_mutex_lock(&lock);
    bool fails = is_hopeless(key);
    struct call_worker *worker = fails ? NULL : take_worker();
    if (!worker) {
        pthread_mutex_unlock(&lock);
        /* Where no thread can start, a call that nearly always returns is better made than not. */
        (fails ? work->discard : work->run)(argument);
        return !fails;
    }
    worker->work = work;
    worker->argument = argument;
    worker->key = key;
    worker->started = clock_now();
    pthread_cond_signal(&worker->has_work);
    bool finished = wait_for(worker);
    worker->is_abandoned = !finished;
    if (finished)
        give_back(worker);
    else
        list_add(&stuck, worker);
    pthread_mutex_unlock(&lock);
    return finished;
}

void bounded_calls_set_wait(enum bounded_wait wait)
{
    process_wait = wait;
}

enum bounded_wait bounded_calls_set_thread_wait(enum bounded_wait wait)
{
    enum bounded_wait before = thread_wait;
    thread_wait = wait;
    return before;
}

uint64_t bounded_calls_recovered(void)
{
    return recovered;
}
