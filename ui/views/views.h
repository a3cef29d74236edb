/* The tabs and the pages. */
#ifndef UI_VIEWS_VIEWS_H
#define UI_VIEWS_VIEWS_H

#include "../state/view.h"

extern const struct view_type functions_view, tree_view, flame_view, threads_view, libraries_view,
    services_view;
extern const struct view_type annotate_view, wakers_view, health_view, output_view, help_view;

#endif
