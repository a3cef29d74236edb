#include "go_to_time.h"

#include <symtop/clock.h>
#include <symtop/when.h>

/* A window that holds everything would not move. */
static uint64_t width_around(const struct period *period, uint64_t length)
{
    return period->span < length ? period->span
                                 : MIN(USUAL_SLICE_NS, period_round_length(length / 10));
}

static bool accept_time(struct ui *ui, const char *text)
{
    if (!*text)
        return true;
    struct period *period = &ui->period;
    uint64_t first = MAX(period->horizon, ui->facts.before.after_from);
    uint64_t length = period->now - MIN(first, period->now), start = ui_time_of_day(ui, first);
    struct coverage data = {{start, start + length}, start != 0};
    struct slice slice;
    struct time_span span;
    struct error error;
    if (slice_parse(text, width_around(period, length), &slice, &error) < 0 ||
        slice_resolve(&slice, data, clock_read(CLOCK_REALTIME), &span, &error) < 0) {
        ui_say(ui, "%s", error.text);
        return false;
    }
    period_set_span(period, span.to - span.from);
    period_freeze_at(period, first + span.to - start);
    ui_query_changed(ui);
    return true;
}

void command_go_to_time(struct ui *ui, enum action action __attribute__((unused)))
{
    static const struct prompt_type prompt = {"go to", "14:05   10m ago   +30s   14:00..14:10",
                                              NULL, accept_time};
    if (ui_has_times(ui))
        prompt_open(&ui->prompt, &prompt, "");
    else
        ui_say(ui, "This input has no times.");
}
