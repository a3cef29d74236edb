#include "commands.h"
#include "signals.h"

#include <symtop/pending_output.h>

#include <errno.h>

static void stop(void *live)
{
    live_request(live, LIVE_STOP);
}

static void stop_waiting(void *live)
{
    object_store_stop_waiting(profile_store(engine_profile(live_engine(live))));
}

static void dump(void *live)
{
    live_request(live, LIVE_DUMP);
}

static void note_child_end(void *live)
{
    live_request(live, LIVE_CHILD_ENDED);
}

static void give_up_consumer(const struct live_options *options, int status)
{
    /* The screen stays for a save that is still being written. A signal ends that. */
    if (options->consumer != CONSUMER_SCREEN || !pending_outputs_exist())
        exit_without_waiting(status);
}

static int follow(const struct options *options, struct live *live, struct ui *ui)
{
    struct engine *engine = live_engine(live);
    struct error error, view_error;
    const struct ui_options *table =
        options->live.consumer == CONSUMER_TEXT ? &options->view : NULL;
    const char *standard_output = "-";
    /* Beside files, the table is only for watching. */
    bool is_table_the_output = table && !options->live.output.files.count;
    if (is_table_the_output)
        pending_output_begin(standard_output);
    int shown = ui ? ui_run(ui, engine, &view_error) : follow_as_text(engine, table, &view_error);
    int status = live_finish(live, &error);
    if (table && shown == 0)
        shown = print_table(engine, table, true, &view_error);
    if (is_table_the_output)
        pending_output_end(standard_output);
    print_messages(engine);

    /* A reader of the table that has had enough, such as head, is no failure. */
    bool view_failed = shown < 0 && shown != -EPIPE;
    if (view_failed)
        message("%s", view_error.text);
    if (status < 0)
        message("%s", error.text);
    return view_failed || status < 0 ? STATUS_FAILURE : status;
}

static bool needs_lines(const struct options *options)
{
    vec_each (file, &options->live.output.files)
        if (file->format->has_lines)
            return true;
    return options->view.query.inline_frames || options->view.style.keys & KEY_SRCLINE;
}

int run_live(const struct options *options, struct ui *ui)
{
    struct live_options wanted = options->live;
    wanted.consumer_stuck = give_up_consumer;
    struct live *live;
    struct error error;
    int status = (int)live_new(&wanted, &live, &error);
    if (status == STATUS_OK)
        status = signals_start(&error) < 0 ? STATUS_FAILURE : (int)live_start(live, &error);
    if (status == STATUS_OK) {
        if (needs_lines(options))
            object_store_want_lines(profile_store(engine_profile(live_engine(live))));
        signals_set_handlers(
            &(struct signal_handlers){live, stop, stop_waiting, dump, note_child_end});
        status = follow(options, live, ui);
        if (pending_outputs_exist())
            exit_without_waiting(status);
        signals_set_handlers(NULL);
    } else {
        message("%s", error.text);
    }
    live_free(live);
    return status;
}
