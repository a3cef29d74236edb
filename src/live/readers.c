#include "readers.h"

#include "round.h"
#include "wall.h"

#include <symtop/thread_start.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_READY 64
#define FIRST_TICK_NS (4 * NS_PER_MS)
#define TICK_NS (100 * NS_PER_MS)
#define OVERWRITE_TICK_NS (500 * NS_PER_MS)
/* On a busy machine a reader must get its turn before a ring fills. It needs very little time. */
#define READER_NICENESS (-10)

enum message {
    MESSAGE_GO = 'g',
    MESSAGE_ROUND = 'r',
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
    struct round round;
    int poll_set; /* epoll, which unlike poll() costs a wake-up nothing for each idle ring */
    int messages[2], acks[2];
    pthread_t thread;
    bool is_running;
    atomic_int failure; /* an errno */
};

struct readers {
    struct live *live;
    struct reader *readers;
    size_t count;
    pthread_mutex_t conversation; /* one request at a time */
    _Atomic uint64_t unwind_from;
    _Atomic uint64_t last_copy;
};

static void acknowledge(struct reader *reader)
{
    if (write(reader->acks[WRITE_END], "", 1) != 1)
        reader->failure = errno;
}

static uint64_t next_tick(const struct reader *reader, uint64_t now)
{
    const struct live *live = reader->all->live;
    if (live->options->sampling.overwrite)
        return now + OVERWRITE_TICK_NS;
    if (live->wall && reader == reader->all->readers)
        return now + wall_poll_interval(now);
    /* Quick at first, for the first picture. */
    uint64_t age = now - live->origin;
    return now + MIN(FIRST_TICK_NS + age / 4, TICK_NS);
}

/* Returns false when the pipe is closed. */
static bool obey(struct reader *reader)
{
    char message;
    bool is_open = read(reader->messages[READ_END], &message, 1) == 1;
    if (is_open && message == MESSAGE_COPY)
        round_copy_rings(&reader->round);
    else if (is_open && message == MESSAGE_UNWIND)
        round_unwind_copies(&reader->round, reader->all->unwind_from);
    else
        round_run(&reader->round);
    acknowledge(reader);
    return is_open;
}

static bool await_go(struct reader *reader)
{
    char message;
    bool goes = read(reader->messages[READ_END], &message, 1) == 1;
    acknowledge(reader);
    return goes;
}

static void serve(struct reader *reader)
{
    while (!reader->failure) {
        struct epoll_event ready[MAX_READY];
        int count = epoll_wait(reader->poll_set, ready, MAX_READY,
                               clock_ms_until(next_tick(reader, clock_now())));
        if (count < 0 && errno != EINTR) {
            reader->failure = errno;
            return;
        }
        count_add(&reader->round.counts.wakeups, 1);
        bool has_message = false;
        for (int i = 0; i < count; i++)
            has_message |= ready[i].data.fd == reader->messages[READ_END];
        if (!has_message)
            round_run(&reader->round);
        else if (!obey(reader))
            return;
    }
}

static void *run_reader(void *argument)
{
    struct reader *reader = argument;
    const struct cpus *affinity = &reader->place.affinity;
    setpriority(PRIO_PROCESS, (id_t)gettid(), READER_NICENESS);
    if (cpus_count(affinity) &&
        sched_setaffinity(0, sizeof *affinity, (const cpu_set_t *)affinity) < 0 &&
        reader->place.insists) {
        reader->failure = errno;
    } else {
        acknowledge(reader);
        if (await_go(reader))
            serve(reader);
    }
    /* Whoever waits for an acknowledgement finds the pipe closed instead. */
    close(reader->acks[WRITE_END]);
    if (reader->failure)
        supervisor_wake(reader->all->live);
    return NULL;
}

static bool await_acknowledgement(const struct reader *reader)
{
    char ack;
    return TEMP_FAILURE_RETRY(read(reader->acks[READ_END], &ack, 1)) == 1;
}

static bool watch(const struct reader *reader, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    return epoll_ctl(reader->poll_set, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool make_poll_set(struct reader *reader)
{
    const struct plan *plan = &reader->all->live->plan;
    bool is_first = reader == reader->all->readers;
    reader->poll_set = epoll_create1(EPOLL_CLOEXEC);
    bool is_made = reader->poll_set >= 0 && watch(reader, reader->messages[READ_END]);
    for (size_t i = 0; i < plan->lane_count; i++) {
        const struct lane *lane = &plan->lanes[i];
        if (lane->ring.backward || lane == plan->wait_stacks)
            continue;
        vec_each (ring, &lane->rings)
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

struct readers *readers_new(struct live *live, const struct reader_layout *layout)
{
    struct readers *readers = mem_zalloc(1, sizeof *readers);
    readers->live = live;
    readers->count = layout->places.count;
    readers->readers = mem_zalloc(readers->count, sizeof *readers->readers);
    pthread_mutex_init(&readers->conversation, NULL);
    for (size_t i = 0; i < readers->count; i++) {
        struct reader *reader = &readers->readers[i];
        *reader = (struct reader){.all = readers,
                                  .place = layout->places.items[i],
                                  .poll_set = -1,
                                  .messages = {-1, -1},
                                  .acks = {-1, -1}};
        round_init(&reader->round, live, &reader->place.cpus);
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

static void ask_all(struct readers *readers, enum message message)
{
    pthread_mutex_lock(&readers->conversation);
    for (size_t i = 0; i < readers->count; i++) {
        struct reader *reader = &readers->readers[i];
        if (reader->is_running && !reader->failure &&
            write(reader->messages[WRITE_END], &(char){(char)message}, 1) != 1)
            reader->failure = errno;
    }
    for (size_t i = 0; i < readers->count; i++)
        if (readers->readers[i].is_running && !readers->readers[i].failure)
            await_acknowledgement(&readers->readers[i]);
    pthread_mutex_unlock(&readers->conversation);
}

void readers_stop(struct readers *readers)
{
    if (!readers)
        return;
    pthread_mutex_lock(&readers->conversation);
    for (size_t i = 0; i < readers->count; i++) {
        int *fd = &readers->readers[i].messages[WRITE_END];
        if (*fd >= 0)
            close(*fd);
        *fd = -1;
    }
    for (size_t i = 0; i < readers->count; i++) {
        struct reader *reader = &readers->readers[i];
        if (!reader->is_running)
            continue;
        await_acknowledgement(reader);
        pthread_join(reader->thread, NULL);
        reader->acks[WRITE_END] = -1;
        reader->is_running = false;
    }
    pthread_mutex_unlock(&readers->conversation);
}

void readers_free(struct readers *readers)
{
    if (!readers)
        return;
    readers_stop(readers);
    for (size_t i = 0; i < readers->count; i++) {
        struct reader *reader = &readers->readers[i];
        const int fds[] = {reader->poll_set, reader->messages[READ_END], reader->acks[READ_END],
                           reader->acks[WRITE_END]};
        for (size_t k = 0; k < COUNT_OF(fds); k++)
            if (fds[k] >= 0)
                close(fds[k]);
        round_release(&reader->round);
    }
    pthread_mutex_destroy(&readers->conversation);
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

void readers_go(struct readers *readers)
{
    for (size_t i = 0; i < readers->count; i++)
        readers->readers[i].round.counts.done_until = readers->live->origin;
    ask_all(readers, MESSAGE_GO);
}

void readers_catch_up(struct readers *readers)
{
    ask_all(readers, MESSAGE_ROUND);
}

uint64_t readers_copy_rings(struct readers *readers)
{
    ask_all(readers, MESSAGE_COPY);
    uint64_t from = readers_done_until(readers);
    for (size_t i = 0; i < readers->count; i++)
        from = MAX(from, readers->readers[i].round.copies_cover_from);
    return from;
}

void readers_unwind_copies(struct readers *readers, uint64_t from, uint64_t copied_at)
{
    readers->unwind_from = from;
    ask_all(readers, MESSAGE_UNWIND);
    readers->last_copy = copied_at;
}

uint64_t readers_done_until(const struct readers *readers)
{
    uint64_t earliest = TIME_NEVER, latest = readers->last_copy;
    for (size_t i = 0; i < readers->count; i++) {
        uint64_t done = readers->readers[i].round.counts.done_until;
        earliest = MIN(earliest, done);
        latest = MAX(latest, done);
    }
    /* A dump keeps only the time that every ring still covers. */
    return readers->live->options->sampling.overwrite ? latest : earliest;
}

struct reader_sums readers_sum(const struct readers *readers)
{
    struct reader_sums sums = {0};
    for (size_t i = 0; i < readers->count; i++) {
        const struct round_counts *counts = &readers->readers[i].round.counts;
        sums.samples += counts->samples;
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
        const struct round_counts *counts = &readers->readers[i].round.counts;
        struct reader_counts *into = &facts->readers[i];
        *into = (struct reader_counts){
            .samples = counts->samples, .wakeups = counts->wakeups, .bytes = counts->bytes};
        cpus_format(&readers->readers[i].place.cpus, into->cpus, sizeof into->cpus);
        facts->throttles += counts->throttles;
    }
}
