#include "commands.h"
#include "signals.h"

#include <symtop/browser.h>
#include <symtop/clock.h>
#include <symtop/pending_output.h>
#include <symtop/replay.h>

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#define QUIET_LOAD_NS NS_PER_S

/* A report without a screen, as its signal handlers see it. */
struct conversion {
    struct engine *engine;
    atomic_bool is_loaded, is_cut_short;
    bool has_grown;
};

static void exit_at_once(void *unused)
{
    (void)unused;
    exit_without_waiting(STATUS_OK);
}

static void quit_screen(void *engine)
{
    engine_request_quit(engine);
}

static void stop_waiting_for_names(void *engine)
{
    object_store_stop_waiting(profile_store(engine_profile(engine)));
}

static int show(struct engine *engine, struct ui *ui, struct error *error)
{
    signals_set_handlers(&(struct signal_handlers){
        .context = engine, .stop = quit_screen, .stop_waiting = stop_waiting_for_names});
    struct error view_error;
    int shown = ui_run(ui, engine, &view_error);
    int loaded = replay_finish(engine, true, error);
    if (shown < 0)
        *error = view_error;
    return shown < 0 ? shown : loaded;
}

/* A Ctrl-C also reaches the writer of a pipe, which gets some time to finish its recording. */
static void stop_conversion(void *context)
{
    struct conversion *conversion = context;
    if (conversion->is_loaded)
        stop_waiting_for_names(conversion->engine);
    else if (!replay_reads_pipe(conversion->engine))
        exit_without_waiting(STATUS_FAILURE);
}

static void cut_conversion_short(void *context)
{
    struct conversion *conversion = context;
    if (!conversion->is_loaded) {
        conversion->is_cut_short = true;
        replay_abandon(conversion->engine);
    }
    stop_waiting_for_names(conversion->engine);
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

static void mark_outputs(const struct options *options, void (*mark)(const char *path))
{
    vec_each (file, &options->live.output.files)
        mark(file->path);
    if (options->live.consumer == CONSUMER_TEXT)
        mark("-");
}

static int write_outputs(struct conversion *conversion, const struct options *options,
                         struct error *error)
{
    struct engine *engine = conversion->engine;
    struct run_facts facts;
    engine_facts(engine, &facts);
    struct ui_options view = options->view;
    view.query.window = WINDOW_ALL;
    view.query.event = facts.default_event;
    view.query.has_baseline = facts.before.length;
    view.query.baseline.to = facts.before.length;
    view.query.window.from = facts.before.after_from;
    struct report report = {engine_profile(engine),
                            &view.query,
                            &view.style,
                            &facts,
                            options->fail_above,
                            .compression_level = options->live.output.compression_level};
    vec_each (file, &options->live.output.files) {
        /* Loading names may raise notices, which the file should hold. */
        if (file->format != &format_perf_data)
            query_settle(report.profile, report.query, view.style.keys);
        engine_facts(engine, &facts);
        int result = format_save(file->format, &report, file->path, error);
        if (result < 0)
            return result;
        pending_output_end(file->path);
    }
    int result = 0;
    if (options->live.consumer == CONSUMER_TEXT)
        result = view.query.has_baseline ? print_report(&report, false, error)
                                         : print_table(engine, &view, false, error);
    conversion->has_grown = options->fail_above >= 0 && gate_fails(&report);
    return result;
}

static int convert(struct conversion *conversion, const struct options *options,
                   struct error *error)
{
    struct engine *engine = conversion->engine;
    signals_set_handlers(&(struct signal_handlers){
        .context = conversion, .stop = stop_conversion, .stop_waiting = cut_conversion_short});
    if (isatty(STDERR_FILENO))
        show_progress(engine);
    int result = replay_finish(engine, false, error);
    conversion->is_loaded = true;
    if (result == 0)
        result = write_outputs(conversion, options, error);
    if (result == 0 && conversion->is_cut_short)
        return error_set(error, EINTR,
                         "gave up waiting for the rest of the input; the output is incomplete");
    return result;
}

/* Times within the span cost memory, so they are kept only for those who use them. */
static unsigned count_store_steps(const struct options *options)
{
    vec_each (file, &options->live.output.files)
        if (file->format == &format_perf_data)
            return 0;
    return options->view.window_ns != UINT64_MAX       ? 0
           : options->live.consumer == CONSUMER_SCREEN ? TREND_POINTS
                                                       : 1;
}

static struct engine *start(const struct options *options, struct error *error)
{
    vec_each (file, &options->live.output.files)
        if (format_check_path(file->path, error) < 0)
            return NULL;
    return replay_start(
        &(struct replay_options){.source = options->source,
                                 .baseline = options->baseline,
                                 .store_steps = count_store_steps(options),
                                 .by_time = options->view.style.by == COMPARE_BY_TIME,
                                 .symfs = options->live.symfs,
                                 .unwinder = options->live.sampling.unwinder,
                                 .max_memory = options->live.max_memory,
                                 .events = options->report_events.items,
                                 .event_count = options->report_events.count},
        error);
}

static int browse(const struct options *options, struct ui *ui)
{
    struct error error;
    struct browser_options wanted = {options->source.store, options->source.slice,
                                     options->report_events.count ? options->report_events.items[0]
                                                                  : NULL,
                                     options->live.max_memory};
    signals_set_handlers(&(struct signal_handlers){.stop = exit_at_once});
    struct engine *engine = signals_start(&error) < 0 ? NULL : browser_start(&wanted, &error);
    if (engine)
        signals_set_handlers(&(struct signal_handlers){.context = engine, .stop = quit_screen});
    int result = engine ? ui_run(ui, engine, &error) : -EIO;
    if (result < 0)
        message("%s", error.text);
    signals_set_handlers(NULL);
    browser_free(engine);
    return result < 0 ? STATUS_FAILURE : STATUS_OK;
}

int run_report(const struct options *options, struct ui *ui)
{
    if (ui && options->subcommand == HISTORY)
        return browse(options, ui);
    struct error error;
    struct conversion conversion = {0};
    mark_outputs(options, pending_output_begin);
    signals_set_handlers(&(struct signal_handlers){.stop = exit_at_once});
    int result = -EIO;
    if (signals_start(&error) == 0 && (conversion.engine = start(options, &error))) {
        result = ui ? show(conversion.engine, ui, &error) : convert(&conversion, options, &error);
        if (result == 0 || result == -EPIPE)
            mark_outputs(options, pending_output_end);
        print_messages(conversion.engine);
    }
    /* A reader that has had enough, such as head, is no failure. */
    bool has_failed = result < 0 && result != -EPIPE;
    if (has_failed)
        message("%s", error.text);
    signals_set_handlers(NULL);
    replay_free(conversion.engine);
    mark_outputs(options, pending_output_end);
    return has_failed ? STATUS_FAILURE : conversion.has_grown ? STATUS_GREW : STATUS_OK;
}
