/* The pane below the table: the selected function's callers, callees, and hot lines or waits. */
#ifndef UI_VIEWS_DETAILS_H
#define UI_VIEWS_DETAILS_H

#include "../state/view.h"

/* Draws an empty pane until the view has that function's details. */
void details_draw(const struct view *view, const struct function *function, struct area area);

/* One of the waker's functions, and its callers as far as they fit. */
void details_draw_waker(struct pen *pen, const struct waker *waker, size_t from);

#endif
