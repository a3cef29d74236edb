#include "options.h"

#include <symtop/clock.h>
#include <symtop/text.h>
#include <symtop/units.h>

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MAX_RING_BYTES (UINT64_C(1) << 30)
#define MIN_MEMORY (UINT64_C(1) << 20)
#define USUAL_COMPRESSION 3
#define MAX_GROWTH_PERCENT 1e6
#define MAX_COMPRESSION 22
#define MIN_KEEP_NS (2 * STORE_BUCKET_NS)
#define MIN_STORE_SIZE (UINT64_C(512) << 10)
#define MIN_INTERVAL_NS (10 * NS_PER_MS)

#define HANDLER(name)                                                                              \
    static int name(struct options *options, char *value __attribute__((unused)),                  \
                    struct error *error __attribute__((unused)))

/* A handler that stores `what` and cannot fail. */
#define SETTER(name, field, what)                                                                  \
    HANDLER(name)                                                                                  \
    {                                                                                              \
        options->field = (what);                                                                   \
        return 0;                                                                                  \
    }

static int expected(struct error *error, const char *what, const char *value)
{
    return error_set(error, EINVAL, "expected %s, not '%s'", what, value);
}

/* The next item of a list with commas, skipping empty ones. */
static char *next_item(char **list)
{
    while (*list) {
        char *item = text_trim(strsep(list, ","));
        if (*item)
            return item;
    }
    return NULL;
}

static int each_item(struct options *options, char *list,
                     int (*apply)(struct options *, char *, struct error *), struct error *error)
{
    int result = error_set(error, EINVAL, "the list is empty");
    for (char *item; (item = next_item(&list));)
        if ((result = apply(options, item, error)) < 0)
            break;
    return result;
}

/* The index of the word, or -1. */
static int choose(char *value, const char *const *words, size_t count)
{
    const char *word = text_trim(value);
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(word, words[i]) == 0)
            return (int)i;
    return -1;
}

static int take_time(const char *value, uint64_t least, uint64_t *ns, struct error *error)
{
    if (!parse_time(value, ns) || !*ns)
        return expected(error, "a time above zero, such as 2.5, 500ms, 10s, 5m or 1h", value);
    return *ns < least ? error_set(error, EINVAL, "the least is %g s", clock_seconds(least)) : 0;
}

static int take_positive(const char *value, uint64_t most, uint64_t *count, struct error *error)
{
    return parse_count(value, most, count) && *count
               ? 0
               : expected(error, "a whole number above zero", value);
}

static int take_descriptor(const char *value, int *fd, struct error *error)
{
    uint64_t number;
    if (!parse_count(value, INT_MAX, &number))
        return expected(error, "a descriptor number", value);
    *fd = (int)number;
    return 0;
}

HANDLER(add_process)
{
    vec_push(&options->live.target.processes, value);
    return 0;
}

/* `-p "$(pgrep nginx)"` has newlines between its pids, and pidof has spaces. */
static void separate_pids(char *value)
{
    if (!value[strspn(value, "0123456789, \t\r\n")])
        for (char *space; (space = strpbrk(value, " \t\r\n"));)
            *space = ',';
}

HANDLER(add_processes)
{
    separate_pids(value);
    return each_item(options, value, add_process, error);
}

HANDLER(add_thread)
{
    uint64_t tid;
    int result = take_positive(value, INT32_MAX, &tid, error);
    if (result == 0)
        vec_push(&options->live.target.threads, (int32_t)tid);
    return result;
}

HANDLER(add_threads)
{
    return each_item(options, value, add_thread, error);
}

HANDLER(add_cgroup)
{
    vec_push(&options->live.target.cgroups, value);
    return 0;
}

HANDLER(add_cgroups)
{
    return each_item(options, value, add_cgroup, error);
}

HANDLER(set_cpus)
{
    return cpus_parse(value, &options->live.target.cpus)
               ? 0
               : expected(error, "a list of CPUs such as 0,2-3", value);
}

HANDLER(set_scope)
{
    static const char *const words[] = {"auto", "task", "thread", "cpu"};
    int scope = choose(value, words, COUNT_OF(words));
    if (scope < 0)
        return expected(error, "auto, task, thread or cpu", value);
    options->live.sampling.scope = (enum scope)scope;
    return 0;
}

HANDLER(add_event)
{
    struct event event;
    int result = event_parse(value, &event, error);
    if (result < 0)
        return result;
    vec_each (other, &options->live.sampling.events)
        if (strcmp(other->name, event.name) == 0)
            return 0;
    if (options->live.sampling.events.count == MAX_EVENTS)
        return error_set(error, EINVAL, "%d events are the most", MAX_EVENTS);
    vec_push(&options->live.sampling.events, event);
    return 0;
}

/* A comma between slashes is part of a name, as in cpu/event=0x3c,umask=0/. */
HANDLER(add_recorded_events)
{
    bool in_terms = false;
    for (char *at = value, *name = value; name; at++) {
        in_terms ^= *at == '/';
        if (*at && (*at != ',' || in_terms))
            continue;
        char *next = *at ? at + 1 : NULL;
        *at = '\0';
        if (*(name = text_trim(name)))
            vec_push(&options->report_events, name);
        name = next;
    }
    return options->report_events.count ? 0 : error_set(error, EINVAL, "the list is empty");
}

HANDLER(add_events)
{
    if (options->subcommand & READING)
        return add_recorded_events(options, value, error);
    return each_item(options, value, add_event, error);
}

HANDLER(set_frequency)
{
    uint64_t frequency;
    int result = take_positive(value, NS_PER_S, &frequency, error);
    if (result == 0)
        options->live.sampling.frequency = frequency;
    options->has_frequency = true;
    return result;
}

HANDLER(set_period)
{
    options->has_period = true;
    return take_positive(value, INT64_MAX, &options->live.sampling.period, error);
}

HANDLER(set_call_graph)
{
    static const char *const words[] = {"dwarf", "fp", "none"};
    char *size = value;
    int method = choose(strsep(&size, ","), words, COUNT_OF(words));
    if (method < 0)
        return expected(error, "dwarf[,BYTES], fp or none", value);
    uint64_t bytes = options->live.sampling.stack_bytes;
    if (size && method != CALL_GRAPH_DWARF)
        return error_set(error, EINVAL, "only dwarf takes a size");
    if (size && (!parse_size(size, &bytes) || !bytes || bytes > MAX_STACK_BYTES + 8))
        return expected(error, "a stack size from 8 to 65528 bytes", size);
    options->live.sampling.call_graph = (enum call_graph)method;
    options->live.sampling.stack_bytes = (uint32_t)MIN((bytes + 7) / 8 * 8, MAX_STACK_BYTES);
    options->live.sampling.has_stack_bytes = size;
    options->has_call_graph = true;
    return 0;
}

HANDLER(set_unwinder)
{
    static const char *const words[] = {"auto", "libunwind"};
    int method = choose(value, words, COUNT_OF(words));
    if (method < 0)
        return expected(error, "auto or libunwind", value);
    options->live.sampling.unwinder = (enum unwind_method)method;
    return 0;
}

HANDLER(set_ring_size)
{
    uint64_t size = 0;
    if (parse_count(value, MAX_RING_BYTES, &size))
        size *= (uint64_t)getpagesize();
    else if (!parse_size(value, &size))
        size = 0;
    if (!size || size > MAX_RING_BYTES)
        return expected(error, "a number of pages or a size such as 8M, up to 1G", value);
    options->live.sampling.ring_size = size;
    return 0;
}

HANDLER(set_duration)
{
    return take_time(value, 0, &options->live.control.duration_ns, error);
}

HANDLER(set_start_delay)
{
    uint64_t *delay = &options->live.control.delay_ns, ms;
    if (strcmp(text_trim(value), "-1") == 0)
        *delay = TIME_NEVER;
    else if (parse_count(value, UINT32_MAX, &ms))
        *delay = ms * NS_PER_MS;
    else if (!strpbrk(value, "smhSMH") || !parse_time(value, delay))
        return expected(error, "whole milliseconds, or -1 to start paused", value);
    return 0;
}

HANDLER(set_byte_fd)
{
    return take_descriptor(value, &options->live.control.byte_fd, error);
}

HANDLER(set_byte_ack_fd)
{
    return take_descriptor(value, &options->live.control.byte_ack_fd, error);
}

HANDLER(add_switch_trigger)
{
    struct output_options *output = &options->live.output;
    uint64_t amount;
    if (strcasecmp(value, "signal") == 0)
        return 0;
    if (value[strlen(value) - 1] != 'M' && parse_time(value, &amount))
        return take_time(value, MIN_INTERVAL_NS, &output->switch_ns, error);
    if (!parse_size(value, &amount) || !amount)
        return expected(error, "signal, a time such as 10s or 5m, or a size such as 100M", value);
    output->switch_bytes = amount;
    return 0;
}

HANDLER(set_switch_output)
{
    options->live.output.switches = true;
    return value ? each_item(options, value, add_switch_trigger, error) : 0;
}

HANDLER(set_max_files)
{
    return take_positive(value, INT32_MAX, &options->live.output.max_files, error);
}

HANDLER(set_last)
{
    return take_time(value, BUCKET_NS, &options->live.output.last_ns, error);
}

HANDLER(set_refresh)
{
    uint64_t interval;
    int result = take_time(value, MIN_INTERVAL_NS, &interval, error);
    if (result == 0)
        options->view.refresh_ns = interval;
    return result;
}

HANDLER(set_window)
{
    uint64_t window = UINT64_MAX;
    int result =
        strcasecmp(text_trim(value), "all") == 0 ? 0 : take_time(value, BUCKET_NS, &window, error);
    if (result == 0)
        options->view.window_ns = window;
    options->has_window = true;
    return result;
}

HANDLER(set_sort)
{
    /* In the order of enum row_key. */
    static const char *const words[] = {"symbol",  "dso",    "comm",   "pid",  "tid",  "cpu",
                                        "srcline", "reason", "cgroup", "user", "title"};
    unsigned keys = 0;
    for (char *item; (item = next_item(&value));) {
        int key = strcasecmp(item, "sym") == 0 ? 0 : choose(item, words, COUNT_OF(words));
        if (key < 0)
            return expected(
                error, "symbol, dso, comm, pid, tid, cpu, srcline, reason, cgroup, user or title",
                item);
        keys |= 1U << key;
    }
    if (!keys)
        return error_set(error, EINVAL, "the list is empty");
    options->view.style.keys = keys;
    return 0;
}

HANDLER(set_frames)
{
    static const char *const words[] = {"mixed", "script", "native", "all"};
    int mode = choose(value, words, COUNT_OF(words));
    if (mode < 0)
        return expected(error, "mixed, script, native or all", value);
    options->view.query.frames = FRAMES_MIXED + (unsigned)mode;
    return 0;
}

static int take_percent(char *value, double most, double *percent, struct error *error)
{
    double number;
    char *sign = strchr(value, '%');
    if (sign && !*text_trim(sign + 1))
        *sign = '\0';
    if (!parse_decimal(value, &number) || number > most)
        return expected(error, "a percentage from 0 to 100, such as 0.5", value);
    *percent = number;
    return 0;
}

HANDLER(set_percent_limit)
{
    return take_percent(value, 100, &options->view.style.percent_limit, error);
}

HANDLER(set_entries)
{
    uint64_t rows;
    int result = take_positive(value, INT32_MAX, &rows, error);
    if (result == 0)
        options->view.style.max_rows = rows;
    return result;
}

HANDLER(set_max_memory)
{
    uint64_t bytes;
    if (!parse_size(value, &bytes) || bytes < MIN_MEMORY)
        return expected(error, "a size of at least 1M, such as 64M or 1G", value);
    options->live.max_memory = bytes;
    return 0;
}

HANDLER(set_symfs)
{
    char *folder = mem_printf("%s/.", value);
    int result = access(folder, X_OK) == 0 ? 0 : error_set(error, EINVAL, "%s: %m", value);
    free(folder);
    if (result == 0)
        options->live.symfs = value;
    return result;
}

HANDLER(set_compression)
{
    uint64_t level = USUAL_COMPRESSION;
    if (value && !parse_count(value, MAX_COMPRESSION, &level))
        return expected(error, "a level from 1 to 22, or 0 for none", value);
    options->live.output.compression_level = (int)level;
    return 0;
}

HANDLER(add_output)
{
    vec_push(&options->live.output.files, (struct output){.path = value});
    return 0;
}

HANDLER(add_input)
{
    vec_push(&options->inputs, value);
    return 0;
}

HANDLER(set_since)
{
    return when_parse(value, &options->slice.since, error);
}

HANDLER(set_until)
{
    return when_parse(value, &options->slice.until, error);
}

HANDLER(set_at)
{
    return when_parse(value, &options->slice.at, error);
}

HANDLER(set_compare_by)
{
    static const char *const words[] = {"share", "time"};
    int by = choose(value, words, COUNT_OF(words));
    if (by < 0)
        return expected(error, "share or time", value);
    options->view.style.by = (enum compare_by)by;
    return 0;
}

HANDLER(set_fail_limit)
{
    return take_percent(value, MAX_GROWTH_PERCENT, &options->fail_above, error);
}

HANDLER(set_keep)
{
    uint64_t keep_ns;
    int result = take_time(value, MIN_KEEP_NS, &keep_ns, error);
    if (result == 0)
        options->store.keep_ns = keep_ns;
    return result;
}

HANDLER(set_max_size)
{
    uint64_t bytes;
    if (!parse_size(value, &bytes) || bytes < MIN_STORE_SIZE)
        return expected(error, "a size of at least 512K, such as 500M or 2G", value);
    options->store.max_size = bytes;
    return 0;
}

HANDLER(set_push)
{
    options->push.url = text_trim(value);
    return push_check_url(options->push.url, error);
}

HANDLER(add_label)
{
    vec_push(&options->push.labels, value);
    return push_check_label(value, error);
}

HANDLER(select_processes)
{
    separate_pids(value);
    options->view.query.processes = value;
    return 0;
}

SETTER(select_users, view.query.users, value)
SETTER(select_cgroups, view.query.cgroups, value)
SETTER(set_folder, store.folder, value)
SETTER(set_credentials, push.credentials, value)
SETTER(set_user, live.target.user, text_trim(value))
SETTER(set_follow, live.target.follows, true)
SETTER(set_all, live.target.all, true)
SETTER(set_no_inherit, live.target.no_inherit, true)
SETTER(keep_call_graph, live.sampling.call_graph, options->live.sampling.call_graph)
SETTER(set_wall, live.sampling.wall, true)
SETTER(set_readers, live.sampling.readers, value ? value : "cpu")
SETTER(set_no_titles, live.sampling.no_titles, true)
SETTER(set_no_bpf, live.sampling.no_bpf, true)
SETTER(set_overwrite, live.sampling.overwrite, true)
SETTER(set_channel, live.control.channel, value)
SETTER(set_zero, zero, true)
SETTER(hide_kernel, view.query.hide_kernel, true)
SETTER(hide_user, view.query.hide_user, true)
SETTER(hide_idle, view.query.hide_idle, true)
SETTER(set_comms, view.query.comms, value)
SETTER(set_dsos, view.query.dsos, value)
SETTER(set_symbols, view.query.symbols, value)
SETTER(set_filter, view.query.filter, value)
SETTER(set_inline, view.query.inline_frames, true)
SETTER(show_samples, view.style.show_samples, true)
SETTER(hide_total, view.style.hide_total, true)
SETTER(show_total, view.style.hide_total, false)
SETTER(set_stdio, stdio, true)
SETTER(set_theme, view.theme, text_trim(value))
SETTER(set_ascii, view.ascii, true)
SETTER(set_format, format, text_trim(value))
SETTER(ask_help, wants_help, true)
SETTER(ask_version, wants_version, true)

#define LIVE (TOP | RECORD)
#define SHOWN (TOP | READING)
#define PROFILED (TOP | RECORD | READING)
#define ANY (PROFILED | DAEMON | LIST)
#define STORED (HISTORY | DIFF)

/* clang-format off */
const struct option_entry option_table[] = {
    {"Target", 'p', "pid", "PID|NAME[,...]", SAMPLING, false, add_processes,
     "these processes, with their present and future descendants"},
    {NULL, 't', "tid", "TID[,...]", SAMPLING, false, add_threads, "just these threads"},
    {NULL, 'u', "uid", "USER", SAMPLING, false, set_user, "a user's processes"},
    {NULL, 'a', "all-cpus", NULL, SAMPLING, false, set_all, "the whole machine"},
    {NULL, 'C', "cpu", "LIST", SAMPLING, false, set_cpus, "only on these CPUs, as in 0,2-3"},
    {NULL, 'G', "cgroup", "CGROUP[,...]", SAMPLING, false, add_cgroups, "these cgroups and those below them"},
    {NULL, 0, "follow", NULL, SAMPLING, true, set_follow, "keep -p NAME and -G alive across restarts"},
    {NULL, 0, "no-inherit", NULL, SAMPLING, false, set_no_inherit,
     "only the threads that exist at the start"},
    {NULL, 0, "scope", "auto|task|thread|cpu", SAMPLING, true, set_scope, "how counters are attached"},

    {"Sampling", 'e', "event", "EVENT[,...]", PROFILED | DAEMON, false, add_events,
     "what to sample (default: cpu-clock)"},
    {NULL, 'F', "freq", "HZ", SAMPLING, true, set_frequency, "samples a second (default: 999; 97 in daemon)"},
    {NULL, 'c', "count", "PERIOD", SAMPLING, false, set_period, "one sample in so many events"},
    {NULL, 0, "call-graph", "dwarf[,BYTES]|fp|none", SAMPLING, true, set_call_graph,
     "how stacks are taken (default: dwarf, with as much as is needed)"},
    {NULL, 'g', NULL, NULL, SAMPLING, false, keep_call_graph, "take stacks, as is the default"},
    {NULL, 0, "unwinder", "auto|libunwind", (PROFILED & ~HISTORY) | DAEMON, true, set_unwinder,
     "libunwind sends every frame down the general path"},
    {NULL, 0, "wall", NULL, SAMPLING, false, set_wall, "count waiting time as well as running time"},
    {NULL, 0, "no-bpf", NULL, SAMPLING, true, set_no_bpf,
     "load no BPF program; script frames are then approximate"},
    {NULL, 0, "no-titles", NULL, SAMPLING, true, set_no_titles,
     "keep no command lines, which can hold secrets"},
    {NULL, 'm', "mmap-pages", "PAGES|SIZE", SAMPLING, true, set_ring_size,
     "ring size for each CPU and event"},
    {NULL, 0, "threads", "[=N|cpu|core|package|numa|CPUS/AFFINITY:...]", SAMPLING, true, set_readers,
     "reader threads (default: as few as keep up)"},
    {NULL, 0, "duration", "TIME", SAMPLING, false, set_duration, "stop after TIME"},
    {NULL, 'D', "start-delay", "MS", TOP, false, set_start_delay,
     "start sampling after MS milliseconds; -1 starts paused"},
    {NULL, 'D', "delay", "MS", RECORD, false, set_start_delay,
     "start sampling after MS milliseconds; -1 starts paused"},

    {"Control", 0, "control", "fd:CTL[,ACK]|fifo:CTL[,ACK]", LIVE, false, set_channel,
     "take enable, disable, snapshot, stop, ping and evlist"},
    {NULL, 0, "ctl-fd", "N", LIVE, false, set_byte_fd, "take r (resume) and p (pause) from N"},
    {NULL, 0, "ctl-fd-ack", "M", LIVE, false, set_byte_ack_fd, "answer each with an a on M"},
    {NULL, 0, "switch-output", "[=signal|TIME|SIZE]", LIVE, false, set_switch_output,
     "write a file on SIGUSR2, by time or by size, and go on"},
    {NULL, 0, "switch-max-files", "N", LIVE, false, set_max_files, "keep only the newest N dumps"},
    {NULL, 0, "last", "TIME", LIVE, false, set_last, "a written file holds only the last TIME"},
    {NULL, 0, "overwrite", NULL, RECORD, false, set_overwrite,
     "leave samples in the kernel's rings until a dump"},

    {"Showing", 'd', "delay", "SECONDS", TOP, true, set_refresh, "refresh interval (default: 1)"},
    {NULL, 0, "window", "TIME|all", SHOWN, true, set_window,
     "the table's time (default: 10s; all in report; 10m in history)"},
    {NULL, 'z', "zero", NULL, TOP, true, set_zero, "the window is one refresh interval"},
    {NULL, 's', "sort", "KEY[,...]", PROFILED, true, set_sort,
     "rows by symbol dso comm pid tid cpu srcline reason cgroup user title"},
    {NULL, 'K', "hide_kernel_symbols", NULL, PROFILED, true, hide_kernel,
     "leave out samples in the kernel"},
    {NULL, 'U', "hide_user_symbols", NULL, PROFILED, true, hide_user,
     "leave out samples in user code"},
    {NULL, 0, "hide-idle", NULL, PROFILED, true, hide_idle, "leave out threads that wait for work"},
    {NULL, 0, "comms", "NAME[,...]", PROFILED, false, set_comms, "only threads of these names"},
    {NULL, 'p', "pid", "PID|NAME[,...]", STORED, false, select_processes, "only these processes"},
    {NULL, 'u', "uid", "USER[,...]", STORED, false, select_users, "only these users' processes"},
    {NULL, 'G', "cgroup", "CGROUP[,...]", STORED, false, select_cgroups,
     "only these services or cgroups, and those below them"},
    {NULL, 0, "dsos", "NAME[,...]", PROFILED, false, set_dsos, "only samples in these libraries"},
    {NULL, 0, "symbols", "NAME[,...]", PROFILED, false, set_symbols,
     "only samples in these functions"},
    {NULL, 0, "filter-re", "REGEX", PROFILED, false, set_filter, "start with this filter"},
    {NULL, 0, "percent-limit", "PERCENT", PROFILED, true, set_percent_limit,
     "leave out rows below this share"},
    {NULL, 'E', "entries", "N", PROFILED, true, set_entries, "at most N rows"},
    {NULL, 'n', "show-nr-samples", NULL, PROFILED, true, show_samples, "show sample counts"},
    {NULL, 0, "no-children", NULL, PROFILED, true, hide_total, "show self shares only"},
    {NULL, 0, "children", NULL, PROFILED, true, show_total,
     "show total shares too, as is the default"},
    {NULL, 0, "inline", NULL, PROFILED, true, set_inline,
     "inlined functions are frames and rows of their own"},
    {NULL, 0, "frames", "mixed|script|native|all", PROFILED, true, set_frames,
     "which of script and native frames a stack holds"},
    {NULL, 0, "stdio", NULL, SHOWN, false, set_stdio, "print the table as plain text"},
    {NULL, 0, "theme", "NAME|FILE", SHOWN, true, set_theme, "the screen's colours"},
    {NULL, 0, "ascii", NULL, SHOWN, true, set_ascii, "draw with ASCII characters only"},

    {"Time", 0, "since", "WHEN", READING, false, set_since, "leave out what came before"},
    {NULL, 0, "until", "WHEN", READING, false, set_until, "leave out what came after"},
    {NULL, 0, "at", "WHEN", READING, false, set_at, "only a --window around it (default: 1m)"},

    {"Comparing", 0, "by", "share|time", DIFF, true, set_compare_by,
     "compare shares of the samples, or CPU time (default: share)"},
    {NULL, 0, "fail-above", "PERCENT", DIFF, false, set_fail_limit,
     "exit with 3 if a function grew by more than this part of BEFORE"},

    {"The store", 0, "dir", "DIR", DAEMON | STORED, false, set_folder,
     "its folder (default: /var/lib/symtop, or $XDG_STATE_HOME/symtop)"},
    {NULL, 0, "keep", "TIME", DAEMON, true, set_keep, "drop what is older (default: 7d)"},
    {NULL, 0, "max-size", "SIZE", DAEMON, true, set_max_size,
     "coarsen, then drop, the oldest to stay below this (default: 2G)"},
    {NULL, 0, "push", "URL", DAEMON, false, set_push, "also send it to a Pyroscope server"},
    {NULL, 0, "push-credentials", "FILE", DAEMON, false, set_credentials,
     "read SYMTOP_PUSH_USER, _PASSWORD, _TOKEN and _TENANT from FILE"},
    {NULL, 0, "label", "KEY=VALUE", DAEMON, false, add_label, "label what is pushed; repeatable"},

    {"Files", 'o', "output", "FILE", PROFILED, false, add_output,
     "write the whole run; repeatable; - is stdout"},
    {NULL, 0, "format", "NAME", PROFILED, false, set_format,
     "text, folded, json, svg, pprof or perf (default: by ending)"},
    {NULL, 0, "compression-level", "[=N]", PROFILED & ~DIFF, true, set_compression,
     "compress recordings with zstd, at level 1 to 22 (default: 3)"},
    {NULL, 'i', "input", "FILE", REPORT, false, add_input,
     "a recording or folder (default: symtop.data); repeatable; - is stdin"},
    {NULL, 0, "symfs", "DIR", (PROFILED & ~HISTORY) | DAEMON, true, set_symfs,
     "also look for binaries and debug files under DIR"},
    {NULL, 0, "max-memory", "SIZE", PROFILED | DAEMON, true, set_max_memory,
     "bound on the history and its names (default: 256M)"},

    {"About", 'h', "help", NULL, ANY, false, ask_help, "print this help"},
    {NULL, 'V', "version", NULL, ANY, false, ask_version, "print the version"},
};
/* clang-format on */

const size_t option_count = COUNT_OF(option_table);
