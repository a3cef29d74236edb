#include <symtop/bounded_call.h>
#include <symtop/clock.h>
#include <symtop/memory.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* Waiting is counted in slices, so that the time for which symtop was stopped counts as one. */
#define SLICE_NS (50 * NS_PER_MS)
#define BRIEF_SLICES 5
#define LONG_SLICES 200
#define SLICES_ONCE_STUCK 2 /* a hung mount has many keys */
#define PROGRESS_FACTOR 4   /* a worker that keeps running gets this many times as long */
#define MAX_STUCK_WORKERS 64
#define MAX_IDLE_WORKERS 4

struct call_worker {
    pthread_t thread;
    clockid_t cpu_clock;
    pthread_cond_t has_work, finished;
    const struct bounded_work *work; /* NULL while idle */
    void *argument;
    uint64_t key;
    bool is_abandoned, must_end;
    LIST_ENTRY(call_worker) link;
};

struct call_worker_list {
    LIST_HEAD(, call_worker) workers;
    unsigned count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct call_worker_list idle, stuck;
static _Atomic enum bounded_wait chosen_wait = WAIT_BRIEFLY;
static _Atomic uint64_t recovered;
static _Thread_local bool is_worker, is_patient;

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
    pthread_mutex_lock(&lock);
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
    if (thread_start(&worker->thread, "files", run_worker, worker) < 0) {
        free(worker);
        return NULL;
    }
    pthread_getcpuclockid(worker->thread, &worker->cpu_clock);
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

static bool is_hopeless(uint64_t key)
{
    const struct call_worker *worker;
    LIST_FOREACH(worker, &stuck.workers, link)
    if (worker->key == key)
        return true;
    return stuck.count >= MAX_STUCK_WORKERS || (stuck.count && chosen_wait == WAIT_NOT_AT_ALL);
}

static unsigned allowed_slices(void)
{
    if (chosen_wait == WAIT_NOT_AT_ALL || stuck.count)
        return SLICES_ONCE_STUCK;
    return chosen_wait == WAIT_LONG || is_patient ? LONG_SLICES : BRIEF_SLICES;
}

static uint64_t cpu_time_of(const struct call_worker *worker)
{
    struct timespec used = {0};
    clock_gettime(worker->cpu_clock, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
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
    uint64_t used = 0;
    for (unsigned slices = 1, idle_slices = 1; !wait_one_slice(worker); slices++, idle_slices++) {
        uint64_t used_before = used;
        used = cpu_time_of(worker);
        if (used != used_before)
            idle_slices = 1;
        if (idle_slices >= allowed_slices() || slices >= PROGRESS_FACTOR * allowed_slices())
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
    chosen_wait = wait;
}

void bounded_calls_be_patient(bool patient)
{
    is_patient = patient;
}

uint64_t bounded_calls_recovered(void)
{
    return recovered;
}
