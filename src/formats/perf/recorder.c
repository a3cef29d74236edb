#include <symtop/recorder.h>

#include "../io/draft.h"
#include "backlog.h"
#include "envelope.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

struct recorder {
    pthread_mutex_t backlog_lock;
    struct backlog filling;
    _Atomic uint64_t size, dropped;

    pthread_mutex_t file_lock; /* guards what follows */
    struct backlog writing;
    struct perf_writer writer;
    char *path;
    struct destination destination;
    struct draft *draft; /* until the file has a head */
    int fd;
    bool seekable, begun;
    uint64_t data_size;
    int failure;
    struct error error;
};

/* These two return a descriptor. */
static int open_stdout(const struct recorder *recorder, struct error *error)
{
    int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? write_failure(recorder->path, errno, error) : fd;
}

static int open_destination(struct recorder *recorder, struct error *error)
{
    struct destination *destination = &recorder->destination;
    int result = destination_find(destination, recorder->path, error);
    if (result < 0) {
        destination->folder = -1;
        return result;
    }
    if (destination_is_stream(destination))
        return destination_open_stream(destination, error);
    recorder->seekable = true;
    int fd;
    recorder->draft = draft_new(destination, true, &fd, error);
    return recorder->draft ? fd : -EIO;
}

static void recorder_free(struct recorder *recorder)
{
    backlog_free(&recorder->filling);
    backlog_free(&recorder->writing);
    perf_writer_free(&recorder->writer);
    draft_free(recorder->draft);
    destination_close(&recorder->destination);
    pthread_mutex_destroy(&recorder->backlog_lock);
    pthread_mutex_destroy(&recorder->file_lock);
    free(recorder->path);
    free(recorder);
}

struct recorder *recorder_open(const char *path, int compression_level, struct error *error)
{
    struct recorder *recorder = mem_zalloc(1, sizeof *recorder);
    recorder->writer.compression_level = compression_level;
    pthread_mutex_init(&recorder->backlog_lock, NULL);
    pthread_mutex_init(&recorder->file_lock, NULL);
    bool is_stdout = strcmp(path, "-") == 0;
    recorder->path = mem_strdup(is_stdout ? "the standard output" : path);
    recorder->destination.folder = -1;
    recorder->fd = is_stdout ? open_stdout(recorder, error) : open_destination(recorder, error);
    if (recorder->fd >= 0 && !isatty(recorder->fd))
        return recorder;
    if (recorder->fd >= 0) {
        error_set(error, EINVAL, "a recording is not text; redirect it, or name a file with -o");
        close(recorder->fd);
    }
    recorder_free(recorder);
    return NULL;
}

static void fail_to_write(struct recorder *recorder)
{
    if (!recorder->failure)
        recorder->failure = write_failure(recorder->path, errno, &recorder->error);
}

/* Returns the number of bytes that the file took. */
static size_t append(struct recorder *recorder, const byte_buffer *bytes)
{
    size_t done = 0;
    while (done < bytes->count && !recorder->failure) {
        ssize_t written = write(recorder->fd, bytes->items + done, bytes->count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            fail_to_write(recorder);
    }
    recorder->size += done;
    return done;
}

static void rewrite_head(struct recorder *recorder, bool has_features)
{
    byte_buffer head = {0};
    envelope_head(&recorder->writer, recorder->data_size, has_features, &head);
    if (pwrite(recorder->fd, head.items, head.count, 0) < 0)
        fail_to_write(recorder);
    vec_free(&head);
}

/* The head counts only whole records, and only once they are in the file. */
static void write_records(struct recorder *recorder)
{
    byte_buffer *records = perf_writer_take(&recorder->writer);
    size_t done = append(recorder, records);
    recorder->data_size += done == records->count ? done : whole_records_size(records->items, done);
    records->count = 0;
    if (done && recorder->seekable)
        rewrite_head(recorder, false);
}

static void take_final_name(struct recorder *recorder)
{
    recorder->failure = draft_commit(recorder->draft, true, &recorder->error);
    draft_free(recorder->draft);
    recorder->draft = NULL;
}

void recorder_begin(struct recorder *recorder, struct object_store *store, uint64_t origin,
                    const struct event_info *events, size_t event_count,
                    const struct run_facts *facts)
{
    pthread_mutex_lock(&recorder->file_lock);
    recorder->begun = true;
    perf_writer_begin(&recorder->writer, store, origin, events, event_count, facts);
    byte_buffer head = {0};
    if (recorder->seekable)
        envelope_head(&recorder->writer, 0, false, &head);
    else
        envelope_pipe_head(&recorder->writer, &head);
    append(recorder, &head);
    vec_free(&head);
    write_records(recorder);
    if (recorder->draft && !recorder->failure)
        take_final_name(recorder);
    pthread_mutex_unlock(&recorder->file_lock);
}

uint64_t recorder_add(struct recorder *recorder, const struct batch *batch)
{
    pthread_mutex_lock(&recorder->backlog_lock);
    uint64_t dropped = backlog_add(&recorder->filling, batch);
    pthread_mutex_unlock(&recorder->backlog_lock);
    if (dropped)
        recorder->dropped += dropped;
    return dropped;
}

uint64_t recorder_dropped(struct recorder *recorder)
{
    return recorder->dropped;
}

static void add_pause(struct recorder *recorder, struct pause_note pause)
{
    pthread_mutex_lock(&recorder->backlog_lock);
    backlog_add_pause(&recorder->filling, pause);
    pthread_mutex_unlock(&recorder->backlog_lock);
}

void recorder_set_paused(struct recorder *recorder, bool paused, uint64_t time)
{
    add_pause(recorder, (struct pause_note){time, paused, WHOLE_RUN});
}

void recorder_set_event_paused(struct recorder *recorder, size_t event, bool paused, uint64_t time)
{
    add_pause(recorder, (struct pause_note){time, paused, event});
}

/* The batch is cleared before anything is written, so a stuck write keeps no object in use. */
static void encode_backlog(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->backlog_lock);
    struct backlog backlog = recorder->filling;
    recorder->filling = recorder->writing;
    pthread_mutex_unlock(&recorder->backlog_lock);

    backlog_finish(&backlog);
    vec_each (pause, &backlog.pauses)
        perf_writer_add_pause(&recorder->writer, *pause);
    perf_writer_add(&recorder->writer, &backlog.batch);
    perf_writer_end_round(&recorder->writer);
    backlog_clear(&backlog);
    recorder->writing = backlog;
    perf_writer_prune(&recorder->writer);
}

static int outcome(const struct recorder *recorder, struct error *error)
{
    if (recorder->failure)
        *error = recorder->error;
    return recorder->failure;
}

int recorder_flush(struct recorder *recorder, struct error *error)
{
    pthread_mutex_lock(&recorder->file_lock);
    if (recorder->begun && !recorder->failure) {
        encode_backlog(recorder);
        write_records(recorder);
    }
    int result = outcome(recorder, error);
    pthread_mutex_unlock(&recorder->file_lock);
    return result;
}

uint64_t recorder_size(struct recorder *recorder)
{
    return recorder->size;
}

static void complete(struct recorder *recorder, uint64_t end, const struct run_facts *facts)
{
    encode_backlog(recorder);
    write_records(recorder);
    perf_writer_end(&recorder->writer, end, facts);
    write_records(recorder);
    if (!recorder->seekable)
        return;
    byte_buffer features = {0};
    envelope_features(&recorder->writer, recorder->data_size, &features);
    if (append(recorder, &features) == features.count)
        rewrite_head(recorder, true);
    vec_free(&features);
}

int recorder_close(struct recorder *recorder, uint64_t end, const struct run_facts *facts,
                   struct error *error)
{
    if (!recorder)
        return 0;
    if (recorder->begun && !recorder->failure)
        complete(recorder, end, facts);
    if (close(recorder->fd) < 0)
        fail_to_write(recorder);
    int result = outcome(recorder, error);
    recorder_free(recorder);
    return result;
}
