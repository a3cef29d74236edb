/* Setting up and taking down a live capture. */
#include "live_internal.h"
#include "outputs.h"
#include "readers.h"
#include "wall.h"

#include <symtop/text.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static struct live *live_of(struct engine *engine)
{
    return (struct live *)engine;
}

static void tell_facts(struct engine *engine, struct run_facts *facts)
{
    struct live *live = live_of(engine);
    const struct sampling_options *sampling = &live->options->sampling;
    text_copy(facts->target, sizeof facts->target, live->target.description);
    text_copy(facts->scope, sizeof facts->scope, scope_name(live->plan.scope));
    facts->launched = live->options->target.command;
    facts->has_stacks = sampling->call_graph != CALL_GRAPH_NONE;
    facts->stack_bytes = sampling->call_graph == CALL_GRAPH_DWARF ? sampling->stack_bytes : 0;
    facts->counted_ns = live->accuracy.counted_ns;
    facts->unsampled_ns = live->accuracy.unsampled_ns;
    facts->rings_had_room = live->accuracy.rings_had_room;
    readers_describe(live->readers, facts);

    pthread_rwlock_rdlock(&live->map_lock);
    facts->state = live->state;
    text_copy(facts->ending, sizeof facts->ending, live->ending);
    facts->threads.live = live->follow.live;
    facts->threads.started = live->follow.started;
    facts->threads.exited = live->follow.exited;
    facts->live_processes = tasks_live_processes(live->tasks) - live->follow.placeholders;
    for (size_t i = 0; i < live->plan.event_count; i++) {
        facts->counters.opened += live->plan.lanes[i].opened;
        facts->counters.closed += live->plan.lanes[i].closed;
    }
    pthread_rwlock_unlock(&live->map_lock);
}

static void catch_up(struct engine *engine)
{
    readers_catch_up(live_of(engine)->readers);
}

static void request_pause(struct engine *engine, bool paused)
{
    live_of(engine)->pause_request = paused ? REQUEST_PAUSE : REQUEST_RESUME;
    supervisor_wake(live_of(engine));
}

static char *copy_command_output(struct engine *engine, size_t *size)
{
    return command_copy_output(&live_of(engine)->command, size);
}

static const struct engine_operations operations = {tell_facts, catch_up, request_pause,
                                                    copy_command_output};

static struct live *live_new(const struct live_options *options)
{
    struct live *live = mem_zalloc(1, sizeof *live);
    live->options = options;
    live->origin = live->end = live->side_band.damaged_since = TIME_NEVER;
    live->command = COMMAND_NONE;
    live->controls[0] = live->controls[1] = CONTROL_NONE;
    live->signal_fd = live->wake_fd = -1;
    /* Readers that overlap would otherwise keep the side band waiting for ever. */
    live->map_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return live;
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

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static int make_plan(struct live *live, struct reader_layout *layout, struct error *error)
{
    const struct live_options *options = live->options;
    struct plan *plan = &live->plan;
    int result = permissions_probe(&live->permissions, error);
    if (result < 0 ||
        (result = target_resolve(&live->target, &options->target, &live->permissions, error)) < 0)
        return result;
    if (live->target.kind == TARGET_COMMAND)
        target_set_command(&live->target, live->command.program, live->command.pid);
    result = plan_make(plan, options, &live->target, &live->permissions, error);
    if (result < 0)
        return result;
    uint64_t cpu_rate = 0;
    for (size_t i = 0; i < plan->event_count; i++)
        cpu_rate += plan_expected_rate(&plan->events[i]);
    for (size_t i = 0; i < plan->lane_count; i++)
        plan->lanes[i].disabled = options->control.delay_ns && &plan->lanes[i] != plan->side_band;
    return reader_layout_make(layout, options->sampling.readers, &plan->sampled, cpu_rate, error);
}

static int attach(struct live *live, struct error *error)
{
    struct plan *plan = &live->plan;
    size_t wanted_ring = plan->lanes[0].ring.size;
    live->capture = capture_new(plan->lanes, plan->lane_count, live->target.cgroup_fd,
                                live->permissions.lost_counts, error);
    if (!live->capture)
        return -EIO;
    if (live->options->sampling.ring_size && plan->lanes[0].ring.size < wanted_ring)
        engine_notice(&live->engine, "raise ulimit -l or kernel.perf_event_mlock_kb",
                      "-m was cut to %zu KiB to fit the limit on locked memory",
                      plan->lanes[0].ring.size / 1024);
    live->tasks = follow_new_map(live);
    if (live->options->sampling.wall)
        live->wall = wall_new(&live->engine, live->tasks, &live->options->sampling, plan->events,
                              plan->wait_stacks);
    return attach_target(live, error);
}

static int begin_sampling(struct live *live, struct error *error)
{
    bool starts_paused = live->options->control.delay_ns;
    int result = outputs_begin(live->outputs, live->origin, live->plan.events,
                               live->plan.event_count, error);
    if (result < 0)
        return result;
    if (live->wall)
        wall_set_counting(live->wall, !starts_paused, live->origin);
    if (starts_paused)
        pausing_begin_paused(live);
    follow_publish(live);
    readers_go(live->readers);

    if (live->target.kind != TARGET_COMMAND && live->options->consumer == CONSUMER_NONE)
        engine_say(&live->engine, "recording %s%s", live->target.description,
                   live->options->control.duration_ns || live->command.pid ? ""
                                                                           : "; Ctrl-C ends it");
    result = thread_start(&live->supervisor, "symtop-control", supervisor_run, live);
    return result < 0 ? error_set(error, -result, "cannot start a thread: %s; raise ulimit -u",
                                  strerror(-result))
                      : 0;
}

static int set_up(struct live *live, struct error *error)
{
    const struct live_options *options = live->options;
    int result = open_controls(live, error);
    if (result < 0 || (result = prepare_command(live, error)) < 0 ||
        (result = supervisor_take_signals(live, error)) < 0)
        return result;
    raise_descriptor_limit();
    struct object_store_options store = {.symfs = options->symfs,
                                         .puts_off_kernel_names =
                                             options->consumer == CONSUMER_SCREEN &&
                                             !options->output.files.count};
    result = engine_init(&live->engine, &operations, &store, options->max_memory, error);
    if (result < 0)
        return result;
    if (!(live->outputs = outputs_new(&live->engine, options, error)))
        return -EIO;

    struct reader_layout layout = {0};
    if ((result = make_plan(live, &layout, error)) == 0 && (result = attach(live, error)) == 0) {
        live->readers = readers_new(live, &layout);
        result = readers_start(live->readers, error);
    }
    vec_free(&layout.places);
    return result;
}

static enum exit_status start(struct live *live, struct error *error)
{
    int result = set_up(live, error);
    if (result < 0)
        return result == -EINVAL ? STATUS_USAGE : STATUS_FAILURE;
    if (live->wall)
        wall_read_states(live->wall);
    accuracy_begin(live);
    live->origin = clock_now();
    /* Before any file is touched, so that a mistyped command costs no earlier recording. */
    enum exit_status status = live->command.pid ? command_start(&live->command, error) : STATUS_OK;
    return status == STATUS_OK && begin_sampling(live, error) < 0 ? STATUS_FAILURE : status;
}

enum exit_status live_start(const struct live_options *options, struct engine **engine,
                            struct error *error)
{
    struct live *live = live_new(options);
    enum exit_status status = start(live, error);
    if (status == STATUS_OK)
        *engine = &live->engine;
    else
        live_free(&live->engine);
    return status;
}

int live_finish(struct engine *engine, struct error *error)
{
    struct live *live = live_of(engine);
    live->finish_requested = true;
    supervisor_wake(live);
    pthread_join(live->supervisor, NULL);
    if (live->result < 0)
        *error = live->failure;
    return live->result;
}

void live_free(struct engine *engine)
{
    struct live *live = live_of(engine);
    readers_stop(live->readers);
    command_release(&live->command);
    outputs_free(live->outputs);
    readers_free(live->readers);
    tasks_free(live->tasks);
    wall_free(live->wall);
    capture_free(live->capture);
    follow_release(&live->follow);
    side_band_release(&live->side_band);
    target_release(&live->target);
    for (size_t i = 0; i < MAX_EVENTS; i++)
        vec_free(&live->pauses[i].pauses);
    for (size_t i = 0; i < COUNT_OF(live->controls); i++)
        control_close(&live->controls[i]);
    if (live->signal_fd >= 0)
        close(live->signal_fd);
    if (live->wake_fd >= 0)
        close(live->wake_fd);
    if (engine->operations)
        engine_release(engine);
    free(live);
}
