#include "input.h"

#include "commands.h"
#include "refresh.h"
#include "timeline_graph.h"
#include "views/views.h"

#define WHEEL_ROWS 3

static void click(struct ui *ui, int x, int y)
{
    vec_each (button, &ui->buttons) {
        if (area_holds(button->area, x, y)) {
            action_run(ui, button->action);
            return;
        }
    }
    struct view *view = refresh_settled_view(ui);
    if (area_holds(ui->body, x, y) && view->type->click && view->type->click(view, x, y))
        action_run(ui, ACTION_ZOOM);
}

static void point(struct ui *ui, struct pointer pointer)
{
    if (timeline_point(ui, pointer))
        return;
    if (pointer.kind == POINTER_PRESS)
        click(ui, pointer.x, pointer.y);
    if (pointer.kind == POINTER_WHEEL_UP || pointer.kind == POINTER_WHEEL_DOWN)
        for (int i = 0; i < WHEEL_ROWS; i++)
            action_run(ui, pointer.kind == POINTER_WHEEL_UP ? ACTION_UP : ACTION_DOWN);
}

/* As in a pager, the letter that quits closes the help. Ctrl-C and F10 always quit. */
static enum action action_of(const struct ui *ui, int key)
{
    enum action action = keymap_action(&ui->config->keymap, key);
    bool is_letter = key > ' ' && key <= '~';
    return action == ACTION_QUIT && is_letter && ui_view(ui)->type == &help_view ? ACTION_BACK
                                                                                 : action;
}

void ui_handle_input(struct ui *ui, struct input_event input)
{
    int key = key_normal(input.key);
    if (key || input.pointer.kind == POINTER_PRESS)
        *ui->status = '\0';
    if (!key && !ui->prompt.type)
        point(ui, input.pointer);
    else if (key && !prompt_press(&ui->prompt, ui, key))
        action_run(ui, action_of(ui, key));
}
