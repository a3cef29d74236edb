#include "options.h"

#include <symtop/clock.h>
#include <symtop/comparison.h>
#include <symtop/text.h>

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* getopt_long() returns this plus the index into the table for a long option. */
#define LONG_OPTION 256
/* A prime, so that it does not keep step with timers. */
#define DAEMON_FREQUENCY 97

static const char *const subcommand_names[] = {"top",  "record", "report", "list",
                                               "diff", "daemon", "history"};

const char *subcommand_name(enum subcommand subcommand)
{
    return subcommand_names[__builtin_ctz(subcommand)];
}

enum option_value option_value_kind(const struct option_entry *option)
{
    return !option->value ? VALUE_NONE : option->value[0] == '[' ? VALUE_OPTIONAL : VALUE_REQUIRED;
}

int options_init(struct options *options, int *argc, char ***argv, struct error *error)
{
    *options =
        (struct options){.subcommand = TOP,
                         .fail_above = NO_LIMIT,
                         .store = {.keep_ns = 7 * NS_PER_DAY, .max_size = UINT64_C(2) << 30},
                         .live = {.sampling = {.frequency = 999, .stack_bytes = USUAL_STACK_BYTES},
                                  .control = {.byte_fd = -1, .byte_ack_fd = -1},
                                  .max_memory = UINT64_C(256) << 20},
                         .view = {.refresh_ns = NS_PER_S,
                                  .window_ns = 10 * NS_PER_S,
                                  .style.keys = KEY_DSO | KEY_SYMBOL}};
    const char *word = *argc > 1 ? (*argv)[1] : "-";
    if (word[0] == '-' || strchr(word, '/'))
        return 0;
    size_t i = 0;
    while (i < COUNT_OF(subcommand_names) && strcasecmp(word, subcommand_names[i]) != 0)
        i++;
    if (i < COUNT_OF(subcommand_names))
        options->subcommand = 1 << i;
    else if (strcasecmp(word, "help") == 0)
        options->wants_help = true;
    else
        return error_set(
            error, EINVAL,
            "'%s' is none of top, record, report, diff, daemon, history and list; to attach to a "
            "process, run `symtop -p %s`, and to launch a program, `symtop -- %s`",
            word, word, word);
    if (options->subcommand & READING)
        options->view.window_ns = UINT64_MAX;
    if (options->subcommand == DAEMON) {
        options->live.sampling.frequency = DAEMON_FREQUENCY;
        options->live.sampling.rests_when_idle = true;
    }
    --*argc;
    ++*argv;
    return 0;
}

void options_release(struct options *options)
{
    vec_each (text, &options->texts)
        free(*text);
    vec_free(&options->report_events);
    vec_free(&options->inputs);
    vec_free(&options->push.labels);
    vec_free(&options->typed);
    vec_free(&options->texts);
    vec_free(&options->live.target.processes);
    vec_free(&options->live.target.threads);
    vec_free(&options->live.target.cgroups);
    vec_free(&options->live.sampling.events);
    vec_free(&options->live.output.files);
}

static int apply(struct options *options, const struct option_entry *option, const char *value,
                 struct error *error)
{
    if (value && !*value)
        return error_set(error, EINVAL, "the value is empty");
    if (!value)
        return option->apply(options, NULL, error);
    char *copy = mem_strdup(value);
    vec_push(&options->texts, copy);
    return option->apply(options, copy, error);
}

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words;
}

int options_apply_default(void *context, const char *name, const char *value, struct error *error)
{
    static const char *const yes[] = {"yes", "true", "on", "1", NULL};
    static const char *const no[] = {"no", "false", "off", "0", NULL};
    struct options *options = context;
    name += strspn(name, "-");
    const struct option_entry *option = option_table, *end = option_table + option_count;
    while (option < end && !(option->configurable && strcasecmp(option->name, name) == 0))
        option++;
    if (option == end)
        return error_set(error, EINVAL, "'%s' is no option that takes a default", name);
    /* The default window is for live runs: a recording opens whole. And a rate that suits a
     * minute at the screen is too high for the daemon. */
    if (!(option->subcommands & options->subcommand) ||
        (options->subcommand & READING && strcmp(option->name, "window") == 0) ||
        (options->subcommand == DAEMON && strcmp(option->name, "freq") == 0))
        return 0;
    if (option->value)
        return apply(options, option, value, error);
    if (is_among(value, yes))
        return apply(options, option, NULL, error);
    return is_among(value, no) ? 0
                               : error_set(error, EINVAL, "expected yes or no, not '%s'", value);
}

/* Where an option has two meanings, the subcommand's. */
static const struct option_entry *find_option(enum subcommand subcommand, int letter,
                                              const char *name)
{
    const struct option_entry *found = NULL;
    for (const struct option_entry *option = option_table; option < option_table + option_count;
         option++) {
        bool matches =
            name ? option->name && !strcmp(option->name, name) : option->letter == letter;
        if (matches && (!found || (option->subcommands & subcommand)))
            found = option;
    }
    return found;
}

struct getopt_tables {
    VEC(char) letters;
    VEC(struct option) names;
};

static void make_getopt_tables(struct getopt_tables *tables, enum subcommand subcommand)
{
    static const int has_argument[] = {no_argument, required_argument, optional_argument};
    vec_push(&tables->letters, '+');
    vec_push(&tables->letters, ':');
    for (size_t i = 0; i < option_count; i++) {
        const struct option_entry *option = &option_table[i];
        if (option->letter) {
            vec_push(&tables->letters, option->letter);
            /* A letter that is refused needs no value to be refused. */
            if (option->value &&
                (find_option(subcommand, option->letter, NULL)->subcommands & subcommand))
                vec_push(&tables->letters, ':');
        }
        if (option->name && find_option(subcommand, 0, option->name) == option)
            vec_push(&tables->names,
                     (struct option){option->name, has_argument[option_value_kind(option)], NULL,
                                     LONG_OPTION + (int)i});
    }
    vec_push(&tables->letters, '\0');
    vec_push(&tables->names, (struct option){0});
}

/* perf top and perf record disagree on these letters, so either reading could surprise. */
static int refuse_ambiguous_letter(int letter, struct error *error)
{
    const char *instead = letter == 's'   ? "--sort to choose the rows"
                          : letter == 'n' ? "--show-nr-samples for counts"
                          : letter == 'd' ? "--delay MS to start late; there is no refresh here"
                          : letter == 'z'
                              ? "--compression-level to compress, or --last to keep only the latest"
                              : NULL;
    return instead ? error_set(error, EINVAL,
                               "-%c means one thing in perf top and another in perf record; use %s",
                               letter, instead)
                   : 0;
}

static int refuse_word(int code, const char *word, struct error *error)
{
    char letter[] = {'-', (char)optopt, '\0'};
    const char *typed = optopt && optopt < LONG_OPTION ? letter : word;
    if (code == ':')
        return error_set(error, EINVAL, "%s needs a value", typed);
    if (optopt >= LONG_OPTION)
        return error_set(error, EINVAL, "--%s takes no value",
                         option_table[optopt - LONG_OPTION].name);
    return error_set(error, EINVAL, "unknown option %s", typed);
}

/* `--threads 4` is typed as often as `--threads=4`. */
static bool looks_like_value(const char *word)
{
    static const char *const words[] = {"cpu", "core", "package", "numa", "signal", NULL};
    return word && (isdigit((unsigned char)word[0]) || is_among(word, words));
}

static int take_option(struct options *options, int code, char **argv, struct error *error)
{
    enum subcommand subcommand = options->subcommand;
    if (subcommand == RECORD && refuse_ambiguous_letter(code == ':' ? optopt : code, error) < 0)
        return -EINVAL;
    if (code == '?' || code == ':')
        return refuse_word(code, argv[optind - 1], error);

    char typed[32];
    const struct option_entry *option;
    if (code >= LONG_OPTION) {
        option = &option_table[code - LONG_OPTION];
        snprintf(typed, sizeof typed, "--%s", option->name);
    } else {
        option = find_option(subcommand, code, NULL);
        snprintf(typed, sizeof typed, "-%c", code);
    }
    if (!(option->subcommands & subcommand))
        return error_set(error, EINVAL, "%s is an option of `symtop %s`, not of `symtop %s`", typed,
                         subcommand_name(option->subcommands), subcommand_name(subcommand));

    vec_push(&options->typed, option);
    const char *value = optarg;
    if (!value && option_value_kind(option) == VALUE_OPTIONAL && looks_like_value(argv[optind]))
        value = argv[optind++];
    struct error cause;
    int result = apply(options, option, value, &cause);
    return result < 0 ? error_set(error, -result, "%s: %s", typed, cause.text) : 0;
}

static int take_operands(struct options *options, char **words, struct error *error)
{
    if (!words[0])
        return 0;
    if (options->subcommand & SAMPLING) {
        options->live.target.command = words;
        return 0;
    }
    if (options->subcommand == LIST && words[1])
        return error_set(error, EINVAL, "unexpected argument '%s'", words[1]);
    options->list_filter = words[0];
    for (; *words; words++)
        vec_push(&options->inputs, *words);
    return 0;
}

/* `-20m..-10m` would be taken for options. After a space it is not, and is the same time. */
static void shield_times(struct options *options, char **argv)
{
    for (; *argv; argv++) {
        if ((*argv)[0] == '-' && isdigit((unsigned char)(*argv)[1]) && access(*argv, F_OK) < 0) {
            *argv = mem_printf(" %s", *argv);
            vec_push(&options->texts, *argv);
        }
    }
}

int options_parse(struct options *options, int argc, char **argv, struct error *error)
{
    struct getopt_tables tables = {0};
    make_getopt_tables(&tables, options->subcommand);
    /* Only a command's own options end the scan early. */
    const char *letters = tables.letters.items + !(options->subcommand & SAMPLING);
    if (options->subcommand == DIFF)
        shield_times(options, argv);
    /* A configured frequency gives way to -c. */
    options->has_frequency = false;
    int result = 0;
    optind = 0;
    for (int code;
         result == 0 && (code = getopt_long(argc, argv, letters, tables.names.items, NULL)) != -1;)
        result = take_option(options, code, argv, error);
    vec_free(&tables.letters);
    vec_free(&tables.names);
    return result < 0 ? result : take_operands(options, argv + optind, error);
}
