#include "../support/made_up_history.h"
#include "../support/unit.h"

#include <string.h>

#define MS NS_PER_MS

static struct made_up_history history;
static struct query query;
static struct table table;

static int open_history(void **state)
{
    made_up_open(&history, UINT64_C(256) << 20, *state != NULL);
    query = (struct query){.window = WINDOW_ALL};
    return 0;
}

static int close_history(void **state)
{
    (void)state;
    table_free(&table);
    made_up_close(&history);
    return 0;
}

static void add(uint64_t ms, uint32_t count, const char *stack)
{
    struct batch_sample sample = made_up_sample(ms);
    sample.count = count;
    sample.weight *= count;
    made_up_add(&history, sample, stack);
}

static void add_wait(enum thread_state state, uint64_t ns, enum stack_cut cut, const char *stack)
{
    struct batch_sample sample = made_up_sample(0);
    sample.count = 0;
    sample.weight = ns;
    sample.state = (uint8_t)state;
    sample.cut = (uint8_t)cut;
    made_up_add(&history, sample, stack);
}

static void ask(unsigned keys)
{
    table_free(&table);
    query_table(history.profile, &query, keys, &table);
}

static void assert_row(const char *name, uint64_t self_ms, uint64_t total_ms)
{
    const struct row *row = made_up_row(&table, name);
    assert_non_null(row);
    assert_int_equal(row->self.weight, self_ms * MS);
    assert_int_equal(row->total.weight, total_ms * MS);
}

TEST(a_profile_that_has_not_begun_is_empty)
{
    struct profile *profile = profile_new(history.store, 1 << 20);
    struct tree tree;
    struct timeline_column column;
    query_table(profile, &query, KEY_SYMBOL, &table);
    query_tree(profile, &query, true, &tree);
    query_timeline(profile, &query, 0, NS_PER_S, &column, 1);
    assert_int_equal(table.rows.count, 0);
    assert_int_equal(tree.nodes.count, 1);
    assert_int_equal(column.sampled_ns, 0);
    tree_free(&tree);
    profile_free(profile);
}

TEST(a_recursive_function_counts_once)
{
    add(0, 3, "main;walk;visit;walk;visit;walk");
    add(0, 5, "main;walk;visit");
    add(0, 2, "main;other");
    ask(KEY_SYMBOL);
    assert_row("visit", 5, 8);
    assert_row("walk", 3, 8);
    assert_row("main", 0, 10);
    assert_string_equal(table.rows.items[0].function->name, "visit");
}

TEST(a_window_is_widened_to_buckets_and_leaves_out_pauses)
{
    add(50, 1, "early");
    add(150, 1, "inside");
    add(390, 1, "inside");
    add(400, 1, "late");
    profile_set_paused(history.profile, true, MADE_UP_ORIGIN + 200 * MS);
    profile_set_paused(history.profile, false, MADE_UP_ORIGIN + 320 * MS);
    query.window = (struct window){170 * MS, 310 * MS};
    ask(KEY_SYMBOL);
    assert_int_equal(table.rows.count, 1);
    assert_row("inside", 2, 2);
    assert_int_equal(table.totals.window.from, 100 * MS);
    assert_int_equal(table.totals.window.to, 400 * MS);
    assert_int_equal(table.totals.sampled_ns, 180 * MS);

    profile_set_paused(history.profile, true, MADE_UP_ORIGIN + 500 * MS);
    struct window *pauses;
    assert_int_equal(profile_pauses(history.profile, &pauses), 2);
    assert_memory_equal(pauses, ((struct window[]){{200 * MS, 320 * MS}, {500 * MS, UINT64_MAX}}),
                        2 * sizeof *pauses);
    free(pauses);
}

TEST(a_trend_is_a_rate_in_each_tenth)
{
    for (uint64_t ms = 0; ms < 2500; ms += 10)
        add(ms, ms < 1500 ? 1 : 4, "work");
    profile_advance(history.profile, MADE_UP_ORIGIN + 2500 * MS);
    ask(KEY_SYMBOL);
    for (size_t i = 0; i < TREND_POINTS; i++)
        assert_int_equal(table.rows.items[0].trend[i], i < 6 ? 100 * MS : 400 * MS);
}

TEST(a_name_that_arrives_late_renames_earlier_samples)
{
    add(0, 2, "main;anon");
    ask(KEY_SYMBOL);
    assert_false(table.rows.items[0].function->named);
    assert_int_equal(table.totals.unnamed.samples, 2);
    query.filter = "found";
    ask(KEY_SYMBOL);
    assert_int_equal(table.rows.count, 0);

    object_add_symbol(history.program, made_up_frame(&history, "anon").address, 1, "found");
    ask(KEY_SYMBOL);
    assert_row("found", 2, 2);
    assert_int_equal(table.totals.unnamed.samples, 0);
}

static size_t count_matches(const char *filter)
{
    query.filter = filter;
    ask(KEY_SYMBOL);
    return table.rows.count;
}

TEST(a_filter_is_an_expression_or_else_text)
{
    add(0, 1, "start;Parse");
    add(0, 2, "start;parse_all");
    add(0, 4, "start;operator[](int");
    add(0, 8, "start;lib_read");
    assert_int_equal(count_matches("parse"), 2);
    assert_int_equal(table.totals.shown.samples, 3);
    assert_int_equal(table.totals.zoomed.samples, 15);
    assert_int_equal(count_matches("Parse"), 1);
    assert_int_equal(count_matches("^parse$|read"), 2);
    assert_int_equal(count_matches("parse\\S"), 1);
    assert_int_equal(count_matches("[](int"), 1);
    assert_int_equal(count_matches("lib.so"), 1);
    assert_int_equal(count_matches("main"), 5); /* the thread's name */
    assert_int_equal(count_matches("((a{200}){200}){200}"), 0);
    assert_int_equal(count_matches(""), 5);
}

TEST(lists_take_spaces_and_names_with_commas)
{
    add(0, 1, "main;f(int, char)");
    add(0, 2, "main;g");
    add(0, 4, "main;gg");
    add(0, 8, "main;lib_h");
    query.symbols = "g , f(int, char)";
    ask(KEY_SYMBOL);
    assert_int_equal(table.totals.zoomed.samples, 3);
    query = (struct query){.window = WINDOW_ALL, .dsos = "x,lib.so", .comms = "main"};
    ask(KEY_SYMBOL);
    assert_int_equal(table.totals.zoomed.samples, 8);
    query.comms = "mai";
    ask(KEY_SYMBOL);
    assert_int_equal(table.rows.count, 0);
}

TEST(a_baseline_brings_rows_that_are_gone)
{
    add(0, 3, "main;first");
    add(1000, 4, "main;second");
    query.window.from = NS_PER_S;
    query.has_baseline = true;
    query.baseline = (struct window){0, NS_PER_S};
    ask(KEY_SYMBOL);
    assert_row("first", 0, 0);
    assert_row("main", 0, 4);
    assert_int_equal(made_up_row(&table, "first")->baseline_self.samples, 3);
    assert_int_equal(made_up_row(&table, "main")->baseline_total.samples, 3);
    assert_int_equal(table.totals.baseline_zoomed.samples, 3);
    assert_int_equal(table.totals.baseline_sampled_ns, NS_PER_S);
}

TEST(waiting_belongs_to_the_function_that_waited)
{
    add(0, 1, "main;work");
    add_wait(STATE_BLOCKED, 6 * MS, STACK_WHOLE, "main;lock;k_futex");
    add_wait(STATE_RUNNABLE, 2 * MS, STACK_WHOLE, "main;work");
    add_wait(STATE_BLOCKED, 4 * MS, CUT_NOT_CAPTURED, "");
    ask(KEY_SYMBOL);
    assert_row("lock", 6, 6);
    assert_row("k_futex", 0, 6);
    assert_row("work", 3, 3);
    assert_row("[truncated]", 4, 4);
    assert_null(made_up_row(&table, "[blocked]"));
    assert_int_equal(table.totals.states[STATE_BLOCKED].weight, 10 * MS);
    assert_int_equal(table.totals.kernel.weight, 0);
    assert_int_equal(amount_count(table.totals.all, profile_event(history.profile, 0)), 13);

    query.hide_kernel = true;
    query.states = STATES_WAITING;
    ask(KEY_SYMBOL);
    assert_row("lock", 6, 6);
    assert_row("work", 2, 2);
    struct tree tree;
    query_tree(history.profile, &query, true, &tree);
    for (uint32_t at = tree.nodes.items[0].first_child; at;
         at = tree.nodes.items[at].next_sibling) {
        const struct tree_node *leaf = &tree.nodes.items[at];
        assert_string_equal(leaf->function->name,
                            leaf->total.weight == 10 * MS ? "[blocked]" : "[runnable]");
    }
    assert_int_equal(tree.nodes.items[0].waiting_weight, 12 * MS);
    tree_free(&tree);
}

TEST(details_count_each_sample_once_on_either_side)
{
    add(0, 5, "main;a;f;f;g");
    add(0, 1, "main;b;a;f");
    add(0, 3, "main;b;f;h;f");
    struct function_details details;
    query_function(history.profile, &query, made_up_function(&history, "f"), &details);
    assert_int_equal(details.total.samples, 9);
    assert_int_equal(details.self.samples, 4);
    assert_int_equal(details.callers.count, 2);
    assert_string_equal(details.callers.items[0].function->name, "a");
    assert_string_equal(details.callers.items[0].next->name, "main");
    assert_int_equal(details.callers.items[0].amount.samples, 6);
    assert_int_equal(details.callees.count, 1);
    assert_string_equal(details.callees.items[0].function->name, "g");
    function_details_free(&details);
}

TEST(a_large_tree_keeps_its_heaviest_nodes)
{
    add(0, 1, "main;light;a;b;c");
    add(0, 9, "main;heavy;d;e");
    query.max_tree_nodes = 4;
    struct tree tree;
    query_tree(history.profile, &query, false, &tree);
    assert_int_equal(tree.nodes.count, 6);
    assert_string_equal(tree.nodes.items[5].function->name, "e");
    vec_each (node, &tree.nodes)
        assert_int_equal(node->pruned, node->function && !strcmp(node->function->name, "light"));
    tree_free(&tree);
}

TEST(threads_are_listed_while_they_live)
{
    struct thread_update gone = made_up_thread(2, 1, "gone"), idle = made_up_thread(3, 1, "idle");
    gone.ended = MADE_UP_ORIGIN + 500 * MS;
    idle.born = MADE_UP_ORIGIN - 7;
    made_up_announce(&history, gone);
    made_up_announce(&history, idle);
    add(1500, 1, "main;cool"); /* of a thread that no update told of */
    add(1500, 2, "main;hot");
    query.window.from = NS_PER_S;
    struct thread_table threads;
    query_threads(history.profile, &query, &threads);
    assert_int_equal(threads.rows.count, 2);
    assert_string_equal(threads.rows.items[0].name, "idle");
    assert_true(threads.rows.items[0].born == -7);
    assert_string_equal(threads.rows.items[1].name, "main");
    assert_true(threads.rows.items[1].tid == -1);
    assert_string_equal(threads.rows.items[1].hottest->name, "hot");
    thread_table_free(&threads);

    query.filter = "hot";
    query_threads(history.profile, &query, &threads);
    assert_int_equal(threads.rows.count, 1);
    thread_table_free(&threads);
}

TEST(a_process_goes_by_its_main_thread)
{
    made_up_announce(&history, made_up_thread(1, 2, "worker"));
    made_up_announce(&history, made_up_thread(2, 2, "server"));
    add(0, 1, "work");
    ask(KEY_PID);
    assert_string_equal(table.rows.items[0].thread_name, "server");
    query.filter = "work";
    struct thread_table threads;
    query_threads(history.profile, &query, &threads);
    assert_string_equal(threads.rows.items[0].name, "worker");
    assert_string_equal(threads.rows.items[0].process_name, "server");
    thread_table_free(&threads);
}

TEST(health_blames_the_object_where_unwinding_stopped)
{
    struct batch_sample cut = made_up_sample(0);
    cut.cut = CUT_NO_RULE;
    made_up_add(&history, cut, "lib_asm;callback");
    add(0, 2, "main;anon");
    add(0, 7, "main;fine");
    query.filter = "fine";
    struct health health;
    query_health(history.profile, &query, NULL, &health);
    assert_int_equal(health.rows.count, 2);
    assert_string_equal(health.rows.items[0].object_name, "program");
    assert_int_equal(health.rows.items[0].cut, STACK_WHOLE);
    assert_int_equal(health.rows.items[0].amount.samples, 2);
    assert_string_equal(health.rows.items[1].object_name, "lib.so");
    assert_int_equal(health.rows.items[1].cut, CUT_NO_RULE);
    assert_non_null(health.rows.items[1].advice.remedy);
    health_free(&health);
}

/* One sample, in an object that nothing else uses. */
static void add_in_new_object(enum object_kind kind, const char *module, const char *name,
                              uint64_t address, enum stack_cut cut)
{
    struct frame frame = {object_store_new_named(history.store, kind, module), address};
    struct batch_sample sample = made_up_sample(0);
    struct batch batch = {0};
    sample.cut = (uint8_t)cut;
    object_add_symbol(frame.object, address, 16, name);
    batch_add_sample(&batch, &sample, &frame, 1);
    object_unuse(frame.object);
    profile_add(history.profile, &batch);
    batch_free(&batch);
}

TEST(a_cause_is_summed_across_objects)
{
    add(0, 1000, "main");
    for (int i = 0; i < 1000; i++)
        add_in_new_object(OBJECT_ELF, "job", "work", 0x1000, CUT_NO_RULE);
    struct health health;
    query_health(history.profile, &query, NULL, &health);
    assert_int_equal(health.rows.count, 1000);
    assert_int_equal(health.causes.count, 1);
    assert_int_equal(health.causes.items[0].amount.samples, 1000);
    assert_int_equal(health.causes.items[0].other_objects, 999);
    health_free(&health);
}

static void count_optimised(void *count, const struct selected_stack *stack)
{
    *(int *)count += strcmp(stack->entries[0].name, "JS:*parse a.js:3:1") == 0;
}

TEST(compiled_code_is_one_function_in_every_process_and_tier)
{
    const char *const versions[] = {"JS:~parse a.js:3:1", "JS:^parse a.js:3:1",
                                    "JS:*parse a.js:3:1", "JS:+parse a.js:3:1",
                                    "LazyCompile:*parse a.js:3:1"};
    add_in_new_object(OBJECT_JIT, "[jit]", versions[0], 0x1000, STACK_WHOLE);
    struct zoom early = {ZOOM_FUNCTION, .function = made_up_function(&history, versions[0])};
    for (size_t i = 1; i < COUNT_OF(versions); i++)
        add_in_new_object(OBJECT_JIT, "[jit]", versions[i], 0x1000 * (i + 1), STACK_WHOLE);
    add_in_new_object(OBJECT_JIT, "[jit]", "JS:*parse b.js:3:1", 0x1000, STACK_WHOLE);
    query.zooms = &early;
    query.zoom_count = 1;
    ask(KEY_SYMBOL | KEY_DSO);
    assert_int_equal(table.rows.count, 1);
    assert_row("JS:*parse a.js:3:1", COUNT_OF(versions), COUNT_OF(versions));
    assert_string_equal(table.rows.items[0].function->short_name, "JS:parse a.js:3:1");
    int optimised = 0;
    query_stacks(history.profile, &query, count_optimised, &optimised, NULL);
    assert_int_equal(optimised, 1);
}

static void lose(struct batch_loss loss)
{
    loss.time = MADE_UP_ORIGIN;
    profile_add(history.profile, &(struct batch){.losses = {&loss, 1, 1}});
}

static void copy_batch(void *profile, const struct batch *batch)
{
    profile_add(profile, batch);
}

/* In the history, and in a copy made as for a recording. */
static void assert_cpu_percent(int expected)
{
    struct profile *both[] = {history.profile, profile_new(history.store, 1 << 20)};
    profile_begin(both[1], MADE_UP_ORIGIN, profile_event(history.profile, 0), 2);
    query_batches(history.profile, &(struct query){ALL_EVENTS, .window = WINDOW_ALL}, copy_batch,
                  both[1]);
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        profile_advance(both[i], MADE_UP_ORIGIN + NS_PER_S);
        table_free(&table);
        query_table(both[i], &query, KEY_SYMBOL, &table);
        assert_float_equal(totals_cpu_percent(&table.totals, table.totals.all), expected, 0.01);
    }
    profile_free(both[1]);
}

TEST(cpu_use_makes_up_for_the_targets_lost_clock_samples)
{
    add(0, 250, "main");
    lose((struct batch_loss){.count = 250});
    assert_cpu_percent(50);
    lose((struct batch_loss){.count = 1000, .has_event = true, .event = 1});
    assert_cpu_percent(50);
    lose((struct batch_loss){.count = 1000, .has_event = true, .unwanted = 750});
    assert_cpu_percent(75);
    assert_int_equal(table.totals.lost, 2250);
    query.event = 1;
    assert_cpu_percent(-1);
}

TEST(an_event_is_not_sampled_while_it_or_the_run_is_paused)
{
    profile_set_event_paused(history.profile, 1, true, MADE_UP_ORIGIN + 100 * MS);
    profile_set_paused(history.profile, true, MADE_UP_ORIGIN + 300 * MS);
    profile_set_event_paused(history.profile, 1, false, MADE_UP_ORIGIN + 400 * MS);
    profile_set_paused(history.profile, false, MADE_UP_ORIGIN + 600 * MS);
    profile_advance(history.profile, MADE_UP_ORIGIN + NS_PER_S);
    ask(KEY_SYMBOL);
    assert_int_equal(table.totals.sampled_ns, 700 * MS);
    query.event = 1;
    ask(KEY_SYMBOL);
    assert_int_equal(table.totals.sampled_ns, 500 * MS);
}

TEST(counts_beyond_32_bits_stay_exact)
{
    for (int i = 0; i < 3; i++)
        add(0, UINT32_MAX, "main");
    ask(KEY_SYMBOL);
    assert_int_equal(table.rows.items[0].self.samples, 3 * (uint64_t)UINT32_MAX);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, open_history, close_history)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_profile_that_has_not_begun_is_empty),
        CASE(a_recursive_function_counts_once),
        CASE(a_window_is_widened_to_buckets_and_leaves_out_pauses),
        CASE(a_trend_is_a_rate_in_each_tenth),
        CASE(a_name_that_arrives_late_renames_earlier_samples),
        CASE(a_filter_is_an_expression_or_else_text),
        CASE(lists_take_spaces_and_names_with_commas),
        CASE(a_baseline_brings_rows_that_are_gone),
        cmocka_unit_test_prestate_setup_teardown(waiting_belongs_to_the_function_that_waited,
                                                 open_history, close_history, &history),
        CASE(details_count_each_sample_once_on_either_side),
        CASE(a_large_tree_keeps_its_heaviest_nodes),
        CASE(threads_are_listed_while_they_live),
        CASE(a_process_goes_by_its_main_thread),
        CASE(health_blames_the_object_where_unwinding_stopped),
        CASE(a_cause_is_summed_across_objects),
        CASE(compiled_code_is_one_function_in_every_process_and_tier),
        CASE(cpu_use_makes_up_for_the_targets_lost_clock_samples),
        CASE(an_event_is_not_sampled_while_it_or_the_run_is_paused),
        CASE(counts_beyond_32_bits_stay_exact),
    };
    return cmocka_run_group_tests_name("query", tests, NULL, NULL);
}
