#include "commands.h"

#include <errno.h>

int run_live(const struct options *options, struct ui *ui)
{
    struct engine *engine;
    struct error error, view_error;
    int status = (int)live_start(&options->live, &engine, &error);
    if (status != STATUS_OK) {
        message("%s", error.text);
        return status;
    }

    const struct ui_options *table =
        options->live.consumer == CONSUMER_TEXT ? &options->view : NULL;
    int shown = ui ? ui_run(ui, engine, &view_error) : follow_as_text(engine, table, &view_error);
    status = live_finish(engine, &error);
    if (table && shown == 0)
        shown = print_table(engine, table, true, &view_error);
    print_messages(engine);
    live_free(engine);

    /* A reader of the table that has had enough, such as head, is no failure. */
    bool view_failed = shown < 0 && shown != -EPIPE;
    if (view_failed)
        message("%s", view_error.text);
    if (status < 0)
        message("%s", error.text);
    return view_failed || status < 0 ? STATUS_FAILURE : status;
}
