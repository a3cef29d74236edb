/* CPython's reader, on made-up memory in the layout of each supported version. */
#include "../../src/runtimes/python/lines.h"
#include "../../src/runtimes/python/names.h"
#include "../../src/runtimes/python/python.h"
#include "../support/made_up_python.h"
#include "../support/unit.h"

#include <stdio.h>
#include <string.h>

#define THREAD 0x7f0000000000
#define EACH_VERSION(name)                                                                         \
    static void name##_in(struct made_python *made, struct chain *chain);                          \
    TEST(name)                                                                                     \
    {                                                                                              \
        in_each_version(name##_in);                                                                \
    }                                                                                              \
    static void name##_in(struct made_python *made, struct chain *chain)

static void in_each_version(void (*test)(struct made_python *, struct chain *))
{
    for (size_t version = 0; version < MADE_PYTHON_VERSIONS; version++) {
        struct made_python *made = made_python_new(version);
        struct chain chain = {0};
        made_python_add_thread(made, THREAD);
        test(made, &chain);
        vec_free(&chain.frames);
        free(made);
    }
}

static uint64_t call(struct made_python *made, const uint32_t *name, uint32_t offset, bool from_c)
{
    return made_python_call(made, made_python_code(made, name, U"/srv/shop/cart.py"),
                            made_python_globals(made, U"shop.cart"), offset, from_c);
}

static uint32_t line_at(const struct function_description *found, uint32_t offset)
{
    uint32_t line = 0;
    vec_each (start, &found->lines)
        line = start->offset <= offset ? start->line : line;
    return line;
}

/* Leaf first, with "|" at the end of each run, "?" for no name, and "..." for an early end. */
static const char *outline(struct made_python *made, struct chain *chain, uint64_t thread)
{
    static char text[1 << 16];
    FILE *out = fmemopen(text, sizeof text, "w");
    *text = '\0';
    made_python_read(made, thread, chain);
    vec_each (frame, &chain->frames) {
        struct function_description found = {0};
        if (frame->flags & FRAME_UNKNOWN)
            fputs("? ", out);
        else if (!(frame->flags & FRAME_HIDDEN) &&
                 chain_describe(chain, frame, &python_runtime, &made->interpreter, &made->remote,
                                &found))
            fprintf(out, "%s %s:%u ", found.name, found.file, line_at(&found, frame->offset));
        if ((frame->flags & FRAME_ENDS_RUN) && made->layout->minor >= PYTHON_PLAIN_FRAMES)
            fputs(frame->anchor ? "|" : "no anchor", out);
        vec_free(&found.lines);
    }
    fputs(chain->end == WALK_WHOLE ? "" : "...", out);
    fclose(out);
    return text;
}

static const char *with_runs(const struct made_python *made, const char *text)
{
    static char kept[256];
    size_t size = 0;
    for (; *text; text++)
        if (*text != '|' || made->layout->minor >= PYTHON_PLAIN_FRAMES)
            kept[size++] = *text;
    kept[size] = '\0';
    return kept;
}

EACH_VERSION(frames_have_names_lines_and_runs)
{
    call(made, U"größe", 6, true);
    call(made, U"函数", 8, false);
    call(made, U"𝒇", 14, true);
    assert_string_equal(
        outline(made, chain, THREAD),
        with_runs(made, "𝒇 shop/cart.py:12 |函数 shop/cart.py:12 größe shop/cart.py:10 |"));
}

EACH_VERSION(each_thread_gets_its_own_frames)
{
    call(made, U"first", 0, true);
    for (uint64_t i = 1; i < 100; i++)
        made_python_add_thread(made, THREAD + (i << 20));
    call(made, U"last", 0, true);
    for (int again = 0; again < 2; again++) {
        assert_string_equal(outline(made, chain, THREAD),
                            with_runs(made, "first shop/cart.py:10 |"));
        /* As on arm64, where the thread pointer lies past the C library's struct. */
        assert_string_equal(outline(made, chain, THREAD + (99 << 20) + 1856),
                            with_runs(made, "last shop/cart.py:10 |"));
    }
    assert_string_equal(outline(made, chain, THREAD + (50 << 20)), "");
    assert_string_equal(outline(made, chain, THREAD - 4096), "");
    assert_string_equal(outline(made, chain, 0), with_runs(made, "first shop/cart.py:10 |"));
}

EACH_VERSION(a_freed_thread_state_is_not_taken_for_its_successor)
{
    call(made, U"old", 0, true);
    outline(made, chain, THREAD);
    made->thread = 0;
    made_python_add_thread(made, THREAD);
    call(made, U"new", 0, true);
    assert_string_equal(outline(made, chain, THREAD), with_runs(made, "new shop/cart.py:10 |"));
}

EACH_VERSION(a_function_at_a_reused_address_is_another)
{
    call(made, U"made_1", 0, true);
    made_python_read(made, THREAD, chain);
    struct script_frame before = chain->frames.items[0];
    uint64_t name = remote_word(&made->remote, before.function + made->layout->code_name);
    made->bytes[name + made->layout->string_ascii_data + 5] = '2';
    struct function_description found = {0};
    assert_false(
        chain_describe(chain, &before, &python_runtime, &made->interpreter, &made->remote, &found));
    assert_string_equal(outline(made, chain, THREAD), with_runs(made, "made_2 shop/cart.py:10 |"));
    assert_int_not_equal(chain->frames.items[0].identity, before.identity);
}

EACH_VERSION(damage_gives_gaps)
{
    const struct python_layout *layout = made->layout;
    uint64_t outer = call(made, U"outer", 0, true), inner = call(made, U"inner", 0, false);
    made_python_set(made, outer + layout->frame_code, made_python_string(made, U"no code"));
    assert_string_equal(outline(made, chain, THREAD), with_runs(made, "inner shop/cart.py:10 ? |"));
    made_python_set(made, inner + layout->frame_previous, UINT64_MAX - 7);
    assert_string_equal(outline(made, chain, THREAD), "inner shop/cart.py:10 ...");
    made_python_set(made, inner + layout->frame_previous, outer);
    made_python_set(made, outer + layout->frame_previous, inner);
    made_python_read(made, THREAD, chain);
    assert_int_equal(chain->end, WALK_TOO_DEEP);
    assert_int_equal(chain->frames.count, MAX_SCRIPT_FRAMES);
}

EACH_VERSION(a_frame_at_its_return_is_marked)
{
    call(made, U"outer", 0, true);
    call(made, U"inner", 4, false);
    made_python_read(made, THREAD, chain);
    assert_false(chain->frames.items[0].flags & FRAME_RETURNED);
    made->bytes[chain->frames.items[0].code + 4] = (uint8_t)made->layout->return_value;
    made_python_read(made, THREAD, chain);
    assert_true(chain->frames.items[0].flags & FRAME_RETURNED);
    assert_false(chain->frames.items[1].flags & FRAME_RETURNED);
}

TEST(a_file_loses_its_import_root)
{
    static const char *const cases[][3] = {
        {"/srv/shop/cart.py", "shop.cart", "shop/cart.py"},
        {"/srv/shop/__init__.py", "shop", "shop/__init__.py"},
        {"/srv/a/shop/__init__.py", "a.shop", "a/shop/__init__.py"},
        {"/srv/shop/__main__.py", "__main__", "shop/__main__.py"},
        {"/srv/shop/cart.py", "__main__", "cart.py"},
        {"/srv/workshop/cart.py", "shop.cart", "cart.py"},
        {"./shop/cart.py", "shop.cart", "shop/cart.py"},
        {"/v/lib/python3.12/site-packages/flask/app.py", "", "flask/app.py"},
        {"/usr/lib/python3/dist-packages/flask/app.py", "", "flask/app.py"},
        {"/usr/lib64/python3.13t/json/decoder.py", "", "json/decoder.py"},
        {"/srv/lib/python3.py", "", "python3.py"},
        {"<template a/b>", "", "<template a/b>"},
        {"", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(python_short_file(cases[i][0], cases[i][1]), cases[i][2]);
}

TEST(lines_go_back_and_may_be_absent_or_unread)
{
    static const struct {
        unsigned minor;
        const char *table;
        size_t size;
        uint32_t lines[4]; /* of the first four instructions; the table is cut after three */
    } cases[] = {
        {9, "\x02\x7f\x00\x49\x02\xff\x02\x01", 8, {100, 300, 299, 0}},
        {10, "\x00\x7f\x02\x49\x02\x80\x02\xff", 8, {300, 0, 299, 0}},
        {11, "\xf0\x50\x06\x00\x01\x01\xf8\xe8\x03\xe8\x50", 11, {300, 0, 299, 0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct function_description found = {0};
        python_decode_lines(cases[i].minor, (const uint8_t *)cases[i].table, cases[i].size, false,
                            100, &found);
        for (uint32_t j = 0; j < 4; j++)
            assert_int_equal(line_at(&found, j * 2), cases[i].lines[j]);
        vec_free(&found.lines);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_have_names_lines_and_runs),
        cmocka_unit_test(each_thread_gets_its_own_frames),
        cmocka_unit_test(a_freed_thread_state_is_not_taken_for_its_successor),
        cmocka_unit_test(a_function_at_a_reused_address_is_another),
        cmocka_unit_test(damage_gives_gaps),
        cmocka_unit_test(a_frame_at_its_return_is_marked),
        cmocka_unit_test(a_file_loses_its_import_root),
        cmocka_unit_test(lines_go_back_and_may_be_absent_or_unread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
