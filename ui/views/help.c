#include "../widgets/text_page.h"
#include "views.h"

#define KEYS_WIDTH 16
#define NAME_WIDTH 15
#define HELP_WIDTH 48
#define LEAST_HELP_WIDTH 24

static void write_action(struct text_page *page, enum action action)
{
    const int *keys = page->view.ui->config->keymap.keys[action];
    struct pen pen = text_page_line(page);
    struct pen key_pen = pen_take(&pen, KEYS_WIDTH - 1);
    for (size_t i = 0; i < MAX_KEYS_PER_ACTION && keys[i]; i++)
        pen_printf(&key_pen, ROLE_KEY, " %s", key_label(keys[i]).text);
    pen_take(&pen, 1);
    int room = pen_room(&pen) - NAME_WIDTH;
    struct pen help =
        pen_take(&pen, room >= LEAST_HELP_WIDTH ? MIN(HELP_WIDTH, room) : pen_room(&pen));
    pen_text(&pen, ROLE_FAINT, actions[action].name);
    text_page_wrap(page, help, ROLE_TEXT, actions[action].help);
}

static void write_help(struct text_page *page)
{
    static const enum action most_used[] = {ACTION_FILTER,    ACTION_ZOOM,       ACTION_BACK,
                                            ACTION_NEXT_VIEW, ACTION_ANNOTATE,   ACTION_FREEZE,
                                            ACTION_EARLIER,   ACTION_GO_TO_TIME, ACTION_BASELINE,
                                            ACTION_HEALTH,    ACTION_SAVE,       ACTION_QUIT};
    text_page_heading(page, "Most used");
    for (size_t i = 0; i < COUNT_OF(most_used); i++)
        write_action(page, most_used[i]);
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        if (actions[action].heading)
            text_page_heading(page, actions[action].heading);
        write_action(page, action);
    }
    text_page_heading(page, "Mouse");
    text_page_wrap(
        page, text_page_line(page), ROLE_TEXT,
        "A click selects, and a second click zooms. Tabs, headings and the footer can be "
        "clicked too. On the timeline, a click moves the window, a drag sets it, and the "
        "wheel resizes it.");
    text_page_heading(page, "Configuration");
    text_page_wrap(page, text_page_line(page), ROLE_TEXT,
                   "To bind other keys, put lines such as `annotate = A F2` under [keys] in "
                   "~/.config/symtop/config. Each action's name is on the right.");
}

static void draw(struct view *view, struct area area)
{
    text_page_draw((struct text_page *)view, area, write_help);
}

const struct view_type help_view = {
    .title = "Help",
    .size = sizeof(struct text_page),
    .draw = draw,
    .act = text_page_act,
    .hints = {ACTION_BACK, ACTION_PAGE_UP, ACTION_HEALTH},
};
