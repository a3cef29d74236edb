#include "commands.h"

#include <symtop/clock.h>
#include <symtop/replay.h>

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define QUIET_LOAD_NS NS_PER_S

static struct engine *_Atomic shown_engine;

static void quit_screen(int number)
{
    (void)number;
    struct engine *engine = shown_engine;
    if (engine)
        engine_request_quit(engine);
}

static int show(struct engine *engine, struct ui *ui, struct error *error)
{
    const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    shown_engine = engine;
    signal(SIGUSR2, SIG_IGN); /* meant for a symtop that records */
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = quit_screen}, NULL);
    struct error view_error;
    int shown = ui_run(ui, engine, &view_error);
    shown_engine = NULL;
    int loaded = replay_finish(engine, true, error);
    if (shown < 0)
        *error = view_error;
    return shown < 0 ? shown : loaded;
}

static void show_progress(struct engine *engine)
{
    bool was_shown = false;
    for (struct run_facts facts; engine_facts(engine, &facts), facts.state == RUN_LOADING;) {
        if (facts.elapsed_ns > QUIET_LOAD_NS && facts.progress >= 0)
            was_shown = fprintf(stderr, "\rsymtop: loading, %.0f%%", 100 * facts.progress) > 0;
        poll(&(struct pollfd){.fd = engine_notification_fd(engine), .events = POLLIN}, 1, 200);
        if (engine_take_notifications(engine) & NOTIFY_QUIT)
            break;
    }
    if (was_shown)
        fputs("\r\033[K", stderr);
}

static int convert(struct engine *engine, const struct options *options, struct error *error)
{
    if (isatty(STDERR_FILENO))
        show_progress(engine);
    int result = replay_finish(engine, false, error);
    if (result < 0)
        return result;
    struct run_facts facts;
    engine_facts(engine, &facts);
    struct query query = options->view.query;
    query.window = WINDOW_ALL;
    struct report report = {engine_profile(engine), &query, &options->view.style, &facts};
    vec_each (file, &options->live.output.files)
        if ((result = format_save(file->format, &report, file->path, error)) < 0)
            return result;
    return options->live.consumer == CONSUMER_TEXT
               ? print_table(engine, &options->view, false, error)
               : 0;
}

static struct engine *start(const struct options *options, struct error *error)
{
    vec_each (file, &options->live.output.files)
        if (format_check_path(file->path, error) < 0)
            return NULL;
    return replay_start(
        &(struct replay_options){.path = options->input ? options->input : "symtop.data",
                                 .symfs = options->live.symfs,
                                 .unwinder = options->live.sampling.unwinder,
                                 .max_memory = options->live.max_memory},
        error);
}

int run_report(const struct options *options, struct ui *ui)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct error error;
    struct engine *engine = start(options, &error);
    int result = -EIO;
    if (engine) {
        result = ui ? show(engine, ui, &error) : convert(engine, options, &error);
        print_messages(engine);
        replay_free(engine);
    }
    if (result == 0 || result == -EPIPE)
        return STATUS_OK;
    message("%s", error.text);
    return STATUS_FAILURE;
}
