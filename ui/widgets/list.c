#include "list.h"

void list_free(struct list *list)
{
    vec_free(&list->identities);
}

void list_settle(struct list *list)
{
    size_t count = list_count(list);
    for (size_t row = 0; list->anchored && row < count; row++) {
        if (list->identities.items[row] == list->anchor) {
            list->cursor = row;
            return;
        }
    }
    /* The anchor is kept, since its row may come back. */
    if (list->cursor >= count)
        list->cursor = 0;
}

void list_select(struct list *list, size_t row)
{
    if (row >= list_count(list))
        return;
    list->cursor = row;
    list->anchored = true;
    list->anchor = list->identities.items[row];
}

void list_hold(struct list *list)
{
    list_select(list, list->cursor);
}

size_t position_after(enum action action, size_t position, size_t last, int page)
{
    size_t step = action == ACTION_UP || action == ACTION_DOWN ? 1 : (size_t)MAX(page - 1, 1);
    if (action == ACTION_UP || action == ACTION_PAGE_UP)
        return position - MIN(position, step);
    if (action == ACTION_DOWN || action == ACTION_PAGE_DOWN)
        return MIN(position + step, last);
    return action == ACTION_FIRST ? 0 : action == ACTION_LAST ? last : position;
}

bool list_move(struct list *list, enum action action)
{
    if (action < ACTION_UP || action > ACTION_LAST || action == ACTION_LEFT ||
        action == ACTION_RIGHT)
        return false;
    size_t last = list_count(list) - 1;
    if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN)
        list->top = position_after(action, list->top, last, list->area.height);
    list_select(list, position_after(action, list->cursor, last, list->area.height));
    return true;
}

bool list_click(struct list *list, int x, int y)
{
    if (!area_holds(list->area, x, y))
        return false;
    size_t row = list->top + (size_t)(y - list->area.y);
    bool again = list->anchored && row == list->cursor;
    list_select(list, row);
    return again;
}

size_t list_place(struct list *list, struct area area)
{
    size_t count = list_count(list), height = (size_t)MAX(area.height, 1);
    list->area = area;
    list->top = MIN(list->top, list->cursor);
    list->top = MIN(list->top, count - MIN(count, height));
    if (list->cursor >= list->top + height)
        list->top = list->cursor + 1 - height;
    return MIN(list->top + height, count);
}

struct pen list_pen(const struct list *list, size_t row)
{
    struct pen pen = pen_at(list->area, (int)(row - list->top));
    pen.selected = row == list->cursor;
    if (pen.selected)
        pen_paint(&pen, ROLE_SELECTED, " ");
    pen_text(&pen, ROLE_TEXT, pen.selected ? ">" : " ");
    return pen;
}
