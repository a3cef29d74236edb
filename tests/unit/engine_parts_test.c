#include "../support/unit.h"

#include "../../src/live/accounting/wall_ledger.h"
#include "../../src/live/readers/reader_layout.h"
#include "../../src/live/threads/event_pauses.h"

#include <symtop/profile.h>

#include <string.h>

static void check_layout(const char *choice, const char *sampled, uint64_t rate, const char *wanted)
{
    struct cpus cpus;
    struct reader_layout layout = {0};
    struct error error;
    char text[256] = "";
    assert_true(cpus_parse(sampled, &cpus));
    assert_int_equal(reader_layout_make(&layout, choice, &cpus, rate, &error), 0);
    vec_each (place, &layout.places) {
        size_t length = strlen(text);
        text[length++] = ' ';
        cpus_format(&place->cpus, text + length, sizeof text - length);
    }
    assert_string_equal(text + 1, wanted);
    vec_free(&layout.places);
}

TEST(each_cpu_gets_one_reader)
{
    check_layout(NULL, "0-31", 999, "0-31");
    check_layout(NULL, "0-127", 999, "0-42 43-85 86-127");
    check_layout("2", "0-1,4-6", 999, "0-1,4 5-6");
    check_layout("99", "0-1", 999, "0 1");
    check_layout(" CPU", "1,3", 999, "1 3");
    check_layout("0-1/0:2-3/2:8-9/8", "1-5", 999, "1 2-3 4-5");
    /* CPUs that sysfs does not know have no neighbours. */
    check_layout("core", "8000-8001", 999, "8000 8001");
    check_layout("package", "0", 999, "0");
    check_layout("numa", "0", 999, "0");
}

TEST(pauses_cover_their_own_time)
{
    struct event_pauses log = {0};
    assert_false(event_pauses_set(&log, false, 5));
    for (uint64_t time = 10; time <= 50; time += 10)
        assert_true(event_pauses_set(&log, time % 20, time));
    event_pauses_prune(&log, 25);
    assert_int_equal(log.pauses.count, 2);
    for (uint64_t time = 25; time < 70; time++)
        assert_int_equal(event_pauses_cover(&log, time), (time >= 30 && time < 40) || time >= 50);
    vec_free(&log.pauses);
}

TEST(credit_is_spread_over_its_buckets_exactly)
{
    struct batch credits = {0};
    credit_over_time(&credits, (struct batch_sample){0}, NULL, 0, 1001, 7, 7 + BUCKET_NS / 2,
                     7 + 5 * BUCKET_NS / 2);
    assert_int_equal(credits.samples.count, 3);
    assert_int_equal(credits.samples.items[0].weight, 250);
    assert_int_equal(credits.samples.items[1].weight, 500);
    assert_int_equal(credits.samples.items[1].time, 7 + BUCKET_NS);
    assert_int_equal(credits.samples.items[2].weight, 251);
    batch_free(&credits);
}

TEST(owed_time_follows_the_samples_or_no_stack)
{
    struct object_store *store = object_store_new(&(struct object_store_options){0});
    struct tasks *tasks = tasks_new(store, TASKS_ADDED, NULL);
    struct settlement settlement = {.thread = tasks_add(tasks, 1, 1, 0, "t", 0), .now = 1000};
    struct ledger ledger = {0};
    struct batch credits = {0};
    struct frame frame = {object_store_unknown(store), 1};

    ledger_owe(&ledger, 0, 800);
    ledger_settle(&ledger, &settlement, &credits);
    assert_int_equal(credits.samples.count, 0);
    batch_add_sample(&ledger.samples, &(struct batch_sample){.weight = 30}, &frame, 1);
    batch_add_sample(&ledger.samples, &(struct batch_sample){.weight = 10}, &frame, 1);
    ledger_settle(&ledger, &settlement, &credits);

    ledger_owe(&ledger, 800, 1000);
    batch_add_sample(&ledger.samples, &(struct batch_sample){.weight = 50}, &frame, 1);
    settlement.is_partial = settlement.is_final = true;
    ledger_settle(&ledger, &settlement, &credits);

    const uint64_t weights[] = {600, 200, 50, 150};
    assert_int_equal(credits.samples.count, COUNT_OF(weights));
    for (size_t i = 0; i < COUNT_OF(weights); i++) {
        assert_int_equal(credits.samples.items[i].weight, weights[i]);
        assert_int_equal(credits.samples.items[i].cut, i == 3 ? CUT_NOT_CAPTURED : STACK_WHOLE);
    }
    batch_free(&credits);
    batch_free(&ledger.samples);
    tasks_free(tasks);
    object_store_free(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cpu_gets_one_reader),
        cmocka_unit_test(pauses_cover_their_own_time),
        cmocka_unit_test(credit_is_spread_over_its_buckets_exactly),
        cmocka_unit_test(owed_time_follows_the_samples_or_no_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
