/* What the recorder writes, the replay gives back. */
#include "../support/loading.h"
#include "../support/unit.h"

#include <symtop/clock.h>
#include <symtop/formats.h>
#include <symtop/recorder.h>
#include <symtop/recording.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ORIGIN (1000 * NS_PER_S)
#define PERIOD NS_PER_MS
#define JIT_ADDRESS UINT64_C(0x7f0012345000)
#define KERNEL_ADDRESS UINT64_C(0xffffffffc0001000)

static const struct event_info events[] = {
    {.name = "cpu-clock",
     .type = 1,
     .frequency = 1000,
     .period = PERIOD,
     .weight_is_time = true,
     .wall = true},
    {.name = "sched:sched_switch", .type = 2, .config = 316, .period = 1, .kernel_only = true},
};

static const struct run_facts facts = {
    .target = "server (42)",
    .ending = "exited with status 3",
    .scope = "task",
    .has_stacks = true,
    .stack_bytes = 32768,
    .throttles = 5,
    .counted_ns = 6,
    .unsampled_ns = 7,
    .threads = {1, 2, 3},
    .counters = {8, 9},
    .reader_count = 2,
    .readers = {{"0", 10, 11, 12}, {"1-3", 13, 14, 15}},
    .runtime_count = 1,
    .runtimes = {{"python", "3.11.2", METHOD_EXACT, 16, 17, 18}},
    .notice_count = 1,
    .notices = {{"the kernel is hidden", "run as root", "kernel-hidden"}},
};

struct session {
    char folder[32], path[48];
    struct object_store *store;
    struct recorder *recorder;
    struct frame frames[3]; /* a kernel module, called by JIT code, called from nowhere */
    struct batch batch;
    VEC(char) file;
    struct error error;
};

static void open_session(struct session *session)
{
    *session = (struct session){.folder = "/tmp/symtop-test-XXXXXX"};
    assert_non_null(mkdtemp(session->folder));
    snprintf(session->path, sizeof session->path, "%s/x.data", session->folder);
    struct object_store *store = object_store_new(&(struct object_store_options){.recorded = true});
    object_store_set_kernel(store, &(struct kernel_identity){.names_follow = true});
    session->store = store;
    session->frames[0] = (struct frame){object_store_kernel(store), KERNEL_ADDRESS + 4};
    session->frames[1] = (struct frame){object_store_jit(store, 42, 42), JIT_ADDRESS + 8};
    session->frames[2] = (struct frame){object_store_unknown(store), 0x1234};
    object_add_module_symbol(session->frames[0].object, KERNEL_ADDRESS, 64, "ext4_read", "[ext4]");
    object_add_symbol(session->frames[1].object, JIT_ADDRESS, 64, "JS:*render");
    session->recorder = recorder_open(session->path, 0, &session->error);
    assert_non_null(session->recorder);
    recorder_begin(session->recorder, store, ORIGIN, events, COUNT_OF(events), &facts);
    vec_push(&session->batch.threads, (struct thread_update){7, 5, 0, 42, 43, ORIGIN + 1,
                                                             ORIGIN + 2 * NS_PER_S, true, "last"});
}

static void add(struct session *session, struct batch_sample sample, size_t depth)
{
    sample.thread = 7;
    strcpy(sample.thread_name, "first");
    batch_add_sample(&session->batch, &sample, session->frames, depth);
}

static void flush(struct session *session)
{
    recorder_add(session->recorder, &session->batch);
    batch_clear(&session->batch);
    assert_int_equal(recorder_flush(session->recorder, &session->error), 0);
}

static void read_file(struct session *session)
{
    struct stat status;
    assert_int_equal(stat(session->path, &status), 0);
    vec_reserve(&session->file, (size_t)status.st_size);
    FILE *in = fopen(session->path, "rb");
    session->file.count = fread(session->file.items, 1, (size_t)status.st_size, in);
    fclose(in);
}

static void finish(struct session *session)
{
    recorder_add(session->recorder, &session->batch);
    assert_int_equal(
        recorder_close(session->recorder, ORIGIN + 3 * NS_PER_S, &facts, &session->error), 0);
    read_file(session);
}

static void close_session(struct session *session)
{
    assert_int_equal(unlink(session->path), 0);
    assert_int_equal(rmdir(session->folder), 0);
    batch_free(&session->batch);
    vec_free(&session->file);
    object_store_free(session->store);
}

static struct engine *load(struct session *session)
{
    struct engine *engine = load_bytes(session->file.items, session->file.count, &session->error);
    if (!engine)
        fail_msg("%s", session->error.text);
    return engine;
}

/* One entry of each cause and state, each weight telling which it is. */
static void record_everything(struct session *session)
{
    for (unsigned i = 0; i <= STACK_CUT_COUNT; i++) {
        unsigned cut = i < STACK_CUT_COUNT ? i : CUT_EVICTED;
        for (unsigned state = 0; state < THREAD_STATE_COUNT; state++)
            add(session,
                (struct batch_sample){.time = ORIGIN + state * BUCKET_NS,
                                      .weight = 1000 * state + cut + 1,
                                      .count = state == STATE_RUNNING,
                                      .cpu = 3,
                                      .state = (uint8_t)state,
                                      .cut = (uint8_t)cut},
                cut == CUT_NOT_CAPTURED || cut == CUT_EVICTED ? 0 : 3);
    }
    flush(session);
    recorder_set_paused(session->recorder, true, ORIGIN + NS_PER_S);
    recorder_set_paused(session->recorder, false, ORIGIN + 2 * NS_PER_S);
    add(session, (struct batch_sample){.time = ORIGIN, .weight = 1, .count = 1, .event = 1}, 1);
    vec_push(&session->batch.losses,
             (struct batch_loss){.time = ORIGIN + BUCKET_NS, .count = 17, .cpu = 1});
    finish(session);
}

static void check_entries(void *context, const struct batch *batch)
{
    vec_each (sample, &batch->samples) {
        ++*(size_t *)context;
        assert_int_equal(sample->weight, 1000 * sample->state + sample->cut + 1);
        assert_int_equal(sample->count, sample->state == STATE_RUNNING);
        assert_int_equal(sample->time, ORIGIN + sample->state * BUCKET_NS);
        assert_int_equal(sample->cpu, 3);
        assert_string_equal(sample->thread_name, "first");
        if (sample->cut == CUT_NOT_CAPTURED || sample->cut == CUT_EVICTED)
            continue;
        assert_int_equal(sample->depth, 3);
        const struct frame *frames = batch->frames.items + sample->first_frame;
        struct symbol symbol;
        object_symbol(frames[0].object, frames[0].address, &symbol);
        assert_int_equal(object_kind(frames[0].object), OBJECT_KERNEL);
        assert_string_equal(symbol.name, "ext4_read");
        assert_string_equal(symbol.module, "[ext4]");
        object_symbol(frames[1].object, frames[1].address, &symbol);
        assert_int_equal(object_kind(frames[1].object), OBJECT_JIT);
        assert_string_equal(symbol.name, "JS:*render");
        assert_int_equal(object_kind(frames[2].object), OBJECT_UNKNOWN);
        assert_int_equal(frames[2].address, 0x1234);
    }
}

static void check_facts(struct engine *engine)
{
    static struct run_facts loaded, expected;
    engine_facts(engine, &loaded);
    expected = facts;
    expected.state = RUN_RECORDED;
    expected.progress = 1;
    expected.own_cpu_ns = loaded.own_cpu_ns;
    expected.elapsed_ns = loaded.elapsed_ns;
    assert_memory_equal(&loaded, &expected, offsetof(struct run_facts, notice_count));
    assert_string_equal(loaded.notices[0].cause, facts.notices[0].cause);
    assert_string_equal(loaded.notices[0].code, facts.notices[0].code);
    assert_string_equal(loaded.notices[0].remedy, facts.notices[0].remedy);
}

static void check_everything(struct engine *engine)
{
    struct profile *profile = engine_profile(engine);
    struct query query = {.window = WINDOW_ALL};
    size_t entries = 0;
    query_batches(profile, &query, check_entries, &entries);
    assert_int_equal(entries, (STACK_CUT_COUNT + 1) * THREAD_STATE_COUNT);
    assert_int_equal(loaded_totals(engine).lost, 17);
    assert_int_equal(loaded_totals(engine).sampled_ns, 2 * NS_PER_S);
    assert_int_equal(profile_length(profile), 3 * NS_PER_S);
    assert_int_equal(profile_event_count(profile), COUNT_OF(events));
    for (size_t i = 0; i < COUNT_OF(events); i++)
        assert_memory_equal(profile_event(profile, i), &events[i], sizeof *events);

    struct thread_table threads;
    query.event = 1;
    query_threads(profile, &query, &threads);
    assert_int_equal(threads.rows.count, 1);
    const struct thread_row *thread = threads.rows.items;
    assert_true(thread->pid == 42 && thread->tid == 43 && thread->born_in_run);
    assert_true(thread->born == 1 && thread->ended == 2 * NS_PER_S);
    assert_string_equal(thread->name, "last");
    assert_int_equal(thread->amount.samples, 1);
    thread_table_free(&threads);
    check_facts(engine);
}

static ssize_t pass_on(void *file, const char *bytes, size_t size)
{
    return (ssize_t)fwrite(bytes, 1, size, file);
}

TEST(everything_survives_streaming_and_then_saving)
{
    struct session session;
    open_session(&session);
    record_everything(&session);
    struct engine *streamed = load(&session);
    check_everything(streamed);

    struct query query = {.window = WINDOW_ALL};
    struct report report = {.profile = engine_profile(streamed), .query = &query, .facts = &facts};
    for (int seekable = 0; seekable < 2; seekable++) {
        FILE *file = fopen(session.path, "wb");
        cookie_io_functions_t one_way = {.write = pass_on};
        FILE *out = seekable ? file : fopencookie(file, "w", one_way);
        assert_int_equal(format_perf_data.write(&report, out, &session.error), 0);
        assert_true((seekable || fclose(out) == 0) && fclose(file) == 0);
        read_file(&session);
        assert_int_equal(session.file.items[8], seekable ? 104 : 16); /* the header's size */
        struct engine *saved = load(&session);
        check_everything(saved);
        replay_free(saved);
    }
    replay_free(streamed);
    close_session(&session);
}

static bool warns_of_a_cut(struct engine *engine)
{
    static struct run_facts loaded;
    engine_facts(engine, &loaded);
    for (size_t i = 0; i < loaded.notice_count; i++)
        if (strstr(loaded.notices[i].cause, "is cut short"))
            return true;
    return false;
}

TEST(every_truncation_gives_what_it_holds_or_an_error)
{
    struct session session;
    open_session(&session);
    for (uint64_t i = 0; i < 4; i++) {
        add(&session, (struct batch_sample){.time = ORIGIN + i, .weight = 1, .count = 1}, 3);
        flush(&session);
    }
    finish(&session);
    uint64_t samples = 0;
    bool opened = false;
    for (size_t size = 0; size <= session.file.count; size++) {
        session.error.text[0] = '\0';
        struct engine *engine = load_bytes(session.file.items, size, &session.error);
        assert_true(engine || (!opened && session.error.text[0]));
        if (!engine)
            continue;
        opened = true;
        uint64_t now = loaded_totals(engine).all.samples;
        assert_in_range(now, samples, samples + 1);
        samples = now;
        assert_int_equal(warns_of_a_cut(engine), size < session.file.count);
        replay_free(engine);
    }
    assert_int_equal(samples, 4);
    close_session(&session);
}

TEST(a_file_that_is_still_open_has_its_samples_and_names)
{
    struct session session;
    open_session(&session);
    add(&session, (struct batch_sample){.time = ORIGIN, .weight = 1, .count = 1, .cpu = 3}, 3);
    flush(&session);
    read_file(&session);
    assert_int_equal(session.file.count, recorder_size(session.recorder));
    struct engine *engine = load(&session);
    size_t entries = 0;
    query_batches(engine_profile(engine), &(struct query){.window = WINDOW_ALL}, check_entries,
                  &entries);
    assert_int_equal(entries, 1);
    assert_true(warns_of_a_cut(engine));
    replay_free(engine);
    finish(&session);
    close_session(&session);
}

TEST(the_deepest_stack_fits_and_a_stalled_file_counts_its_losses)
{
    enum {
        SAMPLES = 1100
    };
    static struct frame frames[MAX_STACK_DEPTH];
    struct session session;
    open_session(&session);
    for (size_t i = 0; i < MAX_STACK_DEPTH; i++)
        frames[i] = session.frames[1 + i % 2];
    batch_add_sample(&session.batch,
                     &(struct batch_sample){.time = ORIGIN, .weight = 1, .count = 1, .thread = 7},
                     frames, MAX_STACK_DEPTH);
    uint64_t dropped = 0;
    for (size_t i = 1; i < SAMPLES; i++)
        dropped += recorder_add(session.recorder, &session.batch);
    assert_int_equal(recorder_dropped(session.recorder), dropped);
    finish(&session);
    struct engine *engine = load(&session);
    struct totals totals = loaded_totals(engine);
    assert_in_range(totals.lost, 1, 100);
    assert_int_equal(totals.lost, dropped + 1);
    assert_int_equal(totals.all.samples + totals.lost, SAMPLES);
    assert_int_equal(totals.truncated.samples, 0);
    replay_free(engine);
    close_session(&session);
}

static void add_script_call(struct session *session, const char *name, uint64_t line)
{
    struct script_function function = {SCRIPT_RUBY, name, "cart.rb", "/gone/cart.rb", 0};
    struct frame frames[] = {{object_store_script(session->store, &function), line},
                             session->frames[1]};
    struct batch_sample sample = {.time = ORIGIN, .weight = line, .count = 1, .thread = 7};
    batch_add_sample(&session->batch, &sample, frames, COUNT_OF(frames));
    object_unuse(frames[0].object);
}

static void check_script_calls(void *context, const struct batch *batch)
{
    vec_each (sample, &batch->samples) {
        *(size_t *)context += sample->count;
        const struct frame *frames = batch->frames.items + sample->first_frame;
        struct script_function function;
        char name[32];
        snprintf(name, sizeof name, "Cart#total_%" PRIu64, frames[0].address);
        assert_true(object_script_function(frames[0].object, &function));
        assert_int_equal(function.runtime, SCRIPT_RUBY);
        assert_string_equal(function.name, name);
        assert_string_equal(function.file, "cart.rb");
        assert_string_equal(function.path, "/gone/cart.rb");
        assert_int_equal(sample->weight, frames[0].address * sample->count);
        struct symbol symbol;
        object_symbol(frames[1].object, frames[1].address, &symbol);
        assert_string_equal(symbol.name, "JS:*render");
    }
}

/* More functions than the writer remembers, the first of which come back at the end. */
TEST(script_functions_keep_their_names_and_lines)
{
    enum {
        FUNCTIONS = 20000,
        CALLS = FUNCTIONS + 1000
    };
    struct session session;
    open_session(&session);
    for (unsigned i = 0; i < CALLS; i++) {
        char name[32];
        snprintf(name, sizeof name, "Cart#total_%u", 1 + i % FUNCTIONS);
        add_script_call(&session, name, 1 + i % FUNCTIONS);
        if (i % 1000 == 0)
            flush(&session);
    }
    finish(&session);
    struct engine *engine = load(&session);
    size_t calls = 0;
    query_batches(engine_profile(engine), &(struct query){.window = WINDOW_ALL}, check_script_calls,
                  &calls);
    assert_int_equal(calls, CALLS);
    replay_free(engine);
    close_session(&session);
}

TEST(progress_follows_the_bytes_read)
{
    struct session session;
    open_session(&session);
    for (size_t i = 0; i < 20000; i++)
        add(&session, (struct batch_sample){.time = ORIGIN, .weight = 1, .count = 1}, 3);
    finish(&session);
    struct recording *recording = recording_open(session.path, false, &session.error);
    assert_true(recording_progress(recording) > 0 && recording_progress(recording) < 0.2);
    recording_close(recording);
    close_session(&session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_survives_streaming_and_then_saving),
        cmocka_unit_test(every_truncation_gives_what_it_holds_or_an_error),
        cmocka_unit_test(a_file_that_is_still_open_has_its_samples_and_names),
        cmocka_unit_test(the_deepest_stack_fits_and_a_stalled_file_counts_its_losses),
        cmocka_unit_test(script_functions_keep_their_names_and_lines),
        cmocka_unit_test(progress_follows_the_bytes_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
