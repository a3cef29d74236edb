#include <symtop/store.h>

#include "encoder.h"
#include "retention.h"

#include <symtop/clock.h>

#include <unistd.h>

#define LONGEST_FILE_NS (3600 * NS_PER_S)
/* Only whole files are coarsened or dropped, so each is a small part of both limits. */
#define FILES_IN_LIMIT 8
/* The most that SQLite's logs of the open file take beside one bucket. */
#define LOG_BYTES (UINT64_C(128) << 10)
/* A clock that was set by mistake must not wipe the store. */
#define TRUST_CLOCK_AFTER_NS (3600 * NS_PER_S)
#define NOTABLE_STEP_NS (60 * NS_PER_S)

struct store_writer {
    const struct store_options *options;
    char *folder;
    int lock;
    struct retention retention;
    uint64_t boot_offset, trust_clock_at; /* on CLOCK_BOOTTIME, which a suspend does not stop */
    uint64_t usual_growth;                /* of the open file, with one bucket */

    struct store_file *file; /* or NULL */
    struct listed_file listed;
    struct bucket_encoder encoder;
    uint64_t realtime_offset, ends_at, facts_hash, stored_bytes;
};

struct store_writer *store_writer_open(const struct store_options *options, struct error *error)
{
    int lock = folder_claim(options->folder, error);
    if (lock < 0)
        return NULL;
    struct store_writer *writer = mem_zalloc(1, sizeof *writer);
    writer->options = options;
    writer->lock = lock;
    writer->folder = folder_resolve(options->folder, error);
    writer->retention = (struct retention){writer->folder, .options = options};
    writer->boot_offset = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    if (writer->folder && retention_scan(&writer->retention, error) == 0)
        return writer;
    store_writer_close(writer);
    return NULL;
}

static void close_file(struct store_writer *writer)
{
    if (!writer->file)
        return;
    store_file_close(writer->file);
    encoder_free(&writer->encoder);
    writer->file = NULL;
}

void store_writer_close(struct store_writer *writer)
{
    if (!writer)
        return;
    close_file(writer);
    retention_free(&writer->retention);
    close(writer->lock);
    free(writer->folder);
    free(writer);
}

static void finish_file(struct store_writer *writer)
{
    struct error ignored;
    close_file(writer);
    retention_scan(&writer->retention, &ignored);
}

static int open_file(struct store_writer *writer, struct profile *profile, uint64_t realtime_offset,
                     struct error *error)
{
    struct file_head head = {.event_count = profile_event_count(profile)};
    for (size_t i = 0; i < head.event_count; i++)
        head.events[i] = *profile_event(profile, i);
    uint64_t start = profile_origin(profile) + realtime_offset;
    uint64_t length = MIN(LONGEST_FILE_NS, MAX(writer->options->keep_ns / FILES_IN_LIMIT, 1));
    writer->listed = folder_name_file(writer->retention.last_number + 1, start);
    char *path = folder_path(writer->folder, &writer->listed);
    int result = store_file_create(path, &head, false, &writer->file, error);
    free(path);
    if (result < 0)
        return result;
    encoder_init(&writer->encoder);
    writer->retention.last_number++;
    writer->realtime_offset = realtime_offset;
    writer->ends_at = (start / length + 1) * length;
    writer->facts_hash = writer->stored_bytes = 0;
    return 0;
}

static uint64_t sampled_time(struct profile *profile, size_t event)
{
    struct timeline_column column;
    query_timeline(profile, &(struct query){.event = event}, 0, MAX(profile_length(profile), 1),
                   &column, 1);
    return column.sampled_ns;
}

static uint64_t hash_facts(const struct run_facts *facts)
{
    uint64_t hash = hash_bytes(facts->notices, facts->notice_count * sizeof *facts->notices) +
                    facts->stack_bytes;
    for (size_t i = 0; i < facts->runtime_count; i++)
        hash = hash_mix(hash) + facts->runtimes[i].method + 1;
    return hash | 1;
}

static int write_bucket(struct store_writer *writer, struct profile *profile,
                        const struct run_facts *facts, struct time_span span, struct error *error)
{
    const struct file_head *head = store_file_head(writer->file);
    struct bucket_totals totals[MAX_EVENTS] = {0};
    struct stack_counts counts = {0};
    encoder_encode(&writer->encoder, profile, &counts, totals);
    for (size_t i = 0; i < head->event_count; i++) {
        totals[i].span = span;
        totals[i].sampled_ns = sampled_time(profile, i);
    }
    struct blob definitions = dictionary_pack(&writer->encoder.dictionary);
    struct blob packed = stack_counts_pack(&counts, head->events);
    uint64_t hash = hash_facts(facts);
    int result = store_file_append(writer->file, totals, &definitions, &packed,
                                   hash == writer->facts_hash ? NULL : facts, error);
    writer->facts_hash = hash;
    writer->stored_bytes += definitions.count + packed.count;
    writer->usual_growth = MAX(definitions.count + packed.count, writer->usual_growth / 8 * 7);
    vec_free(&definitions);
    vec_free(&packed);
    stack_counts_free(&counts);
    return result;
}

static bool is_due_to_close(const struct store_writer *writer, uint64_t end)
{
    return end >= writer->ends_at || dictionary_is_large(&writer->encoder.dictionary) ||
           writer->stored_bytes + writer->usual_growth > writer->options->max_size / FILES_IN_LIMIT;
}

/* The time by which files expire, or 0. */
static uint64_t trusted_time(struct store_writer *writer, uint64_t end)
{
    uint64_t since_boot = clock_read(CLOCK_BOOTTIME),
             offset = clock_read(CLOCK_REALTIME) - since_boot;
    if (offset - writer->boot_offset + NOTABLE_STEP_NS > 2 * NOTABLE_STEP_NS)
        writer->trust_clock_at = since_boot + TRUST_CLOCK_AFTER_NS;
    writer->boot_offset = offset;
    return since_boot < writer->trust_clock_at ? 0 : end;
}

int store_writer_add(struct store_writer *writer, struct profile *profile,
                     const struct run_facts *facts, struct error *error)
{
    uint64_t start = profile_origin(profile) + facts->realtime_offset;
    struct time_span span = {start, start + profile_length(profile)};
    /* Within a file, time only goes forward. */
    if (writer->file && writer->realtime_offset != facts->realtime_offset)
        finish_file(writer);
    int result = writer->file ? 0 : open_file(writer, profile, facts->realtime_offset, error);
    if (result == 0)
        result = write_bucket(writer, profile, facts, span, error);
    /* After a failure, the dictionary has definitions that the file lacks. */
    if (result < 0 || is_due_to_close(writer, span.to))
        finish_file(writer);
    uint64_t open_size =
        writer->file && folder_measure(writer->folder, &writer->listed) ? writer->listed.size : 0;
    /* The next bucket goes into the log, and from there into the file. */
    retention_enforce(&writer->retention,
                      MAX(open_size, writer->file ? writer->stored_bytes + LOG_BYTES : LOG_BYTES) +
                          2 * writer->usual_growth,
                      trusted_time(writer, span.to));
    return result;
}
