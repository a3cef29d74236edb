/* Wires the parts of a live capture together, and takes them down again. */
#include <symtop/live.h>

#include "accounting/wall.h"
#include "supervisor.h"

#include <symtop/clock.h>
#include <symtop/text.h>

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* In the order of their making. Each part uses only those above it. */
struct live {
    const struct live_options *options;
    struct control controls[CONTROL_CHANNELS];
    struct command command;
    int wake_fd;
    struct engine *engine;
    struct outputs *outputs;
    struct target target;
    struct plan plan;
    struct monitor *monitor;
    struct readers *readers;
    struct sampling_gaps *gaps;
    struct writer *writer;
    struct supervisor *supervisor;
};

static void tell_facts(void *context, struct run_facts *facts)
{
    struct live *live = context;
    text_copy(facts->target, sizeof facts->target, live->target.description);
    text_copy(facts->scope, sizeof facts->scope, scope_name(live->plan.scope));
    if (!live->options->sampling.no_titles)
        text_copy(facts->command, sizeof facts->command, live->target.command);
    gethostname(facts->host, sizeof facts->host);
    facts->realtime_offset = clock_realtime_offset();
    facts->launched = live->options->target.command;
    facts->has_stacks = live->options->sampling.call_graph != CALL_GRAPH_NONE;
    sampling_gaps_describe(live->gaps, facts);
    readers_describe(live->readers, facts);
    monitor_describe(live->monitor, facts);
}

static void catch_up(void *context)
{
    struct live *live = context;
    readers_catch_up(live->readers);
}

static void request_pause(void *live, bool paused)
{
    live_request(live, paused ? LIVE_PAUSE : LIVE_RESUME);
}

static char *copy_command_output(void *context, size_t *size)
{
    struct live *live = context;
    return command_copy_output(&live->command, size);
}

static const struct engine_operations operations = {tell_facts, catch_up, request_pause,
                                                    copy_command_output};

static enum exit_status status_of(int result)
{
    return result == 0 ? STATUS_OK : result == -EINVAL ? STATUS_USAGE : STATUS_FAILURE;
}

/* Before any descriptor of symtop's own can take a number that the user named. */
static int open_controls(struct live *live, struct error *error)
{
    const struct control_options *options = &live->options->control;
    int result = 0;
    if (options->byte_fd >= 0)
        result = control_open_one_byte(&live->controls[0], options->byte_fd, options->byte_ack_fd,
                                       error);
    if (result == 0 && options->channel)
        result = control_open(&live->controls[1], options->channel, error);
    return result;
}

static int prepare_command(struct live *live, struct error *error)
{
    const struct live_options *options = live->options;
    if (!options->target.command)
        return 0;
    enum command_streams streams = STREAMS_SHARED;
    vec_each (file, &options->output.files)
        if (strcmp(file->path, "-") == 0)
            streams = STREAMS_TO_STDERR;
    if (options->consumer == CONSUMER_SCREEN)
        streams = STREAMS_KEPT;
    return command_prepare(&live->command, options->target.command, streams, error);
}

enum exit_status live_new(const struct live_options *options, struct live **made,
                          struct error *error)
{
    struct live *live = *made = mem_zalloc(1, sizeof *live);
    live->options = options;
    live->command = COMMAND_NONE;
    live->controls[0] = live->controls[1] = CONTROL_NONE;
    live->wake_fd = -1;
    int result = open_controls(live, error);
    return status_of(result < 0 ? result : prepare_command(live, error));
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static int make_engine(struct live *live, struct error *error)
{
    const struct live_options *options = live->options;
    struct object_store_options store = {
        .symfs = options->symfs,
        .may_use_bpf = !options->sampling.no_bpf,
        .puts_off_kernel_names = options->consumer == CONSUMER_SCREEN &&
                                 !options->output.files.count && !options->sampling.wall};
    if ((live->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return error_set(error, errno, "cannot create an eventfd: %m");
    live->engine = engine_new(&operations, live, &store, options->max_memory, error);
    if (live->engine)
        live->outputs = outputs_new(live->engine, options, error);
    return live->outputs ? 0 : -EIO;
}

static int make_plan(struct live *live, struct reader_layout *layout, struct error *error)
{
    const struct live_options *options = live->options;
    struct permissions permissions;
    int result = permissions_probe(&permissions, error);
    if (result < 0 ||
        (result = target_resolve(&live->target, &options->target, &permissions, error)) < 0)
        return result;
    if (live->target.kind == TARGET_COMMAND)
        target_set_command(&live->target, live->command.program, options->target.command,
                           live->command.pid);
    result = plan_make(&live->plan, options, &live->target, &permissions, error);
    return result < 0 ? result
                      : reader_layout_make(layout, options->sampling.readers, &live->plan.sampled,
                                           plan_cpu_rate(&live->plan), error);
}

static int attach(struct live *live, struct error *error)
{
    const struct sampling_options *sampling = &live->options->sampling;
    struct capture *capture = capture_new(live->plan.sets, live->plan.set_count,
                                          &(struct capture_options){
                                              .lost_counts = live->plan.permissions.lost_counts,
                                              .leaves_room = !sampling->ring_size,
                                          },
                                          error);
    if (!capture)
        return -EIO;
    live->monitor =
        monitor_new(&(struct monitor_setup){.engine = live->engine,
                                            .sampling = sampling,
                                            .target = &live->target,
                                            .plan = &live->plan,
                                            .new_accounting = sampling->wall ? wall_accounting_new
                                                                             : cpu_accounting_new,
                                            .outputs = live->outputs,
                                            .wake_fd = live->wake_fd},
                    capture);
    return monitor_attach(live->monitor, error);
}

static int set_up(struct live *live, struct error *error)
{
    raise_descriptor_limit();
    struct reader_layout layout = {0};
    int result = make_engine(live, error);
    if (result == 0 && (result = make_plan(live, &layout, error)) == 0 &&
        (result = attach(live, error)) == 0) {
        live->readers = readers_new(&(struct readers_setup){.store = engine_store(live->engine),
                                                            .sampling = &live->options->sampling,
                                                            .plan = &live->plan,
                                                            .monitor = live->monitor,
                                                            .outputs = live->outputs,
                                                            .wake_fd = live->wake_fd},
                                    &layout);
        result = readers_start(live->readers, error);
    }
    vec_free(&layout.places);
    return result;
}

static int begin_sampling(struct live *live, uint64_t origin, struct error *error)
{
    const struct live_options *options = live->options;
    live->writer =
        writer_new(&(struct dump_sources){options, live->monitor, live->readers, live->outputs},
                   live->wake_fd);
    int result =
        outputs_begin(live->outputs, origin, live->plan.events, live->plan.event_count, error);
    if (result < 0)
        return result;
    monitor_begin(live->monitor, origin, options->control.delay_ns);
    readers_go(live->readers, origin);
    if ((result = writer_start(live->writer, origin, error)) < 0)
        return result;

    if (live->target.kind != TARGET_COMMAND && options->consumer == CONSUMER_NONE)
        engine_say(live->engine, "recording %s%s", live->target.description,
                   options->control.duration_ns || live->command.pid ? "" : "; Ctrl-C ends it");
    if (live->target.followed_names.count && !live->target.roots.count)
        engine_say(live->engine, "no process is named %s yet; waiting for one",
                   live->target.description);
    live->supervisor = supervisor_start(&(struct supervisor_setup){.engine = live->engine,
                                                                   .options = options,
                                                                   .target = &live->target,
                                                                   .plan = &live->plan,
                                                                   .command = &live->command,
                                                                   .controls = live->controls,
                                                                   .monitor = live->monitor,
                                                                   .readers = live->readers,
                                                                   .writer = live->writer,
                                                                   .gaps = live->gaps,
                                                                   .wake_fd = live->wake_fd},
                                        origin, error);
    return live->supervisor ? 0 : -EAGAIN;
}

enum exit_status live_start(struct live *live, struct error *error)
{
    int result = set_up(live, error);
    if (result < 0)
        return status_of(result);
    live->gaps =
        sampling_gaps_new(live->engine, live->options, &live->plan, live->monitor, live->readers);
    uint64_t origin = clock_now();
    /* Before any file is touched, so that a mistyped command costs no earlier recording. */
    enum exit_status status = live->command.pid ? command_start(&live->command, error) : STATUS_OK;
    return status == STATUS_OK && begin_sampling(live, origin, error) < 0 ? STATUS_FAILURE : status;
}

struct engine *live_engine(struct live *live)
{
    return live->engine;
}

void live_request(struct live *live, enum live_request request)
{
    supervisor_request(live->supervisor, request);
}

int live_finish(struct live *live, struct error *error)
{
    return supervisor_finish(live->supervisor, error);
}

void live_free(struct live *live)
{
    supervisor_free(live->supervisor);
    writer_free(live->writer);
    sampling_gaps_free(live->gaps);
    readers_free(live->readers);
    monitor_free(live->monitor);
    target_release(&live->target);
    outputs_free(live->outputs);
    engine_free(live->engine);
    if (live->wake_fd >= 0)
        close(live->wake_fd);
    command_release(&live->command);
    for (size_t i = 0; i < CONTROL_CHANNELS; i++)
        control_close(&live->controls[i]);
    free(live);
}
