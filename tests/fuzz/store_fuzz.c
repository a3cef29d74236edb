/* Any bytes as a file of the store. Compression and its checksum would stop nearly every change to
 * a bucket, so bytes that are no database become the columns of one. It is then coarsened too. */
#include "../../src/store/coarsen.h"
#include "../../src/store/file.h"

#include <symtop/clock.h>
#include <symtop/store_reader.h>

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DEFINITION_COLUMNS 6
#define COUNT_COLUMNS 5
#define SEPARATOR 0xff

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char folder[] = "/tmp/symtop-fuzz-XXXXXX";

static void write_as_bucket(const char *path, const uint8_t *data, size_t size)
{
    static const struct run_facts facts;
    struct blob columns[DEFINITION_COLUMNS + COUNT_COLUMNS] = {0};
    for (size_t i = 0, column = 0; i < size; i++) {
        if (data[i] == SEPARATOR && column + 1 < COUNT_OF(columns))
            column++;
        else
            vec_push(&columns[column], data[i]);
    }
    struct blob definitions = blob_pack(columns, DEFINITION_COLUMNS);
    struct blob counts = blob_pack(columns + DEFINITION_COLUMNS, COUNT_COLUMNS);
    struct file_head head = {.event_count = 1,
                             .events = {{.name = "cpu-clock", .period = NS_PER_MS}}};
    struct bucket_totals totals = {.span = {1000 * NS_PER_DAY, 1000 * NS_PER_DAY + NS_PER_S},
                                   .sampled_ns = NS_PER_S};
    struct store_file *file;
    struct error error;
    if (store_file_create(path, &head, true, &file, &error) < 0 ||
        store_file_append(file, &totals, &definitions, &counts, &facts, &error) < 0)
        abort();
    store_file_close(file);
    vec_free(&definitions);
    vec_free(&counts);
}

static void query_all(struct store_reader *reader, struct time_span span)
{
    static struct run_facts facts;
    size_t count;
    const struct event_info *events = store_reader_events(reader, &count);
    struct object_store *objects =
        object_store_new(&(struct object_store_options){.recorded = true});
    struct profile *profile = profile_new(objects, 64 << 20);
    struct query query = {.window = WINDOW_ALL};
    struct timeline_column columns[16] = {0};
    struct table table;
    struct thread_table threads;
    profile_begin(profile, NS_PER_S, events, count);
    store_reader_timeline(reader, &query, span.from, (span.to - span.from) / COUNT_OF(columns) + 1,
                          columns, COUNT_OF(columns));
    store_reader_fill(
        reader,
        &(struct store_request){{span}, TREND_POINTS, .realtime_offset = span.from - NS_PER_S},
        profile, &facts);
    query_table(profile, &query, KEY_SYMBOL | KEY_CGROUP | KEY_SRCLINE, &table);
    query_threads(profile, &query, &threads);
    table_free(&table);
    thread_table_free(&threads);
    profile_free(profile);
    store_reader_close(reader);
    object_store_free(objects);
}

static void read_store(void)
{
    struct error error;
    struct coverage coverage;
    struct store_reader *reader = store_reader_open(folder, &error);
    if (!reader)
        abort();
    if (store_reader_coverage(reader, &coverage, &error) == 0)
        query_all(reader, coverage.span);
    else
        store_reader_close(reader);
}

static void remove_folder(void)
{
    rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (strstr(folder, "XXXXXX") && (!mkdtemp(folder) || atexit(remove_folder) != 0))
        abort();
    struct listed_file listed = folder_name_file(1, 0);
    char *path = folder_path(folder, &listed);
    if (size >= 6 && memcmp(data, "SQLite", 6) == 0) {
        FILE *out = mem_checked(fopen(path, "we"));
        fwrite(data, 1, size, out);
        fclose(out);
    } else {
        write_as_bucket(path, data, size);
    }
    read_store();
    struct error error;
    if (coarsen_file(folder, &listed, &error) == 0)
        read_store();
    folder_remove(folder, &listed);
    free(path);
    return 0;
}
