/* The thread that steers a live run: signals, control commands, timers, and the run's end. */
#include "live_internal.h"
#include "outputs.h"
#include "readers.h"
#include "wall.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define FLUSH_NS (250 * NS_PER_MS)
#define HOUSEKEEPING_NS NS_PER_S
/* After a resume, this soon finds a newborn that kept the paused state. */
#define RECHECK_NS (5 * NS_PER_MS)
/* A consumer that takes longer than this to notice a stop is stuck on its terminal or pipe. */
#define STUCK_CONSUMER_NS (5 * NS_PER_S)

struct supervisor {
    struct live *live;
    bool must_stop, is_sampling, saw_command_end;
    /* Deadlines. */
    uint64_t stop_at, resume_at, switch_at, flush_at, housekeeping_at, recheck_at, give_up_at;
};

void supervisor_wake(struct live *live)
{
    eventfd_write(live->wake_fd, 1);
}

int supervisor_take_signals(struct live *live, struct error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR2);
    sigaddset(&signals, SIGCHLD);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) < 0 || hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    live->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    live->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return live->signal_fd < 0 || live->wake_fd < 0
               ? error_set(error, errno, "cannot watch for signals: %m")
               : 0;
}

static void check(struct supervisor *self, int result, const struct error *error)
{
    if (result >= 0)
        return;
    if (self->live->result >= 0) {
        self->live->result = result;
        self->live->failure = *error;
    }
    self->must_stop = true;
}

static void dump(struct supervisor *self)
{
    struct live *live = self->live;
    const struct output_options *output = &live->options->output;
    if (!self->is_sampling)
        return;
    if (!output->switches && !output->last_ns && !live->options->sampling.overwrite) {
        engine_say(&live->engine, "no dump was written; start symtop with -o and --switch-output");
        return;
    }
    struct error error;
    check(self, dump_write(live, false, &error), &error);
    if (output->switch_ns)
        self->switch_at = clock_now() + output->switch_ns;
}

static void end_launched_command(struct live *live)
{
    struct id_list family = {0};
    if (live->target.kind == TARGET_COMMAND)
        attach_list_known(live, &(struct id_list){0}, &family);
    if (!command_terminate(&live->command, &family))
        engine_say(&live->engine, "%s did not end on SIGTERM, and was killed",
                   live->command.program);
    vec_free(&family);
}

static void end_sampling(struct supervisor *self)
{
    struct live *live = self->live;
    struct error error;
    if (!self->is_sampling)
        return;
    self->is_sampling = false;
    pausing_end(live);

    /* An --overwrite dump is the readers' work. Every other file needs their last round first. */
    bool overwrites = live->options->sampling.overwrite;
    if (overwrites)
        check(self, dump_write(live, true, &error), &error);
    readers_stop(live->readers);
    check(self, readers_check(live->readers, &error), &error);
    pthread_rwlock_wrlock(&live->map_lock);
    if (live->wall)
        wall_finish(live->wall, live->end, &live->follow.news);
    follow_publish(live);
    pthread_rwlock_unlock(&live->map_lock);
    accuracy_update(live, true);
    outputs_advance(live->outputs, live->end);

    pthread_rwlock_wrlock(&live->map_lock);
    capture_free(live->capture);
    live->capture = NULL;
    live->state = RUN_ENDED;
    pthread_rwlock_unlock(&live->map_lock);
    if (!overwrites)
        check(self, dump_write(live, true, &error), &error);
    end_launched_command(live);
    engine_notify(&live->engine, NOTIFY_STATE);
}

static void set_paused(struct supervisor *self, size_t event, bool paused)
{
    struct live *live = self->live;
    if (!self->is_sampling)
        return;
    if (event == ALL_EVENTS)
        self->resume_at = TIME_NEVER;
    bool changed = pausing_set(live, event, paused);
    /* The round repeats the change for threads that were born during it. */
    readers_catch_up(live->readers);
    self->recheck_at = clock_now() + RECHECK_NS;
    if (changed)
        pausing_report(live, event, paused);
}

static void pause_by_name(struct supervisor *self, const char *name, bool paused)
{
    const struct plan *plan = &self->live->plan;
    size_t event = *name ? 0 : ALL_EVENTS;
    while (event < plan->event_count && strcasecmp(plan->events[event].name, name) != 0)
        event++;
    if (event == plan->event_count)
        engine_say(&self->live->engine, "control: no event is named '%s'; evlist names them", name);
    else
        set_paused(self, event, paused);
}

static void obey(struct supervisor *self, const struct control *control,
                 const struct control_command *command)
{
    struct live *live = self->live;
    switch (command->action) {
    case CONTROL_ENABLE:
    case CONTROL_DISABLE:
        pause_by_name(self, command->argument, command->action == CONTROL_DISABLE);
        break;
    case CONTROL_SNAPSHOT:
        dump(self);
        break;
    case CONTROL_STOP:
        self->must_stop = true;
        end_sampling(self);
        break;
    case CONTROL_EVLIST:
        for (size_t i = 0; i < live->plan.event_count; i++)
            engine_say(&live->engine, "%s", live->plan.events[i].name);
        break;
    case CONTROL_PING:
        break;
    case CONTROL_UNKNOWN:
        engine_say(&live->engine, "control: unknown command '%s'; use %s", command->argument,
                   control->one_byte ? "r or p"
                                     : "enable, disable, snapshot, stop, ping or evlist");
        break;
    }
    if (!control_reply(control))
        engine_notice(&live->engine, "read each reply, or give no descriptor for them",
                      "a control reply was dropped, as its channel is full or closed");
}

static void read_control(struct supervisor *self, struct control *control)
{
    char bytes[512];
    ssize_t length = read(control->fd, bytes, sizeof bytes);
    if (length < 0 && errno == EAGAIN)
        return;
    struct control_command command;
    for (ssize_t i = 0; i < length; i++)
        if (control_feed(control, bytes[i], &command))
            obey(self, control, &command);
    if (length > 0)
        return;
    /* The end of the input ends a command too. */
    if (control_feed(control, '\n', &command))
        obey(self, control, &command);
    control_close(control);
}

/* Signals come lowest number first, so a Ctrl-C is seen before the death that it causes. */
static void read_signals(struct supervisor *self)
{
    struct signalfd_siginfo signal;
    for (int dumps = 0; !dumps && read(self->live->signal_fd, &signal, sizeof signal) > 0;) {
        if (signal.ssi_signo == SIGUSR2) {
            dump(self);
            dumps++;
        } else if (signal.ssi_signo != SIGCHLD) {
            self->must_stop = true;
        }
    }
}

static void end_with_target(struct supervisor *self, const char *who, const char *ending)
{
    struct live *live = self->live;
    pthread_rwlock_wrlock(&live->map_lock);
    snprintf(live->ending, sizeof live->ending, "%s", ending);
    pthread_rwlock_unlock(&live->map_lock);
    engine_say(&live->engine, "%s %s", who, ending);
    end_sampling(self);
    self->must_stop |= live->options->consumer != CONSUMER_SCREEN;
}

static void watch_target(struct supervisor *self)
{
    struct live *live = self->live;
    bool is_command = live->target.kind == TARGET_COMMAND;
    bool command_just_ended = !self->saw_command_end && command_reap(&live->command);
    if (command_just_ended) {
        read_signals(self);
        if (self->must_stop)
            return;
        self->saw_command_end = true;
        live->result = command_exit_status(&live->command);
        readers_catch_up(live->readers);
    }
    bool is_gone = !upkeep_target_lives(live);
    char ending[sizeof live->ending] = "ended";
    if (self->saw_command_end)
        command_describe_end(&live->command, ending, sizeof ending);

    if (self->saw_command_end && (is_gone || !is_command))
        end_with_target(self, live->command.program, ending);
    else if (is_gone && !is_command)
        end_with_target(self, live->target.description, ending);
    else if (command_just_ended)
        engine_say(&live->engine, "%s %s; following the processes that it left, until they end",
                   live->command.program, ending);
}

static bool is_due(uint64_t *deadline, uint64_t now)
{
    bool due = *deadline <= now;
    if (due)
        *deadline = TIME_NEVER;
    return due;
}

static void flush(struct supervisor *self)
{
    struct live *live = self->live;
    uint64_t switch_bytes = live->options->output.switch_bytes;
    struct error error;
    check(self, outputs_flush(live->outputs, &error), &error);
    if (switch_bytes && outputs_size(live->outputs) >= switch_bytes)
        dump(self);
    if (switch_bytes || outputs_stream(live->outputs))
        self->flush_at = clock_now() + FLUSH_NS;
}

static void run_timers(struct supervisor *self)
{
    struct live *live = self->live;
    uint64_t now = clock_now();
    self->must_stop |= now >= self->stop_at;
    if (self->must_stop)
        return;
    if (is_due(&self->resume_at, now))
        set_paused(self, ALL_EVENTS, false);
    if (is_due(&self->recheck_at, now))
        readers_catch_up(live->readers);
    if (is_due(&self->switch_at, now))
        dump(self);
    if (is_due(&self->flush_at, now))
        flush(self);
    if (is_due(&self->housekeeping_at, now)) {
        uint64_t start = clock_now();
        upkeep_periodic(live);
        accuracy_update(live, false);
        /* With very many counters or processes, this keeps to a hundredth of the time. */
        self->housekeeping_at = start + MAX(HOUSEKEEPING_NS, 100 * (clock_now() - start));
    }
}

static uint64_t next_deadline(const struct supervisor *self)
{
    if (!self->is_sampling)
        return self->must_stop ? self->give_up_at : TIME_NEVER;
    const uint64_t deadlines[] = {self->resume_at, self->switch_at, self->flush_at,
                                  self->housekeeping_at, self->recheck_at};
    uint64_t next = self->stop_at;
    for (size_t i = 0; i < COUNT_OF(deadlines); i++)
        next = MIN(next, deadlines[i]);
    return next;
}

static void wait_for_work(struct supervisor *self)
{
    struct live *live = self->live;
    enum {
        SIGNALS,
        WAKE,
        OUTPUT,
        CONTROLS
    };
    struct pollfd fds[] = {[SIGNALS] = {live->signal_fd, POLLIN, 0},
                           [WAKE] = {live->wake_fd, POLLIN, 0},
                           [OUTPUT] = {live->command.output_fd, POLLIN, 0},
                           [CONTROLS] = {live->controls[0].fd, POLLIN, 0},
                           {live->controls[1].fd, POLLIN, 0}};
    struct error error;
    if (poll(fds, COUNT_OF(fds), clock_ms_until(next_deadline(self))) < 0 && errno != EINTR)
        check(self, error_set(&error, errno, "cannot wait for signals and commands: %m"), &error);

    eventfd_t ignored;
    if (fds[WAKE].revents)
        eventfd_read(live->wake_fd, &ignored);
    if (fds[SIGNALS].revents)
        read_signals(self);
    if (fds[OUTPUT].revents) {
        command_read_output(&live->command);
        engine_notify(&live->engine, NOTIFY_OUTPUT);
    }
    for (size_t i = 0; i < COUNT_OF(live->controls); i++)
        if (fds[CONTROLS + i].revents)
            read_control(self, &live->controls[i]);
}

static void steer(struct supervisor *self)
{
    struct live *live = self->live;
    struct error error;
    check(self, readers_check(live->readers, &error), &error);
    enum pause_request request = atomic_exchange(&live->pause_request, REQUEST_NOTHING);
    if (request != REQUEST_NOTHING)
        set_paused(self, ALL_EVENTS, request == REQUEST_PAUSE);
    run_timers(self);
    if (!self->must_stop)
        watch_target(self);
}

static uint64_t deadline_after(uint64_t origin, uint64_t length)
{
    return length && length != TIME_NEVER ? origin + length : TIME_NEVER;
}

void *supervisor_run(void *argument)
{
    struct live *live = argument;
    const struct live_options *options = live->options;
    struct supervisor self = {.live = live,
                              .is_sampling = true,
                              .stop_at = deadline_after(live->origin, options->control.duration_ns),
                              .resume_at = deadline_after(live->origin, options->control.delay_ns),
                              .switch_at = deadline_after(live->origin, options->output.switch_ns),
                              .flush_at = live->origin,
                              .housekeeping_at = live->origin + HOUSEKEEPING_NS,
                              .recheck_at = TIME_NEVER,
                              .give_up_at = TIME_NEVER};
    while (!live->finish_requested) {
        if (self.is_sampling)
            steer(&self);
        if (self.must_stop && self.give_up_at == TIME_NEVER) {
            engine_notify(&live->engine, NOTIFY_QUIT);
            end_sampling(&self);
            self.give_up_at = clock_now() + STUCK_CONSUMER_NS;
        }
        if (clock_now() >= self.give_up_at)
            exit_abruptly(live->result < 0 ? STATUS_FAILURE : live->result);
        wait_for_work(&self);
    }
    end_sampling(&self);
    return NULL;
}
