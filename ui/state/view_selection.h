/* The zoom stack, the filter and the switches, which hold in every view. */
#ifndef UI_STATE_VIEW_SELECTION_H
#define UI_STATE_VIEW_SELECTION_H

#include <symtop/query.h>

#define MAX_TYPED 512

struct zoom_texts {
    char *label, *name;
};

struct view_selection {
    struct query switches; /* without time, zooms and filter */
    VEC(struct zoom) zooms;
    VEC(struct zoom_texts) texts; /* for each zoom */
    char filter[MAX_TYPED];
    size_t filter_depth; /* how many zooms came before the filter */
};

void view_selection_init(struct view_selection *selection, const struct query *query);
void view_selection_free(struct view_selection *selection);

/* Copies or references what it points at. False where that zoom holds already. */
bool view_selection_push(struct view_selection *selection, const struct zoom *zoom,
                         const char *label);
void view_selection_set_filter(struct view_selection *selection, const char *filter);
/* Drops the filter or zoom that came last. False where there is none. */
bool view_selection_undo(struct view_selection *selection);

bool view_selection_has_zoom(const struct view_selection *selection, enum zoom_kind kind);
/* Whether it leaves out any samples of its event and states. */
bool view_selection_is_partial(const struct view_selection *selection);

const char *frame_mode_name(enum frame_mode mode);

#endif
