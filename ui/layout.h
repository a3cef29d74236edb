/* Shares the terminal out among the header, the timeline, the view and the footer. */
#ifndef UI_LAYOUT_H
#define UI_LAYOUT_H

#include "state/screen.h"

/* Draws what is loaded, and sends it. */
void ui_draw(struct ui *ui);

#endif
