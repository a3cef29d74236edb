#include "option_warnings.h"

#include <symtop/clock.h>

#include <string.h>

static bool is_shown(const struct options *options)
{
    return options->live.consumer != CONSUMER_NONE;
}

static bool uses_window(const struct options *options)
{
    return options->slice.at.kind || is_shown(options);
}

static bool has_screen(const struct options *options)
{
    return options->live.consumer == CONSUMER_SCREEN;
}

static size_t count_files(const struct options *options, const char *format_name)
{
    size_t count = 0;
    vec_each (file, &options->live.output.files)
        count += strcmp(file->format->name, format_name) == 0;
    return count;
}

static bool has_table(const struct options *options)
{
    return is_shown(options) || count_files(options, "text");
}

static bool has_rows(const struct options *options)
{
    return has_table(options) || count_files(options, "json");
}

static bool names_frames(const struct options *options)
{
    return is_shown(options) || count_files(options, "perf") < options->live.output.files.count;
}

/* A recording that is streamed takes the samples before any filter. */
static bool filters_every_file(const struct options *options)
{
    const struct live_options *live = &options->live;
    return !count_files(options, "perf") || options->subcommand & READING ||
           (live->output.last_ns && !live->sampling.overwrite);
}

static bool copies_stacks(const struct options *options)
{
    return options->live.sampling.call_graph == CALL_GRAPH_DWARF;
}

static bool uses_format(const struct options *options)
{
    struct error ignored;
    vec_each (file, &options->live.output.files)
        if (!format_by_path(file->path, &ignored))
            return true;
    return options->live.output.files.count == 1;
}

static bool writes_recording(const struct options *options)
{
    return count_files(options, "perf");
}

static bool has_target_to_follow(const struct options *options)
{
    vec_each (word, &options->live.target.processes)
        if ((*word)[strspn(*word, "0123456789")])
            return true;
    return options->live.target.cgroups.count;
}

static bool may_have_waits(const struct options *options)
{
    return options->subcommand & READING || options->live.sampling.wall;
}

static const struct option_need {
    const char *names[8]; /* ended by NULL */
    bool (*is_met)(const struct options *options);
    const char *reason;
} needs[] = {
    {{"hide_kernel_symbols", "hide_user_symbols", "hide-idle", "comms", "dsos", "symbols",
      "filter-re"},
     filters_every_file,
     "on a recording, which holds every sample; give it to `symtop report`"},
    {{"inline", "frames"},
     names_frames,
     "on a recording, which holds every frame; give it to `symtop report`"},
    {{"hide-idle"}, may_have_waits, "without --wall"},
    {{"sort"}, has_rows, "here: only the screen, text and JSON have rows"},
    {{"percent-limit", "entries", "show-nr-samples", "no-children", "children"},
     has_table,
     "here: it shapes the table, on the screen or as text"},
    {{"window", "zero"}, uses_window, "on files, which hold the whole run; see --last and --at"},
    {{"theme", "ascii"}, has_screen, "without the screen"},
    {{"unwinder"}, copies_stacks, "without --call-graph dwarf"},
    {{"compression-level"}, writes_recording, "here: it is for recordings, as in -o FILE.data"},
    {{"follow"}, has_target_to_follow, "without -p NAME or -G"},
    {{"format"}, uses_format, "here: each file's ending names its format"},
};

static size_t times_typed(const struct options *options, const char *name)
{
    size_t times = 0;
    vec_each (option, &options->typed)
        times += (*option)->name && strcmp((*option)->name, name) == 0;
    return times;
}

void warn_of_options_without_effect(const struct options *options)
{
    for (const struct option_need *need = needs; need < needs + COUNT_OF(needs); need++)
        for (const char *const *name = need->names; *name; name++)
            if (times_typed(options, *name) && !need->is_met(options))
                message("--%s has no effect %s", *name, need->reason);
    if (options->subcommand == TOP && times_typed(options, "delay") && !is_shown(options))
        message("--delay has no effect with -o -, as nothing is refreshed");
    if (options->live.control.delay_ns == TIME_NEVER && !options_can_resume(options))
        message("-D -1 starts paused, and nothing can resume; add --control or --ctl-fd");
}
