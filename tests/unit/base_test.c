#include "../support/unit.h"

#include <symtop/cursor.h>
#include <symtop/string_pool.h>
#include <symtop/text.h>

TEST(map_matches_an_array_under_churn)
{
    uint64_t model[200] = {0}, seed = 1;
    struct map map = {0};
    for (int step = 0; step < 20000; step++) {
        uint64_t key = random_below(&seed, COUNT_OF(model));
        model[key] = random_below(&seed, 3);
        if (model[key])
            map_put(&map, key, model[key]);
        else
            map_remove(&map, key);
        key = random_below(&seed, COUNT_OF(model));
        assert_int_equal(map_get(&map, key), model[key]);
    }
    size_t visited = 0;
    map_each (slot, &map) {
        assert_int_equal(slot->value, model[slot->key]);
        visited++;
    }
    assert_int_equal(visited, map.count);
    map_free(&map);
}

TEST(equal_strings_share_an_id)
{
    struct string_pool pool = {0};
    assert_int_equal(string_pool_add(&pool, "worker"), 0);
    assert_int_equal(string_pool_add(&pool, ""), 1);
    assert_int_equal(string_pool_add(&pool, "worker"), 0);
    assert_string_equal(string_pool_text(&pool, 0), "worker");
    string_pool_free(&pool);
}

TEST(cursor_yields_zeros_past_the_end)
{
    const uint8_t bytes[] = {1, 0, 'a', 'b'};
    struct cursor in = cursor_over(bytes, sizeof bytes);
    assert_int_equal(cursor_u16(&in), 1);
    assert_false(in.overrun);
    assert_string_equal(cursor_string(&in), "");
    assert_true(in.overrun);
    assert_int_equal(cursor_u8(&in), 0);

    in = cursor_over(bytes, sizeof bytes);
    assert_null(cursor_take_array(&in, UINT64_C(1) << 61, 8));
}

TEST(cleaning_keeps_text_and_defuses_the_rest)
{
    static const char *const cases[][2] = {
        {"std::map<int>", "std::map<int>"},
        {"caf\xc3\xa9 \xe6\x97\xa5", "caf\xc3\xa9 \xe6\x97\xa5"},
        {"\033[2J\n\t\x7f", "?[2J???"},
        {"csi \xc2\x9b", "csi ??"},
        {"cut \xe6\x97", "cut ??"},
        {"\xff\xc0\xaf\xed\xa0\x80", "??????"},
        {"line\xe2\x80\xa8", "line???"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *clean = text_cleaned(cases[i][0]);
        assert_string_equal(clean, cases[i][1]);
        free(clean);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_matches_an_array_under_churn),
        cmocka_unit_test(equal_strings_share_an_id),
        cmocka_unit_test(cursor_yields_zeros_past_the_end),
        cmocka_unit_test(cleaning_keeps_text_and_defuses_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
