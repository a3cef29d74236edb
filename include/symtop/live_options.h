/* What a live run samples, how, and where it writes. */
#ifndef SYMTOP_LIVE_OPTIONS_H
#define SYMTOP_LIVE_OPTIONS_H

#include <symtop/cpus.h>
#include <symtop/engine.h>
#include <symtop/events.h>
#include <symtop/formats.h>
#include <symtop/unwind.h>

/* At most one of processes, threads, user, cgroups and all. With one, or with CPUs alone, a command
 * only sets the length of the run. */
struct target_options {
    VEC(char *) processes; /* pids and names */
    VEC(int32_t) threads;
    VEC(char *) cgroups;
    const char *user;
    bool all, no_inherit;
    bool follows;         /* names and cgroups are sought again when they have gone */
    struct cpus cpus;     /* empty for all */
    char *const *command; /* or NULL */
};

enum scope {
    SCOPE_AUTO,
    SCOPE_TASK,
    SCOPE_THREAD,
    SCOPE_CPU,
};

#define MAX_STACK_BYTES 65528 /* the kernel's limit */
#define USUAL_STACK_BYTES 32768

enum call_graph {
    CALL_GRAPH_DWARF,
    CALL_GRAPH_FP,
    CALL_GRAPH_NONE,
};

struct sampling_options {
    VEC(struct event) events;   /* none for the default */
    uint64_t frequency, period; /* one of them is 0 */
    enum scope scope;
    enum call_graph call_graph;
    uint32_t stack_bytes;
    bool has_stack_bytes; /* the user chose them, so no more is copied */
    enum unwind_method unwinder;
    size_t ring_size;    /* 0 to choose one */
    const char *readers; /* the value of --threads, or NULL */
    bool wall, overwrite, no_bpf, no_titles;
    bool rests_when_idle;     /* nobody watches, so few samples may wait a second to be read */
    bool may_lower_frequency; /* it was not given on the command line */
};

struct control_options {
    const char *channel;      /* the value of --control, or NULL */
    int byte_fd, byte_ack_fd; /* or -1 */
    uint64_t delay_ns;        /* TIME_NEVER to start paused */
    uint64_t duration_ns;     /* 0 for no limit */
};

struct output {
    const char *path;
    const struct format *format;
};

/* Gets each segment's samples, on the writer's thread. Segments end on the day's multiples of the
 * length. */
struct segment_taker {
    void (*take)(void *context, struct profile *profile, const struct run_facts *facts);
    void *context;
    uint64_t length_ns;
};

struct output_options {
    struct segment_taker store; /* may be zeroed */
    VEC(struct output) files;
    const struct query *query;
    const struct table_style *style;
    int compression_level; /* of recordings; 0 for none */
    bool switches;
    uint64_t switch_ns, switch_bytes, max_files, last_ns; /* each 0 for none */
};

enum consumer {
    CONSUMER_NONE,
    CONSUMER_TEXT,
    /* The command's output is kept for it, and the run stays open after the target ends. */
    CONSUMER_SCREEN,
};

struct live_options {
    struct target_options target;
    struct sampling_options sampling;
    struct control_options control;
    struct output_options output;
    enum consumer consumer;
    /* Called on another thread, every few seconds, while the run is over and the consumer has not
     * called live_finish(). `status` is the one that symtop would exit with. */
    void (*consumer_stuck)(const struct live_options *options, int status);
    const char *symfs;
    uint64_t max_memory;
};

static inline bool output_is_wanted(const struct output_options *output)
{
    return output->files.count || output->store.take;
}

static inline bool live_options_allow_dumps(const struct live_options *options)
{
    return options->output.store.take || options->output.switches || options->output.last_ns ||
           options->sampling.overwrite;
}

enum exit_status {
    STATUS_OK = 0,
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2,
    STATUS_GREW = 3, /* diff --fail-above */
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

enum live_request {
    LIVE_STOP,
    LIVE_DUMP,
    LIVE_CHILD_ENDED,
    LIVE_PAUSE,
    LIVE_RESUME,
};

#endif
