#include "../support/made_up_history.h"
#include "../support/unit.h"

#include <symtop/annotate.h>

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PLENTY (UINT64_C(256) << 20)
#define SMALL (UINT64_C(2) << 20)

static struct made_up_history history;
static const struct query everything = {.window = WINDOW_ALL};

static struct totals totals_of(struct window window)
{
    struct table table;
    query_table(history.profile, &(struct query){.window = window}, KEY_DSO, &table);
    table_free(&table);
    return table.totals;
}

TEST(old_buckets_widen_and_keep_their_counts)
{
    made_up_open(&history, PLENTY, false);
    for (uint64_t ms = 0; ms < 3600 * UINT64_C(1000); ms += 100) {
        made_up_add(&history, made_up_sample(ms), ms % 300 ? "main;often" : "main;seldom");
        profile_set_paused(history.profile, ms % 200 == 0, MADE_UP_ORIGIN + (ms + 50) * NS_PER_MS);
    }
    made_up_add(&history, made_up_sample(5), "main;late");
    profile_advance(history.profile, MADE_UP_ORIGIN + 3600 * NS_PER_S);
    struct totals recent = totals_of((struct window){3500 * NS_PER_S, 3500 * NS_PER_S + 1});
    assert_int_equal(recent.window.to - recent.window.from, BUCKET_NS);
    struct totals old = totals_of((struct window){20 * NS_PER_S, 20 * NS_PER_S + 1});
    assert_int_equal(old.window.from, 16 * NS_PER_S);
    assert_int_equal(old.window.to, 32 * NS_PER_S);
    assert_int_equal(old.all.samples, 160);
    assert_int_equal(old.sampled_ns, 8 * NS_PER_S);
    assert_int_equal(totals_of(WINDOW_ALL).all.samples, 36001);
    assert_in_range(profile_memory(history.profile), 1, 600000);

    struct timeline_column columns[16];
    query_timeline(history.profile, &everything, 16 * NS_PER_S, NS_PER_S, columns, 16);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        assert_in_range(columns[i].all.samples, 9, 11);
    made_up_close(&history);
}

TEST(long_dead_threads_merge_by_name)
{
    made_up_open(&history, PLENTY, false);
    made_up_announce(&history, made_up_thread(1, 1, "server"));
    const uint32_t workers = 40000;
    for (uint32_t i = 0; i < workers; i++) {
        struct batch_sample sample = made_up_sample(i);
        struct thread_update update =
            made_up_thread(2 + i, i % 2 ? 1 : 2 + i, i % 2 ? "thread" : "child");
        update.parent_process = i % 2 ? 0 : 1;
        update.born = update.ended = sample.time;
        sample.thread = update.thread;
        memcpy(sample.thread_name, update.name, sizeof update.name);
        made_up_announce(&history, update);
        made_up_add(&history, sample, "work");
    }
    profile_advance(history.profile, MADE_UP_ORIGIN + 200 * NS_PER_S);
    struct thread_table table;
    query_threads(history.profile, &everything, &table);
    assert_int_equal(table.rows.count, 3);
    for (const struct thread_row *row = table.rows.items + 1; row < table.rows.items + 3; row++) {
        bool is_child = strcmp(row->name, "child") == 0;
        assert_int_equal(row->merged, workers / 2);
        assert_int_equal(row->amount.samples, workers / 2);
        assert_int_equal(row->process, is_child ? 0 : 1);
        assert_int_equal(row->parent_process, is_child ? 1 : 0);
    }
    thread_table_free(&table);
    made_up_close(&history);
}

/* A round of a storm: besides a steady thread, all is new, be it stack, address, thread or name. */
#define STORM_SAMPLES 20
#define STORM_ROUND_MS 20

static void add_storm_round(uint64_t round, const struct frame steady[2])
{
    struct batch batch = {0};
    for (uint64_t serial = round * STORM_SAMPLES; serial < (round + 1) * STORM_SAMPLES; serial++) {
        struct batch_sample sample = made_up_sample(round * STORM_ROUND_MS);
        struct frame frames[] = {{history.library, serial}, {history.jit, serial / 3}, steady[1]};
        sample.cpu = serial % 4;
        sample.cut = serial % 10 == 1 ? CUT_NO_RULE : STACK_WHOLE;
        if (serial % 4 == 0) {
            batch_add_sample(&batch, &sample, steady, 2);
            continue;
        }
        /* Thread 2 lives and keeps renaming itself; of a third of the rest no update ever comes. */
        sample.thread = serial % 4 == 1 ? 2 : (uint32_t)(3 + serial);
        snprintf(sample.thread_name, THREAD_NAME_SIZE, "w%u", (unsigned)serial);
        struct thread_update update =
            made_up_thread(sample.thread, sample.thread, sample.thread_name);
        update.ended = sample.thread == 2 ? TIME_NEVER : sample.time;
        if (serial % 3)
            vec_push(&batch.threads, update);
        batch_add_sample(&batch, &sample, frames, COUNT_OF(frames));
    }
    vec_push(&batch.losses, (struct batch_loss){.time = batch.samples.items[0].time, .count = 1});
    profile_add(history.profile, &batch);
    batch_free(&batch);
}

static void begin_storm(struct frame steady[2])
{
    made_up_open(&history, SMALL, false);
    made_up_announce(&history, made_up_thread(1, 1, "main"));
    steady[0] = made_up_frame(&history, "steady");
    steady[1] = made_up_frame(&history, "main");
}

static void assert_storm_adds_up(struct profile *profile, uint64_t rounds)
{
    struct table table;
    query_table(profile, &everything, KEY_SYMBOL, &table);
    assert_int_equal(table.totals.all.samples, rounds * STORM_SAMPLES);
    assert_int_equal(table.totals.all.weight, rounds * STORM_SAMPLES * MADE_UP_PERIOD);
    assert_int_equal(table.totals.lost, rounds);
    assert_int_equal(made_up_row(&table, "steady")->self.samples, rounds * STORM_SAMPLES / 4);
    assert_true(made_up_row(&table, "[evicted]")->self.samples > rounds * STORM_SAMPLES / 2);
    table_free(&table);
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);
#endif

static size_t heap_in_use(void)
{
#ifdef __SANITIZE_ADDRESS__
    return __sanitizer_get_current_allocated_bytes();
#else
    return mallinfo2().uordblks + mallinfo2().hblkhd;
#endif
}

static void copy_batch(void *profile, const struct batch *batch)
{
    profile_add(profile, batch);
}

TEST(memory_levels_off_in_a_storm_and_totals_stay_exact)
{
    struct frame steady[2];
    size_t before = heap_in_use(), peaks[2] = {0};
    begin_storm(steady);
    const uint64_t rounds = 600 * 1000 / STORM_ROUND_MS;
    for (uint64_t round = 0; round < rounds; round++) {
        add_storm_round(round, steady);
        if (round % 50)
            continue;
        uint64_t now = profile_length(history.profile);
        struct query query = {.window = {now - MIN(now, NS_PER_S), UINT64_MAX}, .filter = "lib"};
        struct table table;
        query_table(history.profile, &query, KEY_SYMBOL | KEY_COMM, &table);
        table_free(&table);
        assert_in_range(profile_memory(history.profile), 0, SMALL);
        size_t *peak = &peaks[round > rounds / 3], heap = heap_in_use() - before;
        *peak = MAX(*peak, heap);
    }
    /* A peak depends on when the history's thread gets its turn. A leak would triple it. */
    assert_in_range(peaks[1], 0, MIN(peaks[0] + peaks[0] / 4, SMALL + SMALL / 2));
    assert_storm_adds_up(history.profile, rounds);
    assert_int_equal(totals_of(WINDOW_ALL).truncated.samples, rounds * STORM_SAMPLES / 10);

    struct profile *copy = profile_new(history.store, PLENTY);
    profile_begin(copy, MADE_UP_ORIGIN, profile_event(history.profile, 0), 1);
    query_batches(history.profile, &everything, copy_batch, copy);
    assert_storm_adds_up(copy, rounds);
    profile_free(copy);
    made_up_close(&history);
}

static bool has_notice(const char *code)
{
    static struct run_facts facts;
    facts.notice_count = 0;
    profile_notices(history.profile, &facts);
    for (size_t i = 0; i < facts.notice_count; i++)
        if (strcmp(facts.notices[i].code, code) == 0)
            return true;
    return false;
}

/* Each sample is under callers that no other has. Every hundredth has the second leaf. */
static void add_new_stacks(const char *const leaves[2], enum thread_state state, uint64_t count)
{
    for (uint64_t i = 0, seed = 1; i < count; i++) {
        char stack[512] = "main";
        size_t length = strlen(stack);
        for (int depth = 0; depth < 30; depth++)
            length += (size_t)snprintf(stack + length, sizeof stack - length, ";%s",
                                       random_below(&seed, 2) ? "left" : "right");
        snprintf(stack + length, sizeof stack - length, ";%s", leaves[i % 100 == 0]);
        struct batch_sample sample = made_up_sample(i);
        sample.state = (uint8_t)state;
        made_up_add(&history, sample, stack);
    }
}

static void assert_selves_survive(const char *const leaves[2], enum thread_state state,
                                  struct query query, const char *hot, const char *rare)
{
    made_up_open(&history, SMALL / 2, state != STATE_RUNNING);
    add_new_stacks(leaves, state, 10000);
    struct table table;
    query_table(history.profile, &query, KEY_SYMBOL, &table);
    assert_int_equal(made_up_row(&table, hot)->self.samples, 9900);
    assert_int_equal(made_up_row(&table, rare)->self.samples, 100);
    assert_in_range(table.totals.evicted.samples, 5000, 10000);
    assert_int_equal(table.totals.evicted.samples + table.totals.whole.samples, 10000);
    assert_int_equal(table.totals.unnamed.samples, 0);
    assert_true(has_notice("callers-evicted"));
    assert_false(has_notice("functions-evicted"));
    assert_in_range(profile_memory(history.profile), 1, SMALL / 2);
    table_free(&table);
    made_up_close(&history);
}

TEST(callers_are_given_up_and_selves_stay_exact)
{
    assert_selves_survive((const char *[]){"hot", "rare"}, STATE_RUNNING, everything, "hot",
                          "rare");
    assert_selves_survive((const char *[]){"hot;k_call;k_wait", "rare;k_call;k_wait"},
                          STATE_BLOCKED, (struct query){.window = WINDOW_ALL, .hide_kernel = true},
                          "hot", "rare");
    assert_selves_survive(
        (const char *[]){"py_hot;lib_a;lib_b", "py_rare;lib_a;lib_b"}, STATE_RUNNING,
        (struct query){.window = WINDOW_ALL, .frames = FRAMES_SCRIPT}, "py_hot", "py_rare");
}

static void add_new_program(uint64_t serial)
{
    char name[400];
    snprintf(name, sizeof name, "%0300u", (unsigned)serial);
    struct frame frame = {object_store_new_named(history.store, OBJECT_ELF, "job"), 0x1000};
    object_add_symbol(frame.object, frame.address, 16, name);
    struct batch batch = {0};
    struct batch_sample sample = made_up_sample(serial);
    batch_add_sample(&batch, &sample, &frame, 1);
    object_unuse(frame.object);
    profile_add(history.profile, &batch);
    batch_free(&batch);
}

TEST(objects_and_names_are_within_the_bound_and_results_outlast_them)
{
    size_t before = heap_in_use();
    made_up_open(&history, SMALL, false);
    add_new_program(0);
    struct table first, last = {0};
    query_table(history.profile, &everything, KEY_SYMBOL, &first);
    const uint64_t programs = 10000;
    for (uint64_t serial = 1; serial < programs; serial++) {
        add_new_program(serial);
        if (serial % 100 != 99)
            continue;
        table_free(&last);
        query_table(history.profile, &everything, KEY_SYMBOL, &last);
    }
    /* The store frees objects on a thread of its own. */
    for (uint64_t end = clock_now() + 20 * NS_PER_S;
         heap_in_use() - before > SMALL + SMALL / 2 && clock_now() < end;)
        usleep(10000);
    assert_in_range(heap_in_use() - before, 0, SMALL + SMALL / 2);
    assert_int_equal(last.totals.all.samples, programs);
    assert_int_equal(last.totals.unnamed.samples, made_up_row(&last, "[evicted]")->self.samples);
    assert_true(has_notice("functions-evicted"));

    const struct function *gone = first.rows.items[0].function;
    struct annotation annotation;
    assert_int_equal(strspn(gone->name, "0"), 300);
    query_annotation(history.profile, &everything, gone, &annotation);
    assert_non_null(strstr(annotation.missing.cause, "no longer"));
    annotation_free(&annotation);
    table_free(&last);
    made_up_close(&history);
    table_free(&first);
}

static void flood_once(void *has_flooded, const struct batch *batch)
{
    (void)batch;
    if (!*(bool *)has_flooded)
        add_new_stacks((const char *[]){"hot", "rare"}, STATE_RUNNING, 10000);
    *(bool *)has_flooded = true;
    assert_int_equal(totals_of(WINDOW_ALL).all.samples, 10001);
    assert_in_range(profile_memory(history.profile), 1, SMALL);
}

TEST(the_bound_holds_while_an_export_is_stuck)
{
    bool has_flooded = false;
    made_up_open(&history, SMALL, false);
    made_up_add(&history, made_up_sample(0), "main");
    query_batches(history.profile, &everything, flood_once, &has_flooded);
    assert_true(has_flooded);
    made_up_close(&history);
}

static atomic_bool storm_is_over;

static void count_batch(void *sum, const struct batch *batch)
{
    vec_each (sample, &batch->samples)
        *(uint64_t *)sum += sample->count;
}

/* Returns non-NULL if an export held fewer samples than were there before it, or more than after.
 */
static void *export_during_storm(void *unused)
{
    (void)unused;
    do {
        uint64_t before = totals_of(WINDOW_ALL).all.samples, exported = 0;
        query_batches(history.profile, &everything, count_batch, &exported);
        if (exported < before || exported > totals_of(WINDOW_ALL).all.samples)
            return &history;
    } while (!storm_is_over);
    return NULL;
}

TEST(samples_that_arrive_during_queries_are_all_counted)
{
    struct frame steady[2];
    begin_storm(steady);
    pthread_t exporter;
    assert_int_equal(pthread_create(&exporter, NULL, export_during_storm, NULL), 0);
    const uint64_t rounds = 8000;
    for (uint64_t round = 0; round < rounds; round++)
        add_storm_round(round, steady);
    storm_is_over = true;
    void *failed;
    pthread_join(exporter, &failed);
    assert_null(failed);
    assert_storm_adds_up(history.profile, rounds);
    made_up_close(&history);
}

static void *add_one_sample(void *unused)
{
    (void)unused;
    made_up_add(&history, made_up_sample(1), "main");
    return NULL;
}

static void add_from_another_thread(void *unused, const struct selected_stack *stack)
{
    (void)stack;
    pthread_t adder;
    assert_int_equal(pthread_create(&adder, NULL, add_one_sample, unused), 0);
    struct timespec deadline = {time(NULL) + 60, 0};
    assert_int_equal(pthread_timedjoin_np(adder, NULL, &deadline), 0);
}

TEST(adding_does_not_wait_for_a_query)
{
    made_up_open(&history, PLENTY, false);
    add_one_sample(NULL);
    query_stacks(history.profile, &everything, add_from_another_thread, NULL, NULL);
    assert_int_equal(totals_of(WINDOW_ALL).all.samples, 2);
    made_up_close(&history);
}

TEST(absurd_times_and_a_tiny_bound_lose_nothing)
{
    made_up_open(&history, 1, false);
    const uint64_t times[] = {0, UINT64_MAX, MADE_UP_ORIGIN, UINT64_MAX / 3, 1};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct batch_sample sample = made_up_sample(0);
        sample.time = times[i];
        made_up_add(&history, sample, "main;work");
    }
    assert_int_equal(totals_of(WINDOW_ALL).all.samples, COUNT_OF(times));
    struct timeline_column column;
    query_timeline(history.profile, &everything, 0, UINT64_MAX, &column, 1);
    assert_int_equal(column.all.samples, COUNT_OF(times));
    made_up_close(&history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_buckets_widen_and_keep_their_counts),
        cmocka_unit_test(long_dead_threads_merge_by_name),
        cmocka_unit_test(memory_levels_off_in_a_storm_and_totals_stay_exact),
        cmocka_unit_test(callers_are_given_up_and_selves_stay_exact),
        cmocka_unit_test(objects_and_names_are_within_the_bound_and_results_outlast_them),
        cmocka_unit_test(the_bound_holds_while_an_export_is_stuck),
        cmocka_unit_test(samples_that_arrive_during_queries_are_all_counted),
        cmocka_unit_test(adding_does_not_wait_for_a_query),
        cmocka_unit_test(absurd_times_and_a_tiny_bound_lose_nothing),
    };
    return cmocka_run_group_tests_name("compaction", tests, NULL, NULL);
}
