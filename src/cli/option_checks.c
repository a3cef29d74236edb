#include "input_options.h"

#include <symtop/clock.h>

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

static int refuse(struct error *error, const char *reason)
{
    return error_set(error, EINVAL, "%s", reason);
}

static int check_target(const struct target_options *target, struct error *error)
{
    int kinds = !!target->processes.count + !!target->threads.count + !!target->user +
                !!target->cgroups.count + target->all;
    if (kinds > 1)
        return refuse(error, "-p, -t, -u, -G and -a each name the target; give one of them");
    if (target->no_inherit &&
        (target->all || target->cgroups.count || (!kinds && cpus_count(&target->cpus)) ||
         (!kinds && !target->command)))
        return refuse(error, "--no-inherit needs -p, -t, -u or a command as its target");
    if (target->no_inherit && target->follows)
        return refuse(
            error, "--no-inherit keeps to the threads of the start, so it cannot go with --follow");
    return 0;
}

static int complete_sampling(struct options *options, struct error *error)
{
    struct sampling_options *sampling = &options->live.sampling;
    if (options->has_frequency && options->has_period)
        return refuse(error, "-F and -c both set the rate; give one of them");
    sampling->may_lower_frequency = !options->has_frequency;
    if (options->has_period)
        sampling->frequency = 0;
    if (sampling->overwrite && !options->has_call_graph)
        sampling->call_graph = CALL_GRAPH_FP;
    if (!sampling->wall)
        return 0;
    if (sampling->events.count > 1 ||
        (sampling->events.count && strcmp(sampling->events.items[0].name, "cpu-clock") != 0))
        return refuse(error, "--wall counts time, so its event is cpu-clock; leave out -e");
    if (cpus_count(&options->live.target.cpus))
        return refuse(error, "a waiting thread is on no CPU, so --wall cannot go with -C");
    if (sampling->overwrite)
        return refuse(error, "--wall must read every switch, so it cannot go with --overwrite; "
                             "use --last");
    return 0;
}

/* With several files, --format is for those whose ending says nothing. */
static int choose_format(const struct options *options, const struct format *named,
                         struct output *file, struct error *error)
{
    bool is_stdout = strcmp(file->path, "-") == 0;
    if (!is_stdout && !(named && options->live.output.files.count == 1))
        file->format = format_by_path(file->path, error);
    if (!file->format)
        file->format = named;
    if (!file->format && is_stdout)
        file->format = options->subcommand == RECORD ? &format_perf_data : &format_text;
    if (!file->format)
        return -EINVAL;
    if (is_stdout && file->format->binary && isatty(STDOUT_FILENO))
        return error_set(
            error, EINVAL,
            "%s is binary and stdout is a terminal; redirect it, or give --format text",
            file->format->name);
    return 0;
}

/* The file's path without links or dots; it need not exist yet. To be freed. */
static char *resolve_path(const char *path)
{
    char *resolved = strcmp(path, "-") ? realpath(path, NULL) : mem_strdup(path);
    if (resolved)
        return resolved;
    char *copy = mem_strdup(path), *folder = realpath(dirname(copy), NULL);
    const char *slash = strrchr(path, '/');
    resolved = folder ? mem_printf("%s/%s", folder, slash ? slash + 1 : path) : mem_strdup(path);
    free(folder);
    free(copy);
    return resolved;
}

static bool is_same_file(const char *left, const char *right)
{
    char *a = resolve_path(left), *b = resolve_path(right);
    bool is_same = strcmp(a, b) == 0;
    free(a);
    free(b);
    return is_same;
}

static int complete_files(struct options *options, bool *uses_stdout, struct error *error)
{
    struct output_options *output = &options->live.output;
    const struct format *named = NULL;
    if (options->format && !(named = format_by_name(options->format, error)))
        return -EINVAL;
    if (!output->files.count && options->subcommand == RECORD) {
        char *path = mem_printf("symtop%s", (named ? named : &format_perf_data)->endings[0]);
        vec_push(&options->texts, path);
        vec_push(&output->files, (struct output){.path = path});
    } else if (!output->files.count && named) {
        vec_push(&output->files, (struct output){.path = "-"});
    }
    vec_each (file, &output->files) {
        if (choose_format(options, named, file, error) < 0)
            return -EINVAL;
        for (const struct output *earlier = output->files.items; earlier < file; earlier++)
            if (is_same_file(earlier->path, file->path))
                return error_set(error, EINVAL, "-o %s and -o %s name one file twice",
                                 earlier->path, file->path);
        *uses_stdout |= strcmp(file->path, "-") == 0;
    }
    output->query = &options->view.query;
    output->style = &options->view.style;
    return 0;
}

static int check_dumps(const struct live_options *live, bool uses_stdout, struct error *error)
{
    const struct output_options *output = &live->output;
    bool dumps = live_options_allow_dumps(live);
    if (dumps && !output->files.count)
        return refuse(error, "--switch-output and --last write files; name one with -o");
    if (output->switches && uses_stdout)
        return refuse(error, "--switch-output writes several files, so it cannot go with -o -");
    if (output->max_files && !dumps)
        return refuse(error, "--switch-max-files needs --switch-output");
    if (output->switch_bytes && (output->last_ns || live->sampling.overwrite))
        return refuse(error, "with --last or --overwrite no file grows, so --switch-output takes "
                             "signal or a time, not a size");
    return 0;
}

bool options_can_resume(const struct options *options)
{
    const struct live_options *live = &options->live;
    return live->consumer == CONSUMER_SCREEN || live->control.channel || live->control.byte_fd >= 0;
}

static int check_delay(const struct options *options, struct error *error)
{
    const struct control_options *control = &options->live.control;
    if (!control->duration_ns || control->delay_ns < control->duration_ns ||
        options_can_resume(options))
        return 0;
    return refuse(error, "-D lasts beyond --duration, which counts from the start, so nothing "
                         "would be sampled; give a longer --duration");
}

int options_complete(struct options *options, struct error *error)
{
    struct live_options *live = &options->live;
    bool uses_stdout = false;
    live->target.follows |= options->subcommand == DAEMON && !live->target.no_inherit;
    if (check_target(&live->target, error) < 0 || complete_sampling(options, error) < 0 ||
        complete_files(options, &uses_stdout, error) < 0 ||
        check_dumps(live, uses_stdout, error) < 0)
        return -EINVAL;
    if (live->control.byte_ack_fd >= 0 && live->control.byte_fd < 0)
        return refuse(error, "--ctl-fd-ack needs --ctl-fd");
    if (options->view.query.hide_kernel && options->view.query.hide_user)
        return refuse(error, "-K and -U together hide everything; give one of them");
    if (options->stdio && uses_stdout)
        return refuse(error, "--stdio and -o - both write to stdout; give one of them");
    if (options->zero)
        options->view.window_ns = options->view.refresh_ns;

    bool converts = options->subcommand & READING && live->output.files.count && !options->stdio;
    if (options->subcommand & (RECORD | DAEMON) || uses_stdout || converts)
        live->consumer = CONSUMER_NONE;
    else
        live->consumer = options->stdio || options->fail_above >= 0 || !isatty(STDOUT_FILENO)
                             ? CONSUMER_TEXT
                             : CONSUMER_SCREEN;
    return check_delay(options, error) < 0 ? -EINVAL : input_options_complete(options, error);
}
