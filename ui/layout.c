#include "layout.h"

#include "header.h"
#include "terminal/terminal.h"
#include "timeline_graph.h"
#include "views/views.h"
#include "widgets/strip.h"

#include <symtop/text.h>

#define MIN_WIDTH 40
#define MIN_HEIGHT 10
#define MAX_STATUS_LINES 4

struct footer {
    struct strip strip;
    char texts[MAX_PIECES][32];
};

static void add_hint(const struct ui *ui, struct footer *footer, enum action action,
                     const char *own_text, int priority)
{
    const struct action_info *info = &actions[action];
    struct key_label key = ui_key(ui, action), partner = ui_key(ui, info->partner);
    char *text = footer->texts[footer->strip.count];
    if (!*key.text)
        return;
    snprintf(text, sizeof footer->texts[0], " %s", own_text ? own_text : info->hint);
    strip_add(&footer->strip,
              (struct piece){priority, .role = ROLE_KEY, .after = text, .action = action}, "%s%s%s",
              key.text, *partner.text ? " " : "", partner.text);
}

static void draw_footer(struct ui *ui, struct pen pen)
{
    const struct view_type *type = ui_view(ui)->type;
    const enum action *hints = type->hints;
    struct footer footer = {0};
    add_hint(ui, &footer, ACTION_HELP, NULL, MAX_HINTS + 2);
    if (ui->period.frozen && ui_is_live(ui))
        add_hint(ui, &footer, ACTION_FREEZE, "live", MAX_HINTS);
    if (ui->facts.is_paged && !ui->pages.count) {
        add_hint(ui, &footer, ACTION_GO_TO_TIME, NULL, MAX_HINTS);
        add_hint(ui, &footer, ACTION_NEXT_SPIKE, NULL, MAX_HINTS);
    }
    if (ui->facts.state == RUN_PAUSED)
        add_hint(ui, &footer, ACTION_PAUSE, "resume", MAX_HINTS);
    if (ui_event(ui)->wall && !ui->pages.count) {
        add_hint(ui, &footer, ACTION_HIDE_IDLE, NULL, MAX_HINTS - 2);
        add_hint(ui, &footer, ACTION_STATES, NULL, MAX_HINTS - 2);
        add_hint(ui, &footer, ACTION_WAKERS, NULL, MAX_HINTS - 3);
    }
    if (profile_event_count(ui->profile) > 1 && !ui->pages.count)
        add_hint(ui, &footer, ACTION_NEXT_EVENT, NULL, MAX_HINTS - 2);
    bool can_go_back = ui->pages.count || ui->selection.zooms.count || *ui->selection.filter;
    for (int i = 0; i < MAX_HINTS && hints[i]; i++)
        if ((hints[i] != ACTION_BACK || can_go_back) &&
            (hints[i] != ACTION_FREEZE || (ui_is_live(ui) && !ui->period.frozen)))
            add_hint(ui, &footer, hints[i], type->hint_texts[hints[i]], MAX_HINTS - i);
    if (type != &help_view)
        add_hint(ui, &footer, ACTION_QUIT, NULL, MAX_HINTS + 1);
    strip_draw(&footer.strip, ui, &pen, 2);
}

/* Over the bottom of the area, in as many lines as it needs. */
static void draw_status(const struct ui *ui, struct area area)
{
    char *text = text_cleaned(ui->status);
    const char *starts[MAX_STATUS_LINES + 1] = {text};
    int count = 0;
    for (; *starts[count] && count < MAX_STATUS_LINES; count++)
        starts[count + 1] = starts[count] + canvas_wrap(starts[count], area.width - 2);
    struct area place = area_take_bottom(&area, count);
    for (int i = 0; i < count; i++) {
        struct pen pen = pen_at(place, i);
        pen_paint(&pen, ROLE_MESSAGE, " ");
        pen_printf(&pen, ROLE_MESSAGE, " %.*s", (int)(starts[i + 1] - starts[i]), starts[i]);
    }
    free(text);
}

/* With its axis. Pages that do not depend on the window take the graph's room. */
static int timeline_height(const struct ui *ui, int height)
{
    const struct view_type *type = ui_view(ui)->type;
    if (type == &help_view || type == &output_view || !ui_has_times(ui))
        return 0;
    return height >= 40 ? 4 : height >= 22 ? 3 : height >= 14 ? 2 : 1;
}

static void draw_parts(struct ui *ui, struct area area)
{
    struct view *view = ui_view(ui);
    int height = area.height;
    header_draw_target(ui, pen_at(area_take_top(&area, 1), 0));
    header_draw_quality(ui, pen_at(area_take_top(&area, 1), 0));
    timeline_draw(ui, area_take_top(&area, timeline_height(ui, height)));
    header_draw_tabs(ui, pen_at(area_take_top(&area, 1), 0));
    struct pen last_line = pen_at(area_take_bottom(&area, 1), 0);
    if (ui->prompt.type)
        prompt_draw(&ui->prompt, &last_line);
    else
        draw_footer(ui, last_line);

    ui->body = area;
    struct pen description = {0};
    if (view->type->describe && height >= 12)
        description = pen_at(area_take_bottom(&ui->body, 1), 0);
    view->type->draw(view, ui->body);
    if (view->type->describe && view_is_outdated(view))
        pen_text(&description, ROLE_WARNING, "Updating…");
    else if (view->type->describe)
        view->type->describe(view, &description);
    draw_status(ui, area);
}

void ui_draw(struct ui *ui)
{
    struct area area = canvas_begin();
    ui->buttons.count = 0;
    if (area.width >= MIN_WIDTH && area.height >= MIN_HEIGHT)
        draw_parts(ui, area);
    else
        view_draw_notice(area, "Too small", "symtop needs 40x10");
    canvas_end();
    terminal_flush();
}
