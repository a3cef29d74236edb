/* Configuration, themes, keys and the small formatters of the screen. */
#include "../../ui/config/colour.h"
#include "../../ui/config/config.h"
#include "../../ui/config/theme.h"
#include "../../ui/state/period.h"
#include "../../ui/terminal/figures.h"
#include "../support/unit.h"

#include <symtop/clock.h>

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *file_with(const char *bytes, size_t size)
{
    static char path[32];
    int fd = memfd_create("settings", 0);
    assert_int_equal(write(fd, bytes, size), size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

static int note_default(void *context, const char *name, const char *value, struct error *error)
{
    if (strcmp(name, "bad") == 0)
        return error_set(error, EINVAL, "refused");
    snprintf(context, 64, "%s=%s", name, value);
    return 0;
}

static char last_default[64];

static struct config *config_of(const char *text)
{
    *last_default = '\0';
    return config_read(file_with(text, strlen(text)), note_default, last_default);
}

static void assert_warning(const struct config *config, size_t index, const char *part)
{
    const char *warning = config_warning(config, index);
    if (!warning || !strstr(warning, part))
        fail_msg("'%s' is not in '%s'", part, warning ? warning : "no warning");
}

TEST(spellings_of_one_line_mean_the_same)
{
    static const char *const texts[] = {
        "[defaults]\ncall-graph=fp",
        "\xef\xbb\xbf[defaults]\r\ncall-graph = fp\r\n",
        "\n\n  [ Defaults ]  \nsort = dso\n\t Call_Graph\t=\tfp  \n\n",
        "# note\n; note\n[defaults] ; note\ncall-graph = fp ; note\n",
        "[defaults]\ncall-graph: \"fp\" # note\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct config *config = config_of(texts[i]);
        assert_null(config_warning(config, 0));
        assert_string_equal(last_default, "call-graph=fp");
        config_free(config);
    }
}

TEST(every_bad_line_is_named_and_the_rest_applies)
{
    char *text = mem_printf("mouse = maybe\n[keys\nwhat\n[keys]\nquit = Hyper-Q\n[defaults]\n"
                            "bad = 1\nlong = %0300d\nfreq = 99\n[other]\na = b\nlast",
                            0);
    static const char *const expected[] = {
        ":1: mouse takes yes or no", ":2: expected", ":3: expected",
        ":5: unknown key 'Hyper-Q'", ":7: refused",  ":8: the line is too long",
        ":11: unknown section",      ":12: expected"};
    struct config *config = config_of(text);
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_warning(config, i, expected[i]);
    assert_null(config_warning(config, COUNT_OF(expected)));
    assert_string_equal(last_default, "freq=99");
    assert_int_equal(keymap_action(&config->keymap, 'q'), ACTION_QUIT);
    config_free(config);
    free(text);
}

TEST(files_that_are_no_text_are_refused_by_name)
{
    struct config *config = config_read(file_with("\xff\xfe[\0k\0", 6), note_default, last_default);
    assert_warning(config, 0, "save the file as UTF-8");
    config_free(config);
    config = config_read("/dev/zero", note_default, last_default);
    assert_warning(config, 0, "/dev/zero: it must be a regular file");
    config_free(config);
    config = config_read("/nonexistent/config", note_default, last_default);
    assert_null(config_warning(config, 0));
    config_free(config);
}

TEST(a_binding_takes_its_keys_from_other_actions)
{
    struct config *config = config_of("[keys]\nannotate = q, ctrl+x\nquit = none\nsave = Down\n");
    const struct keymap *keymap = &config->keymap;
    assert_int_equal(keymap_action(keymap, 'q'), ACTION_ANNOTATE);
    assert_int_equal(keymap_action(keymap, CONTROL('x')), ACTION_ANNOTATE);
    assert_int_equal(keymap_action(keymap, 'a'), ACTION_NONE);
    assert_int_equal(keymap_action(keymap, CONTROL('c')), ACTION_QUIT);
    assert_string_equal(keymap_first(keymap, ACTION_DOWN).text, "j");
    config_free(config);
}

TEST(no_two_actions_share_a_default_key)
{
    struct keymap keymap;
    keymap_init(&keymap);
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        char names[128] = "";
        for (const int *key = keymap.keys[action]; *key; key++)
            snprintf(names + strlen(names), sizeof names - strlen(names), " %s",
                     key_label(*key).text);
        assert_string_equal(names + 1, actions[action].keys);
    }
}

TEST(styles_fall_back_to_fewer_colours)
{
    const char *text = "base = none\ntext = 252 on black\nhot = Bold #FF0000\nwarm = 226\n"
                       "[16]\nwarm = cyan\n[mono]\nwarm = underline\n";
    struct theme theme;
    struct warnings warnings = {0};
    struct error error;
    assert_int_equal(theme_load(&theme, file_with(text, strlen(text)), &warnings, &error), 0);
    assert_int_equal(warnings.texts.count, 0);
    assert_int_equal(theme_style(&theme, ROLE_HOT, DEPTH_256).foreground, 196);
    assert_int_equal(theme_style(&theme, ROLE_HOT, DEPTH_256).background, 0);
    assert_int_equal(theme_style(&theme, ROLE_HOT, DEPTH_16).foreground, 9);
    assert_int_equal(theme_style(&theme, ROLE_WARM, DEPTH_16).foreground, 6);
    assert_int_equal(theme_style(&theme, ROLE_WARM, DEPTH_NONE).foreground, COLOUR_TERMINAL);
    assert_int_equal(theme_style(&theme, ROLE_WARM, DEPTH_NONE).emphasis, EMPHASIS_UNDERLINE);
    assert_int_equal(theme_style(&theme, ROLE_SELECTED, DEPTH_256).emphasis, EMPHASIS_REVERSE);
    assert_false(colour_parse("256", &(int){0}));
}

TEST(figures_never_round_a_flaw_away)
{
    assert_string_equal(figure_percent(99.99).text, "99.9");
    assert_string_equal(figure_percent(0.001).text, "<0.1");
    assert_string_equal(figure_percent(100).text, "100.0");
    assert_string_equal(figure_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(figure_rounded(999.7).text, "1.0k");
    assert_string_equal(figure_duration(200 * NS_PER_S).text, "3m20s");
    assert_string_equal(figure_moment(3605100 * NS_PER_MS).text, "1:00:05.1");
}

TEST(the_window_stays_inside_the_history)
{
    struct period period = {0};
    uint64_t seed = 1, length = 0;
    period_set_span(&period, 10 * NS_PER_S);
    for (int i = 0; i < 100000; i++) {
        length += random_below(&seed, 300) * NS_PER_MS;
        period_advance(&period, length, false);
        uint64_t choice = random_below(&seed, 1000);
        if (choice < 400)
            period_move(&period, random_below(&seed, 30) * NS_PER_S, choice % 2);
        else if (choice < 600)
            period_shrink(&period);
        else if (choice < 850)
            period_widen(&period);
        else if (choice < 990)
            period.frozen = false;
        else
            period_forget(&period);
        struct window window = period_window(&period);
        assert_true(period.horizon <= window.from && window.to <= period.now);
        assert_true(window.from < window.to || period.horizon == period.now);
        assert_int_equal(window.from % BUCKET_NS + window.to % BUCKET_NS, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_line_mean_the_same),
        cmocka_unit_test(every_bad_line_is_named_and_the_rest_applies),
        cmocka_unit_test(files_that_are_no_text_are_refused_by_name),
        cmocka_unit_test(a_binding_takes_its_keys_from_other_actions),
        cmocka_unit_test(no_two_actions_share_a_default_key),
        cmocka_unit_test(styles_fall_back_to_fewer_colours),
        cmocka_unit_test(figures_never_round_a_flaw_away),
        cmocka_unit_test(the_window_stays_inside_the_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
