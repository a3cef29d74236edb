#include <symtop/push.h>

#include "ingest.h"

#include <symtop/clock.h>
#include <symtop/formats.h>
#include <symtop/small_file.h>
#include <symtop/store_reader.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define POSITION_FILE "pushed"
#define LAST_CHANCE_NS (2 * NS_PER_S)
#define LONGEST_BACKOFF_NS (60 * NS_PER_S)
/* The names that were read pile up, so all is made anew this often. */
#define BUCKETS_PER_READER 720
#define MAX_MEMORY (UINT64_C(256) << 20)

struct pusher {
    const struct push_options *options;
    char *folder;
    struct http_client *client;
    pthread_t thread;
    bool has_thread;
    sem_t work;
    _Atomic uint64_t deadline; /* set at the end */

    /* The thread's own. */
    struct store_position done;
    struct map sent; /* the requests of the next bucket that need no repeating */
    uint64_t backoff_ns, retry_at;
    bool has_told_of_refusal;
    struct store_reader *reader;
    struct object_store *objects;
    struct profile *profile;
    size_t buckets_read;
    struct run_facts facts;
};

/* If it cannot be written, a restart sends some buckets twice, which is better than never. */
static void save_position(const struct pusher *pusher)
{
    char *path = mem_printf("%s/" POSITION_FILE, pusher->folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd >= 0) {
        dprintf(fd, "%010" PRIu32 " %020" PRIu64 "\n", pusher->done.file, pusher->done.span.to);
        close(fd);
    }
    free(path);
}

/* What was stored before the first --push stays at home. */
static void load_position(struct pusher *pusher)
{
    char text[64] = "", *at;
    small_file_read(text, sizeof text, "%s/" POSITION_FILE, pusher->folder);
    struct store_position last = store_reader_last(pusher->reader);
    pusher->done.file = (uint32_t)strtoul(text, &at, 10);
    pusher->done.span.to = strtoull(at, &at, 10);
    if (*at != '\n' || pusher->done.file > last.file)
        pusher->done = last;
    save_position(pusher);
}

static void close_reader(struct pusher *pusher)
{
    profile_free(pusher->profile);
    store_reader_close(pusher->reader);
    object_store_free(pusher->objects);
    pusher->profile = NULL;
    pusher->reader = NULL;
    pusher->objects = NULL;
    pusher->buckets_read = 0;
}

static void load_bucket(struct pusher *pusher, struct store_position bucket)
{
    size_t count;
    const struct event_info *events = store_reader_events(pusher->reader, &count);
    if (!pusher->objects)
        pusher->objects = object_store_new(&(struct object_store_options){.recorded = true});
    profile_free(pusher->profile);
    pusher->profile = profile_new(pusher->objects, MAX_MEMORY);
    profile_begin(pusher->profile, NS_PER_S, events, count);
    store_reader_fill(pusher->reader,
                      &(struct store_request){{bucket.span},
                                              .file = bucket.file,
                                              .realtime_offset = bucket.span.from - NS_PER_S},
                      pusher->profile, &pusher->facts);
    pusher->buckets_read++;
}

static int send_service(struct pusher *pusher, struct query query,
                        const struct process_facts *service, struct time_span span,
                        struct error *error)
{
    char *body;
    size_t size;
    query.zooms = &(struct zoom){ZOOM_CGROUP, .name = service->cgroup};
    query.zoom_count = 1;
    FILE *out = mem_checked(open_memstream(&body, &size));
    format_pprof.write(
        &(struct report){pusher->profile, &query, .facts = &pusher->facts, .omits_threads = true},
        out, error);
    mem_checked(fclose(out) == 0 ? body : NULL);
    char *url = ingest_url(pusher->client, pusher->options,
                           &(struct ingest_request){service->service, pusher->facts.host, span,
                                                    profile_event(pusher->profile, query.event)});
    int status = http_post(pusher->client, url, body, size, error);
    free(url);
    free(body);
    if (status / 100 == 2)
        return 0;
    if (ingest_may_retry(status))
        return -EAGAIN;
    if (!pusher->has_told_of_refusal)
        message("%s refuses a profile (%s); such ones are left out, and stay in the store",
                pusher->options->url, error->text);
    pusher->has_told_of_refusal = true;
    return 0;
}

static int send_bucket(struct pusher *pusher, struct store_position bucket, struct error *error)
{
    int result = 0;
    load_bucket(pusher, bucket);
    for (size_t event = 0; event < profile_event_count(pusher->profile) && result == 0; event++) {
        struct query query = {.event = event, .window = WINDOW_ALL, .frames = FRAMES_MIXED};
        struct table services;
        query_table(pusher->profile, &query, KEY_CGROUP, &services);
        for (size_t i = 0; i < services.rows.count && result == 0; i++) {
            const struct row *row = &services.rows.items[i];
            uint64_t key = hash_mix(row->identity + event) ^ bucket.span.from;
            if (!map_get(&pusher->sent, key) &&
                (result = send_service(pusher, query, &row->facts, bucket.span, error)) == 0)
                map_put(&pusher->sent, key, true);
        }
        table_free(&services);
    }
    return result;
}

static int send_new_buckets(struct pusher *pusher, struct error *error)
{
    if (pusher->reader)
        store_reader_refresh(pusher->reader);
    for (struct store_position next = pusher->done; clock_now() < pusher->deadline;) {
        if (pusher->buckets_read >= BUCKETS_PER_READER)
            close_reader(pusher);
        if (!pusher->reader && !(pusher->reader = store_reader_open(pusher->folder, error)))
            return -EIO;
        if (!store_reader_next(pusher->reader, &next))
            break;
        int result = send_bucket(pusher, next, error);
        if (result < 0)
            return result;
        map_clear(&pusher->sent);
        pusher->done = next;
        save_position(pusher);
    }
    return 0;
}

static void *run_pusher(void *context)
{
    struct pusher *pusher = context;
    for (bool is_last = false; !is_last;) {
        TEMP_FAILURE_RETRY(sem_wait(&pusher->work));
        is_last = pusher->deadline != TIME_NEVER;
        if (!is_last && clock_now() < pusher->retry_at)
            continue;
        struct error error;
        bool has_failed = send_new_buckets(pusher, &error) < 0;
        if (has_failed && !pusher->backoff_ns)
            message("cannot push to %s: %s; what it misses is sent later, from the store",
                    pusher->options->url, error.text);
        else if (!has_failed && pusher->backoff_ns)
            message("pushing to %s again", pusher->options->url);
        pusher->backoff_ns =
            has_failed ? MIN(2 * pusher->backoff_ns + NS_PER_S, LONGEST_BACKOFF_NS) : 0;
        pusher->retry_at = clock_now() + pusher->backoff_ns;
    }
    return NULL;
}

struct pusher *pusher_new(const struct push_options *options, const char *folder,
                          struct error *error)
{
    struct pusher *pusher = mem_zalloc(1, sizeof *pusher);
    struct credentials credentials;
    pusher->options = options;
    pusher->folder = mem_strdup(folder);
    pusher->deadline = TIME_NEVER;
    sem_init(&pusher->work, 0, 0);
    if (credentials_read(&credentials, options->credentials, error) == 0 &&
        (pusher->client = http_new(&credentials, &pusher->deadline, error)))
        pusher->reader = store_reader_open(folder, error);
    credentials_free(&credentials);
    if (!pusher->reader) {
        pusher_free(pusher);
        return NULL;
    }
    load_position(pusher);
    return pusher;
}

void pusher_wake(struct pusher *pusher)
{
    if (!pusher->has_thread)
        pusher->has_thread = thread_start(&pusher->thread, "symtop-push", run_pusher, pusher) == 0;
    sem_post(&pusher->work);
}

void pusher_free(struct pusher *pusher)
{
    if (!pusher)
        return;
    pusher->deadline = clock_now() + LAST_CHANCE_NS;
    sem_post(&pusher->work);
    if (pusher->has_thread)
        pthread_join(pusher->thread, NULL);
    close_reader(pusher);
    http_free(pusher->client);
    map_free(&pusher->sent);
    sem_destroy(&pusher->work);
    free(pusher->folder);
    free(pusher);
}
