#include "../support/unit.h"

#include <symtop/cpus.h>
#include <symtop/memory.h>
#include <symtop/units.h>

#define REFUSED UINT64_MAX

struct example {
    const char *text;
    uint64_t value;
};

static void check(bool (*parse)(const char *, uint64_t *), const struct example *examples,
                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t value;
        assert_int_equal(parse(examples[i].text, &value) ? value : REFUSED, examples[i].value);
    }
}

TEST(times)
{
    static const struct example examples[] = {{"2", 2000000000},    {"0.3", 300000000},
                                              {".5s", 500000000},   {" 250 MS\r\n", 250000000},
                                              {"5m", 300000000000}, {"1.5h", 5400000000000},
                                              {"", REFUSED},        {"-1", REFUSED},
                                              {"1e3", REFUSED},     {"1,5", REFUSED},
                                              {"s", REFUSED},       {"99999999h", REFUSED}};
    check(parse_time, examples, COUNT_OF(examples));
}

TEST(sizes)
{
    static const struct example examples[] = {
        {"512", 512},    {"8k", 8192},      {"1.5 MiB", 1572864}, {"2gb", 2147483648},
        {"1T", REFUSED}, {"0x10", REFUSED}, {"1025G", REFUSED}};
    check(parse_size, examples, COUNT_OF(examples));
}

TEST(cpu_lists)
{
    struct cpus cpus;
    char text[32];
    assert_true(cpus_parse("63-65, 0 ,2-3,3,8191\n", &cpus));
    assert_int_equal(cpus_count(&cpus), 7);
    assert_string_equal(cpus_format(&cpus, text, sizeof text), "0,2-3,63-65,8191");
    assert_string_equal(cpus_format(&cpus, text, 4), "0,2");
    static const char *const bad[] = {"", "1,", "3-1", "8192", "a", "1-2-3", "-1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(cpus_parse(bad[i], &cpus));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(times), cmocka_unit_test(sizes),
                                       cmocka_unit_test(cpu_lists)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
