/* A cursor over rows that keep changing. Until the user moves, it stays at its place; from then on,
 * with its row. */
#ifndef UI_WIDGETS_LIST_H
#define UI_WIDGETS_LIST_H

#include "../config/actions.h"
#include "../terminal/canvas.h"

#include <symtop/vec.h>

struct list {
    VEC(uint64_t) identities; /* one for each row; fill it, then call list_settle() */
    size_t cursor, top;
    bool anchored;
    uint64_t anchor;
    struct area area; /* as last drawn */
};

void list_free(struct list *list);
void list_settle(struct list *list);
void list_select(struct list *list, size_t row);
/* Keeps the cursor with its present row. */
void list_hold(struct list *list);
/* False for an action that is no movement. */
bool list_move(struct list *list, enum action action);
/* True for a click on the row that was selected already. */
bool list_click(struct list *list, int x, int y);

/* Scrolls the cursor into the area. Returns the end of the rows to draw, from `top`. */
size_t list_place(struct list *list, struct area area);
/* Starts a row, with the cursor's mark. */
struct pen list_pen(const struct list *list, size_t row);

static inline size_t list_count(const struct list *list)
{
    return list->identities.count;
}

/* Where a movement leads from `position`, of 0 to `last`. */
size_t position_after(enum action action, size_t position, size_t last, int page);

#endif
