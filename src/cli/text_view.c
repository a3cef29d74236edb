#include "commands.h"

#include <symtop/clock.h>

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Unlike a screen's, the first table stays, so it waits for enough samples to mean something. */
#define FIRST_TABLE_NS (200 * NS_PER_MS)
#define MIN_FITTED_LINES 10
/* The count of rows left out, an empty line, and the cursor's. */
#define LINES_AFTER_TABLE 3

void print_messages(struct engine *engine)
{
    for (char *text; (text = engine_take_message(engine)); free(text))
        message("%s", text);
}

/* On a terminal, each long table would scroll its hottest rows out of sight. */
static void print_what_fits(const char *text)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row < MIN_FITTED_LINES ||
        !size.ws_col) {
        fputs(text, stdout);
        return;
    }
    size_t lines = 0, left_out = 0;
    for (size_t length; *text; text += length + 1) {
        length = strcspn(text, "\n");
        lines += MAX((length + size.ws_col - 1) / size.ws_col, 1);
        if (*text == '#' || lines + LINES_AFTER_TABLE <= size.ws_row)
            fwrite(text, 1, length + 1, stdout);
        else
            left_out++;
    }
    if (left_out)
        printf("# Rows that do not fit: %zu. -E N prints N rows.\n", left_out);
}

int print_report(const struct report *report, bool is_repeated, struct error *error)
{
    query_settle(report->profile, report->query, report->style->keys);
    char *text;
    size_t size;
    FILE *page = mem_checked(open_memstream(&text, &size));
    int result = format_write(&format_text, report, page, error);
    mem_checked(fclose(page) == 0 ? text : NULL);
    if (is_repeated && !report->style->max_rows)
        print_what_fits(text);
    else
        fputs(text, stdout);
    free(text);
    if (result == 0 && (putchar('\n') == EOF || fflush(stdout) == EOF))
        result = error_set(error, errno, "cannot write to stdout: %m");
    return result;
}

int print_table(struct engine *engine, const struct ui_options *view, bool is_repeated,
                struct error *error)
{
    struct profile *profile = engine_profile(engine);
    struct run_facts facts;
    engine_facts(engine, &facts);
    struct query query = view->query;
    uint64_t length = profile_length(profile);
    query.window = (struct window){length - MIN(length, view->window_ns), UINT64_MAX};
    return print_report(&(struct report){profile, &query, &view->style, .facts = &facts},
                        is_repeated, error);
}

int follow_as_text(struct engine *engine, const struct ui_options *view, struct error *error)
{
    uint64_t refresh_at = view ? clock_now() + view->refresh_ns : TIME_NEVER;
    for (;;) {
        poll(&(struct pollfd){.fd = engine_notification_fd(engine), .events = POLLIN}, 1,
             clock_ms_until(refresh_at));
        unsigned notifications = engine_take_notifications(engine);
        print_messages(engine);
        if (notifications & NOTIFY_QUIT)
            return 0;
        uint64_t now = clock_now();
        if (view && (notifications & NOTIFY_FIRST_SAMPLES))
            refresh_at = MIN(refresh_at, now + FIRST_TABLE_NS);
        if (!view || now < refresh_at)
            continue;
        engine_catch_up(engine);
        int result = print_table(engine, view, true, error);
        if (result < 0)
            return result;
        refresh_at = MAX(refresh_at + view->refresh_ns, clock_now());
    }
}
