#include "screen.h"

#include <symtop/clock.h>

#include <stdarg.h>
#include <string.h>

#define KEPT_MESSAGES 30
#define STATUS_NS (2 * NS_PER_S)
#define READING_NS_PER_BYTE (30 * NS_PER_MS)

struct view *ui_view(const struct ui *ui)
{
    return ui->pages.count ? ui->pages.items[ui->pages.count - 1] : ui->tabs[ui->tab];
}

struct query ui_query(const struct ui *ui)
{
    struct query query = ui->selection.switches;
    query.window = period_window(&ui->period);
    query.has_baseline = ui->period.has_baseline;
    query.baseline = ui->period.baseline;
    query.zooms = ui->selection.zooms.items;
    query.zoom_count = ui->selection.zooms.count;
    query.filter = ui->selection.filter;
    return query;
}

const struct event_info *ui_event(const struct ui *ui)
{
    return profile_event(ui->profile, ui->selection.switches.event);
}

bool ui_is_live(const struct ui *ui)
{
    return ui->facts.state == RUN_SAMPLING || ui->facts.state == RUN_PAUSED;
}

bool ui_has_times(const struct ui *ui)
{
    return ui_is_live(ui) || ui->facts.state == RUN_ENDED ||
           ui->period.now > ui->facts.before.after_from + BUCKET_NS;
}

bool ui_is_diff(const struct ui *ui)
{
    return ui->facts.before.length;
}

uint64_t ui_time_of_day(const struct ui *ui, uint64_t time)
{
    return run_time_of_day(&ui->facts, profile_origin(ui->profile), time);
}

struct key_label ui_key(const struct ui *ui, enum action action)
{
    return keymap_first(&ui->config->keymap, action);
}

void ui_query_changed(struct ui *ui)
{
    ui->chosen_version = ++ui->version;
    if (ui->facts.is_paged)
        timeline_invalidate(&ui->timeline);
}

void ui_selection_changed(struct ui *ui)
{
    ui_query_changed(ui);
    timeline_invalidate(&ui->timeline);
}

void ui_say(struct ui *ui, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(ui->status, sizeof ui->status, format, arguments);
    va_end(arguments);
    ui->status_until = clock_now() + STATUS_NS + strlen(ui->status) * READING_NS_PER_BYTE;
}

static void keep_message(struct ui *ui, const char *text)
{
    char **texts = ui->messages.texts.items;
    if (ui->messages.texts.count == KEPT_MESSAGES) {
        free(texts[0]);
        memmove(texts, texts + 1, --ui->messages.texts.count * sizeof *texts);
    }
    warnings_add(&ui->messages, "%s", text);
}

void ui_report(struct ui *ui, const char *text)
{
    keep_message(ui, text);
    ui_say(ui, "%s", text);
}

void ui_report_warnings(struct ui *ui, struct warnings *warnings)
{
    size_t count = warnings->texts.count;
    vec_each (text, &warnings->texts)
        keep_message(ui, *text);
    if (count == 1)
        ui_say(ui, "%s", warnings->texts.items[0]);
    else if (count)
        ui_say(ui, "%s (and %zu more: %s lists them)", warnings->texts.items[0], count - 1,
               ui_key(ui, ACTION_HEALTH).text);
    warnings_free(warnings);
}

void ui_add_button(struct ui *ui, const struct pen *pen, int from_x, enum action action)
{
    vec_push(&ui->buttons, (struct button){{from_x, pen->y, pen->x - from_x, 1}, action});
}
