#include "supervisor.h"

#include <symtop/clock.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <strings.h>
#include <sys/eventfd.h>

#define PERIODIC_NS NS_PER_S
#define RESTING_PERIODIC_NS (15 * NS_PER_S)
/* After a resume, this soon finds a new thread that kept the paused state. */
#define RECHECK_NS (5 * NS_PER_MS)
/* Names are best read while the command lives, but a slow file must not keep it running. */
#define COMMAND_OUTLIVES_RUN_NS (3 * NS_PER_S)
#define WRITER_CHECK_NS (250 * NS_PER_MS)
/* A consumer that takes longer than this to notice a stop is stuck on its terminal or pipe. */
#define STUCK_CONSUMER_NS (5 * NS_PER_S)

enum run_phase {
    PHASE_SAMPLING,
    PHASE_WRITING, /* the final files */
    PHASE_DONE,
};

struct supervisor {
    struct supervisor_setup run;
    pthread_t thread;
    atomic_uint requests; /* a bit for each enum live_request */
    atomic_bool is_finishing;

    enum run_phase phase;
    bool must_stop;
    bool is_hurried; /* the user or --duration ended the run, so a stuck file is given up */
    bool may_reap, saw_command_end, has_ended_command;
    uint64_t final_ticket;
    uint64_t awaited[CONTROL_CHANNELS]; /* the ticket that each channel's reply waits for, or 0 */
    uint64_t stop_at, resume_at, periodic_at, recheck_at, end_command_at, give_up_at;
    int result; /* the exit status, or a negative errno */
    struct error failure;
};

static void check(struct supervisor *self, int result, const struct error *error)
{
    if (result >= 0)
        return;
    if (self->result >= 0) {
        self->result = result;
        self->failure = *error;
    }
    self->must_stop = true;
}

static bool is_due(uint64_t *deadline, uint64_t now)
{
    bool due = *deadline <= now;
    if (due)
        *deadline = TIME_NEVER;
    return due;
}

/* --- The end --- */

static void end_sampling(struct supervisor *self)
{
    if (self->phase != PHASE_SAMPLING)
        return;
    struct error error;
    uint64_t end = monitor_end(self->run.monitor);
    readers_finish(self->run.readers);
    check(self, readers_check(self->run.readers, &error), &error);
    sampling_gaps_update(self->run.gaps, true);
    monitor_close(self->run.monitor);
    self->final_ticket = writer_request_final(self->run.writer);
    self->end_command_at = end + COMMAND_OUTLIVES_RUN_NS;
    self->phase = PHASE_WRITING;
}

static void end_launched_command(struct supervisor *self)
{
    if (self->has_ended_command)
        return;
    self->has_ended_command = true;
    struct id_list descendants = {0};
    if (self->run.target->kind == TARGET_COMMAND)
        monitor_list_processes(self->run.monitor, &descendants);
    if (!command_terminate(self->run.command, &descendants))
        engine_say(self->run.engine, "%s did not end on SIGTERM, and was killed",
                   self->run.command->program);
    vec_free(&descendants);
}

static void await_files(struct supervisor *self)
{
    uint64_t now = clock_now();
    bool are_done = writer_is_done(self->run.writer, self->final_ticket);
    bool is_stuck = !are_done && writer_is_stuck(self->run.writer, now) && self->is_hurried;
    if (are_done || is_stuck || now >= self->end_command_at)
        end_launched_command(self);
    if (!are_done && !is_stuck)
        return;
    struct error error;
    check(self, writer_check(self->run.writer, &error), &error);
    if (is_stuck)
        check(self,
              error_set(&error, ETIMEDOUT,
                        "the output takes no more bytes; keep the pipe's reader going, or write "
                        "to a local file"),
              &error);
    else
        monitor_forget_ended(self->run.monitor);
    self->phase = PHASE_DONE;
    engine_notify(self->run.engine, NOTIFY_STATE);
}

static void end_with_target(struct supervisor *self, const char *who, const char *ending)
{
    monitor_set_ending(self->run.monitor, ending);
    engine_say(self->run.engine, "%s %s", who, ending);
    end_sampling(self);
    self->must_stop |= self->run.options->consumer != CONSUMER_SCREEN;
}

static void watch_target(struct supervisor *self)
{
    struct command *command = self->run.command;
    bool is_command = self->run.target->kind == TARGET_COMMAND;
    /* Only after SIGCHLD, so that a Ctrl-C is seen before the death that it causes. */
    bool command_just_ended = self->may_reap && !self->saw_command_end && command_reap(command);
    self->may_reap = false;
    if (command_just_ended) {
        self->saw_command_end = true;
        self->result = command_exit_status(command);
        readers_catch_up(self->run.readers);
    }
    bool is_gone = !monitor_target_lives(self->run.monitor);
    char ending[96] = "ended";
    if (self->saw_command_end)
        command_describe_end(command, ending, sizeof ending);

    if (self->saw_command_end && (is_gone || !is_command))
        end_with_target(self, command->program, ending);
    else if (is_gone && !is_command)
        end_with_target(self, self->run.target->description, ending);
    else if (command_just_ended)
        engine_say(self->run.engine, "%s %s; following the processes that it left, until they end",
                   command->program, ending);
}

static void watch_consumer(struct supervisor *self)
{
    uint64_t now = clock_now();
    if (is_due(&self->give_up_at, now))
        self->run.options->consumer_stuck(self->run.options,
                                          self->result < 0 ? STATUS_FAILURE : self->result);
    if (self->must_stop && self->give_up_at == TIME_NEVER)
        self->give_up_at = now + STUCK_CONSUMER_NS;
}

/* --- Requests and control commands --- */

/* Returns the writer's ticket, or 0. */
static uint64_t dump(struct supervisor *self)
{
    if (self->phase != PHASE_SAMPLING)
        return 0;
    if (live_options_allow_dumps(self->run.options))
        return writer_request_dump(self->run.writer);
    engine_say(self->run.engine, "no dump was written; start symtop with -o and --switch-output");
    return 0;
}

/* The first words are the ones that scripts written for perf wait for. */
static void report_pause(struct supervisor *self, size_t event, bool paused)
{
    const char *state = paused ? "disabled" : "enabled";
    if (event == ALL_EVENTS)
        engine_say(self->run.engine, "Events %s: sampling %s", state,
                   paused ? "paused" : "resumed");
    else
        engine_say(self->run.engine, "Event %s %s", self->run.plan->events[event].name, state);
}

static void set_paused(struct supervisor *self, size_t event, bool paused)
{
    if (self->phase != PHASE_SAMPLING)
        return;
    if (event == ALL_EVENTS)
        self->resume_at = TIME_NEVER;
    bool changed = monitor_set_paused(self->run.monitor, event, paused);
    /* The round repeats the change for threads that were born during it. */
    readers_catch_up(self->run.readers);
    self->recheck_at = clock_now() + RECHECK_NS;
    if (changed)
        report_pause(self, event, paused);
}

static void pause_by_name(struct supervisor *self, const char *name, bool paused)
{
    const struct plan *plan = self->run.plan;
    size_t event = *name ? 0 : ALL_EVENTS;
    while (event < plan->event_count && strcasecmp(plan->events[event].name, name) != 0)
        event++;
    if (event == plan->event_count)
        engine_say(self->run.engine, "control: no event is named '%s'; evlist names them", name);
    else
        set_paused(self, event, paused);
}

/* Returns the writer's ticket that the reply must wait for, or 0. */
static uint64_t obey(struct supervisor *self, const struct control *control,
                     const struct control_command *command)
{
    switch (command->action) {
    case CONTROL_ENABLE:
    case CONTROL_DISABLE:
        pause_by_name(self, command->argument, command->action == CONTROL_DISABLE);
        break;
    case CONTROL_SNAPSHOT:
        return dump(self);
    case CONTROL_STOP:
        self->must_stop = self->is_hurried = true;
        end_sampling(self);
        return self->final_ticket;
    case CONTROL_EVLIST:
        for (size_t i = 0; i < self->run.plan->event_count; i++)
            engine_say(self->run.engine, "%s", self->run.plan->events[i].name);
        break;
    case CONTROL_PING:
        break;
    case CONTROL_UNKNOWN:
        engine_say(self->run.engine, "control: unknown command '%s'; use %s", command->argument,
                   control->one_byte ? "r or p"
                                     : "enable, disable, snapshot, stop, ping or evlist");
        break;
    }
    return 0;
}

static bool can_reply(struct supervisor *self, uint64_t ticket)
{
    if (ticket && ticket == self->final_ticket)
        return self->phase == PHASE_DONE && writer_is_done(self->run.writer, ticket);
    return writer_is_done(self->run.writer, ticket);
}

/* A channel's next command waits for the reply to the one before, so replies keep their order. */
static void serve_channel(struct supervisor *self, size_t channel)
{
    struct control *control = &self->run.controls[channel];
    uint64_t *awaited = &self->awaited[channel];
    for (struct control_command command; *awaited || control_next(control, &command);
         *awaited = 0) {
        if (!*awaited)
            *awaited = obey(self, control, &command);
        if (!can_reply(self, *awaited))
            return;
        if (!control_reply(control))
            engine_notice(self->run.engine, NOTICE_CONTROL_REPLY_DROPPED);
    }
}

static void take_requests(struct supervisor *self)
{
    unsigned requests = atomic_exchange(&self->requests, 0);
    self->is_hurried |= !!(requests & 1U << LIVE_STOP);
    self->must_stop |= self->is_hurried || self->is_finishing;
    self->may_reap |= !!(requests & 1U << LIVE_CHILD_ENDED);
    if (requests & 1U << LIVE_DUMP)
        dump(self);
    if (requests & (1U << LIVE_PAUSE | 1U << LIVE_RESUME))
        set_paused(self, ALL_EVENTS, requests & 1U << LIVE_PAUSE);
}

/* --- The loop --- */

/* The whole machine has no members to look for. */
static uint64_t periodic_interval(const struct supervisor *self)
{
    bool rests =
        self->run.options->sampling.rests_when_idle && self->run.target->kind == TARGET_MACHINE;
    return rests ? RESTING_PERIODIC_NS : PERIODIC_NS;
}

static void run_timers(struct supervisor *self)
{
    uint64_t now = clock_now();
    if (is_due(&self->resume_at, now))
        set_paused(self, ALL_EVENTS, false);
    if (is_due(&self->recheck_at, now))
        readers_catch_up(self->run.readers);
    if (is_due(&self->periodic_at, now)) {
        uint64_t start = clock_now();
        monitor_run_periodic(self->run.monitor);
        sampling_gaps_update(self->run.gaps, false);
        /* With very many counters or processes, this keeps to a hundredth of the time. */
        self->periodic_at = start + MAX(periodic_interval(self), 100 * (clock_now() - start));
    }
}

static void steer_sampling(struct supervisor *self)
{
    struct error error;
    check(self, readers_check(self->run.readers, &error), &error);
    check(self, writer_check(self->run.writer, &error), &error);
    if (self->must_stop)
        return;
    monitor_fit_copies(self->run.monitor);
    run_timers(self);
    watch_target(self);
}

static void steer(struct supervisor *self)
{
    if (self->phase != PHASE_DONE && is_due(&self->stop_at, clock_now()))
        self->is_hurried = true;
    take_requests(self);
    for (size_t i = 0; i < CONTROL_CHANNELS; i++)
        serve_channel(self, i);
    if (self->phase == PHASE_SAMPLING)
        steer_sampling(self);
    if (self->must_stop)
        end_sampling(self);
    if (self->phase == PHASE_WRITING)
        await_files(self);
    if (self->must_stop)
        engine_notify(self->run.engine, NOTIFY_QUIT);
    if (self->phase != PHASE_DONE)
        return;
    for (size_t i = 0; i < CONTROL_CHANNELS; i++)
        serve_channel(self, i);
    watch_consumer(self);
}

static uint64_t next_deadline(const struct supervisor *self)
{
    if (self->phase == PHASE_DONE)
        return self->give_up_at;
    if (self->phase == PHASE_WRITING)
        return clock_now() + WRITER_CHECK_NS;
    return MIN(MIN(self->stop_at, self->resume_at), MIN(self->periodic_at, self->recheck_at));
}

static void wait_for_work(struct supervisor *self)
{
    enum {
        WAKE,
        OUTPUT,
        CONTROLS
    };
    struct pollfd fds[CONTROLS + CONTROL_CHANNELS] = {
        [WAKE] = {self->run.wake_fd, POLLIN, 0},
        [OUTPUT] = {self->run.command->output_fd, POLLIN, 0}};
    for (size_t i = 0; i < CONTROL_CHANNELS; i++)
        fds[CONTROLS + i] =
            (struct pollfd){self->awaited[i] ? -1 : self->run.controls[i].fd, POLLIN, 0};
    struct error error;
    if (poll(fds, COUNT_OF(fds), clock_ms_until(next_deadline(self))) < 0 && errno != EINTR)
        check(self, error_set(&error, errno, "cannot wait for signals and commands: %m"), &error);

    eventfd_t ignored;
    if (fds[WAKE].revents)
        eventfd_read(self->run.wake_fd, &ignored);
    if (fds[OUTPUT].revents) {
        command_read_output(self->run.command);
        engine_notify(self->run.engine, NOTIFY_OUTPUT);
    }
    for (size_t i = 0; i < CONTROL_CHANNELS; i++)
        if (fds[CONTROLS + i].revents)
            control_read(&self->run.controls[i]);
}

static void *run_supervisor(void *argument)
{
    struct supervisor *self = argument;
    for (steer(self); self->phase != PHASE_DONE || !self->is_finishing; steer(self))
        wait_for_work(self);
    return NULL;
}

struct supervisor *supervisor_start(const struct supervisor_setup *setup, uint64_t origin,
                                    struct error *error)
{
    const struct control_options *control = &setup->options->control;
    struct supervisor *self = mem_zalloc(1, sizeof *self);
    *self = (struct supervisor){.run = *setup,
                                .may_reap = true,
                                .stop_at = clock_deadline(origin, control->duration_ns),
                                .resume_at = clock_deadline(origin, control->delay_ns),
                                .periodic_at = origin + PERIODIC_NS,
                                .recheck_at = TIME_NEVER,
                                .give_up_at = TIME_NEVER};
    if (control->delay_ns)
        report_pause(self, ALL_EVENTS, true);
    int result = thread_start(&self->thread, "symtop-control", run_supervisor, self);
    if (result == 0)
        return self;
    thread_start_failure(result, error);
    free(self);
    return NULL;
}

void supervisor_request(struct supervisor *supervisor, enum live_request request)
{
    /* The later of a pause and a resume holds. */
    if (request == LIVE_PAUSE || request == LIVE_RESUME)
        supervisor->requests &= ~(1U << LIVE_PAUSE | 1U << LIVE_RESUME);
    supervisor->requests |= 1U << request;
    eventfd_write(supervisor->run.wake_fd, 1);
}

int supervisor_finish(struct supervisor *supervisor, struct error *error)
{
    supervisor->is_finishing = true;
    /* A consumer that leaves by itself was told to by the user. */
    if (!engine_is_quitting(supervisor->run.engine))
        supervisor_request(supervisor, LIVE_STOP);
    eventfd_write(supervisor->run.wake_fd, 1);
    pthread_join(supervisor->thread, NULL);
    if (supervisor->result < 0)
        *error = supervisor->failure;
    return supervisor->result;
}

void supervisor_free(struct supervisor *supervisor)
{
    free(supervisor);
}
