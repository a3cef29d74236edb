#include "input_options.h"

#include <symtop/clock.h>

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define SYSTEM_STORE "/var/lib/symtop"
#define HISTORY_WINDOW_NS (600 * NS_PER_S)

static int refuse(struct error *error, const char *reason)
{
    return error_set(error, EINVAL, "%s", reason);
}

static int choose_store(struct options *options, struct error *error)
{
    if (options->store.folder)
        return 0;
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    char *folder = geteuid() == 0           ? mem_strdup(SYSTEM_STORE)
                   : state && *state == '/' ? mem_printf("%s/symtop", state)
                   : home && *home == '/'   ? mem_printf("%s/.local/state/symtop", home)
                                            : NULL;
    if (!folder)
        return refuse(error, "neither XDG_STATE_HOME nor HOME is set; name the store with --dir");
    vec_push(&options->texts, folder);
    options->store.folder = folder;
    return 0;
}

static int complete_slice(struct options *options, struct error *error)
{
    struct slice *slice = &options->slice;
    uint64_t *window_ns = &options->view.window_ns;
    if (slice->at.kind && (slice->since.kind || slice->until.kind))
        return refuse(error,
                      "--at names a span, as do --since and --until; give one or the others");
    slice->width = *window_ns == UINT64_MAX ? USUAL_SLICE_NS : *window_ns;
    if (slice->at.kind)
        *window_ns = UINT64_MAX;
    return 0;
}

/* A side of a diff is a file if there is one of that name, and else a time in the store. */
static int choose_side(struct options *options, const char *const *operand, bool expects_times,
                       struct replay_source *source, struct error *error)
{
    struct slice times;
    struct error cause;
    *source = (struct replay_source){operand, 1, .slice = options->slice};
    if (strcmp(*operand, "-") == 0 || access(*operand, F_OK) == 0)
        return 0;
    if (slice_parse(*operand, options->slice.width, &times, &cause) < 0)
        return expects_times ? error_set(error, EINVAL, "%s", cause.text) : 0;
    if (slice_is_set(&options->slice))
        return refuse(error,
                      "the times of BEFORE and AFTER cannot go with --since, --until or --at");
    int result = choose_store(options, error);
    *source = (struct replay_source){.slice = times, .store = options->store.folder};
    return result;
}

static int complete_diff(struct options *options, struct error *error)
{
    const char *const *operands = options->inputs.items;
    bool has_folder = options->store.folder;
    if (options->inputs.count != 2)
        return refuse(error,
                      "diff takes two recordings, folders or times: symtop diff BEFORE AFTER");
    if (choose_side(options, &operands[0], has_folder, &options->baseline, error) < 0 ||
        choose_side(options, &operands[1], has_folder, &options->source, error) < 0)
        return -EINVAL;
    if (has_folder && !options->baseline.store && !options->source.store)
        return refuse(error, "--dir goes with times, and BEFORE and AFTER are both files");
    if (options->view.window_ns != UINT64_MAX && !options->baseline.slice.at.kind &&
        !options->source.slice.at.kind)
        return refuse(error, "diff compares its inputs whole; --window needs --at");
    options->view.window_ns = UINT64_MAX;
    vec_each (file, &options->live.output.files)
        if (!file->format->write_diff)
            return error_set(error, EINVAL,
                             "%s cannot hold a comparison; use text, json, svg or folded",
                             file->format->name);
    return 0;
}

static int complete_history(struct options *options, struct error *error)
{
    if (options->inputs.count)
        return error_set(error, EINVAL, "unexpected argument '%s'; give --at TIME or --dir DIR",
                         options->inputs.items[0]);
    if (options->live.consumer == CONSUMER_SCREEN && !options->has_window)
        options->view.window_ns = HISTORY_WINDOW_NS;
    int result = choose_store(options, error);
    options->source =
        (struct replay_source){.slice = options->slice, .store = options->store.folder};
    return result;
}

static int complete_daemon(struct options *options, struct error *error)
{
    const struct push_options *push = &options->push;
    if (!push->url && (push->labels.count || push->credentials))
        return refuse(error, "--label and --push-credentials need --push");
    return choose_store(options, error);
}

int input_options_complete(struct options *options, struct error *error)
{
    size_t from_stdin = 0;
    vec_each (input, &options->inputs)
        from_stdin += strcmp(*input, "-") == 0;
    if (from_stdin > 1)
        return refuse(error, "the standard input can be read only once");
    if (complete_slice(options, error) < 0)
        return -EINVAL;
    if (options->subcommand == REPORT && !options->inputs.count)
        vec_push(&options->inputs, "symtop.data");
    options->source = (struct replay_source){options->inputs.items, options->inputs.count,
                                             .slice = options->slice};
    return options->subcommand == DIFF      ? complete_diff(options, error)
           : options->subcommand == HISTORY ? complete_history(options, error)
           : options->subcommand == DAEMON  ? complete_daemon(options, error)
                                            : 0;
}
