#include "writer.h"

#include <symtop/clock.h>
#include <symtop/pending_output.h>
#include <symtop/thread_start.h>

#include <sys/eventfd.h>

#define FLUSH_NS (250 * NS_PER_MS)
#define STUCK_AFTER_NS (8 * NS_PER_S)

struct writer {
    struct dump_sources sources;
    const struct output_options *wanted;
    int wake_fd;
    pthread_t thread;
    bool is_running;
    uint64_t flush_at, switch_at;    /* the thread's */
    uint64_t seen_cpu_ns, seen_time; /* writer_is_stuck()'s */

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t requested;
    uint64_t last_ticket, dump_ticket, final_ticket, done_ticket;
    bool is_cancelled;
    int result;
    struct error failure;
};

struct writer *writer_new(const struct dump_sources *sources, int wake_fd)
{
    struct writer *writer = mem_zalloc(1, sizeof *writer);
    *writer = (struct writer){.sources = *sources,
                              .wanted = &sources->options->output,
                              .wake_fd = wake_fd,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&writer->requested, &monotonic);
    vec_each (file, &writer->wanted->files)
        pending_output_begin(file->path);
    return writer;
}

static void end_pending_outputs(struct writer *writer)
{
    vec_each (file, &writer->wanted->files)
        pending_output_end(file->path);
}

static void finish_work(struct writer *writer, uint64_t ticket, int result,
                        const struct error *error)
{
    pthread_mutex_lock(&writer->lock);
    writer->done_ticket = MAX(writer->done_ticket, ticket);
    if (result < 0 && writer->result == 0) {
        writer->result = result;
        writer->failure = *error;
    }
    pthread_mutex_unlock(&writer->lock);
    if (ticket || result < 0)
        eventfd_write(writer->wake_fd, 1);
}

static uint64_t next_switch(const struct output_options *wanted, uint64_t now)
{
    uint64_t length = wanted->store.length_ns;
    if (!length)
        return clock_deadline(now, wanted->switch_ns);
    uint64_t left = length - clock_read(CLOCK_REALTIME) % length;
    /* A timer that was a moment early must not make a sliver. */
    return clock_now() + (left < BUCKET_NS ? left + length : left);
}

static void write_dump(struct writer *writer, uint64_t ticket)
{
    struct error error;
    finish_work(writer, ticket, dump_write(&writer->sources, false, &error), &error);
    writer->switch_at = next_switch(writer->wanted, clock_now());
}

static void flush(struct writer *writer)
{
    struct outputs *outputs = writer->sources.outputs;
    uint64_t switch_bytes = writer->wanted->switch_bytes;
    struct error error;
    finish_work(writer, 0, outputs_flush(outputs, &error), &error);
    if (switch_bytes && outputs_size(outputs) >= switch_bytes)
        writer->switch_at = 0;
    writer->flush_at =
        switch_bytes || outputs_stream(outputs) ? clock_now() + FLUSH_NS : TIME_NEVER;
}

enum writer_task {
    WRITER_FLUSH,
    WRITER_DUMP,
    WRITER_FINAL,
    WRITER_EXIT,
};

static enum writer_task await_task(struct writer *writer, uint64_t *ticket)
{
    for (*ticket = 0;;) {
        if (writer->is_cancelled)
            return WRITER_EXIT;
        if (writer->dump_ticket > writer->done_ticket) {
            *ticket = writer->dump_ticket;
            return WRITER_DUMP;
        }
        if ((*ticket = writer->final_ticket))
            return WRITER_FINAL;
        /* After a failure, or once sampling has ended, only the final files are left to write. */
        bool has_timers =
            writer->result == 0 && monitor_end_time(writer->sources.monitor) == TIME_NEVER;
        uint64_t due = has_timers ? MIN(writer->switch_at, writer->flush_at) : TIME_NEVER;
        struct timespec deadline = clock_timespec(due);
        if (due == TIME_NEVER)
            pthread_cond_wait(&writer->requested, &writer->lock);
        else if (clock_now() < due)
            pthread_cond_timedwait(&writer->requested, &writer->lock, &deadline);
        else
            return due == writer->switch_at ? WRITER_DUMP : WRITER_FLUSH;
    }
}

static void *run_writer(void *argument)
{
    struct writer *writer = argument;
    for (;;) {
        uint64_t ticket;
        pthread_mutex_lock(&writer->lock);
        enum writer_task task = await_task(writer, &ticket);
        pthread_mutex_unlock(&writer->lock);
        if (task == WRITER_FLUSH) {
            flush(writer);
        } else if (task == WRITER_DUMP) {
            write_dump(writer, ticket);
        } else if (task == WRITER_FINAL) {
            struct error error;
            int result = dump_write(&writer->sources, true, &error);
            end_pending_outputs(writer);
            finish_work(writer, ticket, result, &error);
            return NULL;
        } else {
            return NULL;
        }
    }
}

int writer_start(struct writer *writer, uint64_t origin, struct error *error)
{
    if (!output_is_wanted(writer->wanted))
        return 0;
    writer->flush_at = origin;
    writer->switch_at = next_switch(writer->wanted, origin);
    int result = thread_start(&writer->thread, "symtop-writer", run_writer, writer);
    writer->is_running = result == 0;
    return result < 0 ? thread_start_failure(result, error) : 0;
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&writer->lock);
    writer->is_cancelled = true;
    pthread_cond_signal(&writer->requested);
    pthread_mutex_unlock(&writer->lock);
    if (writer->is_running)
        pthread_join(writer->thread, NULL);
    end_pending_outputs(writer);
    pthread_cond_destroy(&writer->requested);
    free(writer);
}

static uint64_t request(struct writer *writer, uint64_t *ticket)
{
    pthread_mutex_lock(&writer->lock);
    uint64_t issued = *ticket = ++writer->last_ticket;
    pthread_cond_signal(&writer->requested);
    pthread_mutex_unlock(&writer->lock);
    return issued;
}

uint64_t writer_request_dump(struct writer *writer)
{
    return request(writer, &writer->dump_ticket);
}

uint64_t writer_request_final(struct writer *writer)
{
    return request(writer, &writer->final_ticket);
}

bool writer_is_done(struct writer *writer, uint64_t ticket)
{
    pthread_mutex_lock(&writer->lock);
    bool is_done = !writer->is_running || ticket <= writer->done_ticket;
    pthread_mutex_unlock(&writer->lock);
    return is_done;
}

int writer_check(struct writer *writer, struct error *error)
{
    pthread_mutex_lock(&writer->lock);
    int result = writer->result;
    if (result < 0)
        *error = writer->failure;
    pthread_mutex_unlock(&writer->lock);
    return result;
}

/* A thread that is inside a write to a slow reader still runs a little for each chunk taken. */
bool writer_is_stuck(struct writer *writer, uint64_t now)
{
    clockid_t clock;
    if (!writer->is_running || pthread_getcpuclockid(writer->thread, &clock) != 0)
        return false;
    uint64_t cpu_ns = clock_read(clock);
    /* The clock reads 0 once the thread has ended. */
    if (!cpu_ns || cpu_ns != writer->seen_cpu_ns || outputs_await_names(writer->sources.outputs)) {
        writer->seen_cpu_ns = cpu_ns;
        writer->seen_time = now;
    }
    return now - writer->seen_time >= STUCK_AFTER_NS;
}
