/* The lines above the view. */
#ifndef UI_HEADER_H
#define UI_HEADER_H

#include "state/screen.h"

/* The target, its load, and the state of the run. */
void header_draw_target(struct ui *ui, struct pen pen);
/* How far the figures can be trusted. */
void header_draw_quality(struct ui *ui, struct pen pen);
/* The views, and what is zoomed, filtered and hidden. */
void header_draw_tabs(struct ui *ui, struct pen pen);

#endif
