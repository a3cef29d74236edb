/* The pane below the table: the selected function's callers, callees and hot lines. */
#ifndef UI_VIEWS_DETAILS_H
#define UI_VIEWS_DETAILS_H

#include "../state/view.h"

/* Draws an empty pane until the view has that function's details. */
void details_draw(const struct view *view, const struct function *function, struct area area);

#endif
