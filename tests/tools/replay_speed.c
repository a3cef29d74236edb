/* replay_speed FILE THREADS SAMPLES: takes the raw samples of one of perf's recordings into memory,
 * and has THREADS readers unwind them, over and over, into one profile until SAMPLES are done. As
 * in a live round, the readers work in parallel and their batches are merged one after another.
 * Prints what that cost, as JSON. */
#include <symtop/resolve.h>

#include <symtop/clock.h>
#include <symtop/query.h>
#include <symtop/recording.h>

#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* What a 4 MB ring holds of 32 KB stacks. */
#define SAMPLES_PER_ROUND 128
#define SAMPLE_PERIOD_NS 250000
#define MAX_THREADS 256

struct bench {
    struct object_store *store;
    struct profile *profile;
    struct tasks *tasks;
    VEC(struct record) samples;
    size_t thread_count, rounds;
    pthread_barrier_t unwound, merged;
};

struct reader {
    struct bench *bench;
    pthread_t thread;
    struct unwinder *unwinder;
    struct batch batch;
    size_t next;
};

static const void *copy_of(const void *bytes, size_t size)
{
    return bytes ? memcpy(mem_zalloc(size + 1, 1), bytes, size) : NULL;
}

static void keep_sample(void *context, const struct record *record, size_t event, uint64_t weight)
{
    (void)event, (void)weight;
    struct bench *bench = context;
    if (!tasks_find(bench->tasks, record->tid, record->time))
        return;
    struct record kept = *record;
    struct sample_record *sample = &kept.sample;
    sample->callchain = copy_of(sample->callchain, 8 * sample->callchain_length);
    sample->registers =
        copy_of(sample->registers, 8 * (size_t)__builtin_popcountll(sample->register_mask));
    sample->stack = copy_of(sample->stack, sample->stack_size);
    vec_push(&bench->samples, kept);
}

static void side_band(void *context, const struct record *record)
{
    tasks_apply(((struct bench *)context)->tasks, record);
}

static void begin(void *context, uint64_t origin, const struct event_info *events, size_t count)
{
    (void)origin;
    profile_begin(((struct bench *)context)->profile, 0, events, count);
}

/* Losses and the run's facts play no part here. */
static void add(void *context, const struct batch *batch)
{
    (void)context, (void)batch;
}

static void advance(void *context, uint64_t time)
{
    (void)context, (void)time;
}

static void describe(void *context, const struct run_facts *facts)
{
    (void)context, (void)facts;
}

static void warn(void *context, const struct notice *notice)
{
    (void)context;
    message("%s; %s", notice->cause, notice->remedy);
}

static void tell_thread(void *context, struct thread *thread)
{
    struct thread_update update = thread_update_of(thread);
    profile_add(context, &(struct batch){.threads = {&update, 1, 1}});
}

static bool load(struct bench *bench, const char *path)
{
    struct recording_sink sink = {.context = bench,
                                  .store = bench->store,
                                  .begin = begin,
                                  .add = add,
                                  .advance = advance,
                                  .describe = describe,
                                  .warn = warn,
                                  .side_band = side_band,
                                  .sample = keep_sample};
    struct error error = {"it holds no raw samples"};
    struct recording *recording = recording_open(path, false, &error);
    bool loaded = recording && recording_load(recording, &sink, &error) == 0;
    recording_close(recording);
    if (!loaded || !bench->samples.count) {
        message("%s", error.text);
        return false;
    }
    tasks_each(bench->tasks, tell_thread, bench->profile);
    return true;
}

static void unwind_round(struct reader *reader, size_t round)
{
    struct bench *bench = reader->bench;
    batch_clear(&reader->batch);
    for (size_t i = 0; i < SAMPLES_PER_ROUND; i++) {
        const struct record *record = &bench->samples.items[reader->next++ % bench->samples.count];
        resolve_sample(reader->unwinder, record,
                       tasks_find(bench->tasks, record->tid, record->time), 0, SAMPLE_PERIOD_NS,
                       &reader->batch);
        reader->batch.samples.items[i].time = (round * SAMPLES_PER_ROUND + i) * SAMPLE_PERIOD_NS;
    }
}

static void *run_reader(void *context)
{
    struct reader *reader = context;
    for (size_t round = 0; round < reader->bench->rounds; round++) {
        unwind_round(reader, round);
        pthread_barrier_wait(&reader->bench->unwound);
        pthread_barrier_wait(&reader->bench->merged);
    }
    return NULL;
}

/* The first reader also merges. Returns the time that this took. */
static uint64_t lead_rounds(struct bench *bench, struct reader *readers, uint64_t *frames)
{
    uint64_t serial_ns = 0;
    for (size_t round = 0; round < bench->rounds; round++) {
        unwind_round(&readers[0], round);
        pthread_barrier_wait(&bench->unwound);
        uint64_t start = clock_now();
        for (size_t i = 0; i < bench->thread_count; i++) {
            profile_add(bench->profile, &readers[i].batch);
            *frames += readers[i].batch.frames.count;
        }
        profile_advance(bench->profile, (round + 1) * SAMPLES_PER_ROUND * SAMPLE_PERIOD_NS);
        serial_ns += clock_now() - start;
        pthread_barrier_wait(&bench->merged);
    }
    return serial_ns;
}

static void measure(struct bench *bench, struct reader *readers)
{
    for (size_t i = 0; i < bench->thread_count; i++) {
        readers[i] = (struct reader){.bench = bench,
                                     .unwinder = unwinder_new(bench->store, UNWIND_AUTO),
                                     .next = i * bench->samples.count / bench->thread_count};
        unwind_round(&readers[i], 0); /* the first samples pay for the rules */
    }
    uint64_t start = clock_now(), start_cpu = clock_own_cpu(), frames = 0;
    for (size_t i = 1; i < bench->thread_count; i++)
        if (pthread_create(&readers[i].thread, NULL, run_reader, &readers[i]) != 0)
            abort();
    uint64_t serial_ns = lead_rounds(bench, readers, &frames);
    for (size_t i = 1; i < bench->thread_count; i++)
        pthread_join(readers[i].thread, NULL);
    uint64_t wall_ns = clock_now() - start, cpu_ns = clock_own_cpu() - start_cpu;

    struct table table;
    query_table(bench->profile, &(struct query){.window = WINDOW_ALL}, KEY_CPU, &table);
    printf("{\"samples\": %.0f, \"truncated\": %.0f, \"frames\": %.0f, \"wall_s\": %f, "
           "\"cpu_s\": %f, \"serial_s\": %f}\n",
           (double)table.totals.all.samples, (double)table.totals.truncated.samples, (double)frames,
           clock_seconds(wall_ns), clock_seconds(cpu_ns), clock_seconds(serial_ns));
    table_free(&table);
}

int main(int argc, char **argv)
{
    static struct bench bench;
    static struct reader readers[MAX_THREADS];
    bench.thread_count = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
    if (!bench.thread_count || bench.thread_count > MAX_THREADS) {
        message("usage: replay_speed FILE THREADS SAMPLES");
        return 2;
    }
    bench.rounds = strtoul(argv[3], NULL, 10) / bench.thread_count / SAMPLES_PER_ROUND;
    bench.store = object_store_new(&(struct object_store_options){.recorded = true});
    bench.profile = profile_new(bench.store, 256 << 20);
    bench.tasks = tasks_new(bench.store, TASKS_ALL, NULL);
    pthread_barrier_init(&bench.unwound, NULL, (unsigned)bench.thread_count);
    pthread_barrier_init(&bench.merged, NULL, (unsigned)bench.thread_count);
    if (!load(&bench, argv[1]))
        return 1;
    measure(&bench, readers);
    return 0;
}
