/* The graph of the whole run, with the window and the baseline marked on its axis. */
#ifndef UI_TIMELINE_GRAPH_H
#define UI_TIMELINE_GRAPH_H

#include "state/screen.h"
#include "terminal/terminal.h"

void timeline_draw(struct ui *ui, struct area area);
/* False for an event that is not the timeline's. */
bool timeline_point(struct ui *ui, struct pointer pointer);

#endif
