#include "../screen.h"
#include "../widgets/page.h"

#define KEYS_WIDTH 16
#define NAME_WIDTH 15
#define HELP_WIDTH 48

static void write_action(struct page *page, enum action action)
{
    const int *keys = page->view.ui->config->keymap.keys[action];
    struct pen pen = page_line(page);
    struct pen key_pen = pen_take(&pen, KEYS_WIDTH - 1);
    for (size_t i = 0; i < MAX_KEYS_PER_ACTION && keys[i]; i++)
        pen_printf(&key_pen, ROLE_KEY, " %s", key_label(keys[i]).text);
    pen_take(&pen, 1);
    struct pen help = pen_take(
        &pen, pen_room(&pen) >= 60 ? MIN(HELP_WIDTH, pen_room(&pen) - NAME_WIDTH) : pen_room(&pen));
    pen_text(&pen, ROLE_FAINT, actions[action].name);
    page_wrap(page, help, ROLE_TEXT, actions[action].help);
}

static void write_help(struct page *page)
{
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        if (actions[action].heading)
            page_heading(page, actions[action].heading);
        write_action(page, action);
    }
    page_heading(page, "Mouse");
    page_wrap(page, page_line(page), ROLE_TEXT,
              "A click selects, and a second click zooms. Tabs, headings and the footer can be "
              "clicked too. On the timeline, a click moves the window, a drag sets it, and the "
              "wheel resizes it.");
    page_heading(page, "Configuration");
    page_wrap(page, page_line(page), ROLE_TEXT,
              "To bind other keys, put lines such as `annotate = A F3` under [keys] in "
              "~/.config/symtop/config. A wide screen shows each action's name on the right.");
}

static void draw(struct view *view, struct area area)
{
    page_draw((struct page *)view, area, write_help);
}

const struct view_type help_view = {
    .title = "Help",
    .size = sizeof(struct page),
    .draw = draw,
    .act = page_act,
    .hints = {ACTION_BACK, ACTION_PAGE_UP, ACTION_HEALTH},
};
