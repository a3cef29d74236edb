#include "readers.h"

#include "round.h"

#include <symtop/bounded_call.h>
#include <symtop/clock.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_READY 64
#define FIRST_TICK_NS (4 * NS_PER_MS)
#define TICK_NS (100 * NS_PER_MS)
#define IDLE_TICK_NS NS_PER_S
/* Fewer than these in a round are not worth a wake-up. */
#define FEW_SAMPLES 4
#define OVERWRITE_TICK_NS (500 * NS_PER_MS)
/* On a busy machine a reader must get its turn before a ring fills. It needs very little time. */
#define READER_NICENESS (-10)

enum reader_message {
    MESSAGE_GO = 'g',
    MESSAGE_ROUND = 'r',
    MESSAGE_FINISH = 'f',
    MESSAGE_COPY = 'c',
    MESSAGE_UNWIND = 'u',
};

enum {
    READ_END,
    WRITE_END,
};

struct reader {
    struct readers *all;
    struct reader_place place;
    struct round *round;
    int poll_set; /* epoll, which unlike poll() costs a wake-up nothing for each idle ring */
    int messages[2], acks[2];
    pthread_t thread;
    bool is_running;
    bool is_sampling;           /* between the messages to go and to finish */
    uint64_t rest_ns;           /* between rounds, where that is longer than usual */
    uint64_t unwatched_ns;      /* the longest between rounds while no sample ring wakes it, or 0 */
    uint64_t copies_whole_from; /* with --overwrite */
    atomic_int failure;         /* an errno */
};

/* Samples are either streamed out of the rings, or left there until a dump (--overwrite). */
struct read_mode {
    void (*run_round)(struct round *round, uint64_t all_done_until, bool is_last);
    uint64_t (*interval)(const struct reader *reader, uint64_t now);
    /* No sample before this time is still to come. */
    uint64_t (*done_until)(const struct readers *readers);
};

struct readers {
    struct readers_setup run;
    const struct read_mode *mode;
    uint64_t origin;
    struct reader *readers;
    size_t count;
    pthread_mutex_t request_lock; /* one request at a time */
    _Atomic uint64_t unwind_from;
    _Atomic uint64_t last_copy;
};

static uint64_t streaming_interval(const struct reader *reader, uint64_t now)
{
    const struct readers *all = reader->all;
    /* Quick at first, for the first picture. */
    uint64_t interval = MIN(FIRST_TICK_NS + (now - all->origin) / 4, MAX(reader->rest_ns, TICK_NS));
    if (reader->unwatched_ns)
        interval = MIN(interval, reader->unwatched_ns);
    interval = MIN(interval, MAX(round_deadline(reader->round, now), now) - now);
    return reader == all->readers ? monitor_poll_interval(all->run.monitor, now, interval)
                                  : interval;
}

static uint64_t overwrite_interval(const struct reader *reader, uint64_t now)
{
    const struct readers *all = reader->all;
    return reader == all->readers ? monitor_poll_interval(all->run.monitor, now, OVERWRITE_TICK_NS)
                                  : OVERWRITE_TICK_NS;
}

static uint64_t earliest_done(const struct readers *readers)
{
    uint64_t earliest = TIME_NEVER;
    for (size_t i = 0; i < readers->count; i++)
        earliest = MIN(earliest, round_counts(readers->readers[i].round)->done_until);
    return earliest;
}

/* A dump keeps only the time that every ring still covers. */
static uint64_t latest_done(const struct readers *readers)
{
    uint64_t latest = readers->last_copy;
    for (size_t i = 0; i < readers->count; i++)
        latest = MAX(latest, round_counts(readers->readers[i].round)->done_until);
    return latest;
}

static const struct read_mode streaming = {round_drain, streaming_interval, earliest_done};
static const struct read_mode overwriting = {round_watch, overwrite_interval, latest_done};

static bool watch(const struct reader *reader, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    return epoll_ctl(reader->poll_set, EPOLL_CTL_ADD, fd, &event) == 0;
}

/* A ring's watermark is fixed, and too low for copies that have shrunk. A wake-up costs as much as
 * dozens of samples, so the timer alone starts the rounds then. */
static void choose_wakeups(struct reader *reader)
{
    const struct plan *plan = reader->all->run.plan;
    bool was_unwatched = reader->unwatched_ns;
    reader->unwatched_ns = monitor_unwatched_interval(reader->all->run.monitor);
    if (was_unwatched == (reader->unwatched_ns != 0))
        return;
    for (size_t i = 0; i < plan->event_count; i++)
        vec_each (ring, &plan->sets[i].rings) {
            if (!cpus_has(&reader->place.cpus, ring->cpu))
                continue;
            if (was_unwatched ? !watch(reader, ring->fd)
                              : epoll_ctl(reader->poll_set, EPOLL_CTL_DEL, ring->fd, NULL) < 0)
                reader->failure = errno;
        }
}

static void run_round(struct reader *reader, bool is_last)
{
    const struct readers *all = reader->all;
    uint64_t before = round_counts(reader->round)->samples;
    all->mode->run_round(reader->round, all->mode->done_until(all), is_last);
    bool rests = all->run.sampling->rests_when_idle &&
                 round_counts(reader->round)->samples - before < FEW_SAMPLES;
    reader->rest_ns =
        rests ? MIN(2 * MAX(reader->rest_ns, TICK_NS), IDLE_TICK_NS) : reader->rest_ns / 2;
    outputs_advance(all->run.outputs, all->mode->done_until(all));
    choose_wakeups(reader);
}

static void acknowledge(struct reader *reader)
{
    if (write(reader->acks[WRITE_END], "", 1) != 1)
        reader->failure = errno;
}

/* Returns false when the pipe is closed. */
static bool obey(struct reader *reader)
{
    const struct readers *all = reader->all;
    char message;
    if (TEMP_FAILURE_RETRY(read(reader->messages[READ_END], &message, 1)) != 1)
        return false;
    if (message == MESSAGE_COPY)
        reader->copies_whole_from = round_copy_rings(reader->round, all->mode->done_until(all));
    else if (message == MESSAGE_UNWIND)
        round_unwind_copies(reader->round, all->unwind_from);
    else if (reader->is_sampling)
        run_round(reader, message == MESSAGE_FINISH);
    if (message == MESSAGE_GO || message == MESSAGE_FINISH)
        reader->is_sampling = message == MESSAGE_GO;
    acknowledge(reader);
    return true;
}

/* Returns whether a message waits. */
static bool await_work(struct reader *reader)
{
    uint64_t now = clock_now();
    uint64_t deadline = now + reader->all->mode->interval(reader, now);
    struct epoll_event ready[MAX_READY];
    int count = epoll_wait(reader->poll_set, ready, MAX_READY, clock_ms_until(deadline));
    if (count < 0 && errno != EINTR)
        reader->failure = errno;
    round_count_wakeup(reader->round);
    for (int i = 0; i < count; i++)
        if (ready[i].data.fd == reader->messages[READ_END])
            return true;
    return false;
}

static void serve(struct reader *reader)
{
    while (!reader->failure) {
        if (reader->is_sampling && !await_work(reader))
            run_round(reader, false);
        else if (!obey(reader))
            return;
    }
}

static void *run_reader(void *argument)
{
    struct reader *reader = argument;
    const struct cpus *affinity = &reader->place.affinity;
    bounded_calls_set_thread_wait(WAIT_A_MOMENT);
    setpriority(PRIO_PROCESS, (id_t)gettid(), READER_NICENESS);
    if (cpus_count(affinity) &&
        sched_setaffinity(0, sizeof *affinity, (const cpu_set_t *)affinity) < 0 &&
        reader->place.insists) {
        reader->failure = errno;
    } else {
        acknowledge(reader);
        serve(reader);
    }
    /* Whoever waits for an acknowledgement finds the pipe closed instead. */
    close(reader->acks[WRITE_END]);
    if (reader->failure)
        eventfd_write(reader->all->run.wake_fd, 1);
    return NULL;
}

static bool await_acknowledgement(const struct reader *reader)
{
    char ack;
    return TEMP_FAILURE_RETRY(read(reader->acks[READ_END], &ack, 1)) == 1;
}

static bool make_poll_set(struct reader *reader)
{
    const struct plan *plan = reader->all->run.plan;
    bool is_first = reader == reader->all->readers;
    reader->poll_set = epoll_create1(EPOLL_CLOEXEC);
    bool is_made = reader->poll_set >= 0 && watch(reader, reader->messages[READ_END]);
    for (size_t i = 0; i < plan->set_count; i++) {
        const struct ring_set *set = &plan->sets[i];
        if (set->ring.backward || set == plan->wait_stacks)
            continue;
        vec_each (ring, &set->rings)
            if (cpus_has(&reader->place.cpus, ring->cpu) ||
                (is_first && !cpus_has(&plan->sampled, ring->cpu)))
                is_made = is_made && watch(reader, ring->fd);
    }
    return is_made;
}

static int start_reader(struct reader *reader, struct error *error)
{
    if (pipe2(reader->messages, O_CLOEXEC) < 0 || pipe2(reader->acks, O_CLOEXEC) < 0 ||
        !make_poll_set(reader))
        return error_set(error, errno, "cannot set up a reader: %m; raise ulimit -Hn");
    int result = thread_start(&reader->thread, "symtop-reader", run_reader, reader);
    if (result < 0)
        return error_set(
            error, -result,
            "cannot start a reader thread: %s; use fewer --threads, or raise ulimit -u",
            strerror(-result));
    reader->is_running = true;
    char list[64];
    if (!await_acknowledgement(reader))
        return error_set(error, EIO,
                         "a reader cannot run on CPU %s: %s; give --threads an affinity within the "
                         "CPUs that symtop may use",
                         cpus_format(&reader->place.affinity, list, sizeof list),
                         strerror(reader->failure));
    return 0;
}

struct readers *readers_new(const struct readers_setup *setup, const struct reader_layout *layout)
{
    struct readers *readers = mem_zalloc(1, sizeof *readers);
    readers->run = *setup;
    readers->mode = setup->sampling->overwrite ? &overwriting : &streaming;
    readers->count = layout->places.count;
    readers->readers = mem_zalloc(readers->count, sizeof *readers->readers);
    pthread_mutex_init(&readers->request_lock, NULL);
    for (size_t i = 0; i < readers->count; i++) {
        struct reader *reader = &readers->readers[i];
        *reader = (struct reader){.all = readers,
                                  .place = layout->places.items[i],
                                  .poll_set = -1,
                                  .messages = {-1, -1},
                                  .acks = {-1, -1}};
        reader->round = round_new(setup->monitor, setup->plan, &reader->place.cpus,
                                  unwinder_new(setup->store, setup->sampling->unwinder));
    }
    return readers;
}

int readers_start(struct readers *readers, struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < readers->count && result == 0; i++)
        result = start_reader(&readers->readers[i], error);
    return result;
}

static void ask_all(struct readers *readers, enum reader_message message)
{
    pthread_mutex_lock(&readers->request_lock);
    for (size_t i = 0; i < readers->count; i++) {
        struct reader *reader = &readers->readers[i];
        if (reader->is_running && !reader->failure &&
            write(reader->messages[WRITE_END], &(char){(char)message}, 1) != 1)
            reader->failure = errno;
    }
    for (size_t i = 0; i < readers->count; i++)
        if (readers->readers[i].is_running && !readers->readers[i].failure)
            await_acknowledgement(&readers->readers[i]);
    pthread_mutex_unlock(&readers->request_lock);
}

void readers_finish(struct readers *readers)
{
    ask_all(readers, MESSAGE_FINISH);
}

static void close_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

void readers_free(struct readers *readers)
{
    if (!readers)
        return;
    for (size_t i = 0; i < readers->count; i++) {
        struct reader *reader = &readers->readers[i];
        close_open(reader->messages[WRITE_END]);
        if (reader->is_running)
            pthread_join(reader->thread, NULL);
        else
            close_open(reader->acks[WRITE_END]);
    }
    for (size_t i = 0; i < readers->count; i++) {
        struct reader *reader = &readers->readers[i];
        close_open(reader->poll_set);
        close_open(reader->messages[READ_END]);
        close_open(reader->acks[READ_END]);
        round_free(reader->round);
    }
    pthread_mutex_destroy(&readers->request_lock);
    free(readers->readers);
    free(readers);
}

int readers_check(const struct readers *readers, struct error *error)
{
    for (size_t i = 0; i < readers->count; i++) {
        const struct reader *reader = &readers->readers[i];
        char list[64];
        if (reader->failure)
            return error_set(
                error, reader->failure, "the reader of CPU %s died: %s; the profile ends there",
                cpus_format(&reader->place.cpus, list, sizeof list), strerror(reader->failure));
    }
    return 0;
}

void readers_go(struct readers *readers, uint64_t origin)
{
    readers->origin = origin;
    for (size_t i = 0; i < readers->count; i++)
        round_begin(readers->readers[i].round, origin);
    ask_all(readers, MESSAGE_GO);
}

void readers_catch_up(struct readers *readers)
{
    ask_all(readers, MESSAGE_ROUND);
}

uint64_t readers_copy_rings(struct readers *readers)
{
    ask_all(readers, MESSAGE_COPY);
    uint64_t from = readers->mode->done_until(readers);
    for (size_t i = 0; i < readers->count; i++)
        from = MAX(from, readers->readers[i].copies_whole_from);
    return from;
}

void readers_unwind_copies(struct readers *readers, uint64_t from, uint64_t copied_at)
{
    readers->unwind_from = from;
    ask_all(readers, MESSAGE_UNWIND);
    readers->last_copy = copied_at;
}

struct reader_sums readers_sum(const struct readers *readers)
{
    struct reader_sums sums = {0};
    for (size_t i = 0; i < readers->count; i++) {
        const struct round_counts *counts = round_counts(readers->readers[i].round);
        sums.samples += counts->samples;
        sums.sampled_tid = MAX(sums.sampled_tid, (int32_t)counts->last_tid);
        sums.dropped += counts->dropped;
        sums.full_rings += counts->full_rings;
        sums.throttles += counts->throttles;
        sums.delivered_weight += counts->delivered_weight;
        for (size_t event = 0; event < MAX_EVENTS; event++)
            sums.lost[event] += counts->lost[event];
        for (size_t cut = 0; cut < STACK_CUT_COUNT; cut++)
            sums.cuts[cut] += counts->cuts[cut];
    }
    return sums;
}

void readers_describe(const struct readers *readers, struct run_facts *facts)
{
    facts->reader_count = readers->count;
    for (size_t i = 0; i < readers->count; i++) {
        const struct round_counts *counts = round_counts(readers->readers[i].round);
        struct reader_counts *into = &facts->readers[i];
        *into = (struct reader_counts){
            .samples = counts->samples, .wakeups = counts->wakeups, .bytes = counts->bytes};
        cpus_format(&readers->readers[i].place.cpus, into->cpus, sizeof into->cpus);
        facts->throttles += counts->throttles;
    }
}
