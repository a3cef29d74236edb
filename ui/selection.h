/* The zoom stack, the filter and the switches, which hold in every view. */
#ifndef UI_SELECTION_H
#define UI_SELECTION_H

#include <symtop/query.h>

#define MAX_TYPED 512

struct zoom_texts {
    char *label, *name;
};

struct selection {
    struct query switches; /* without time, zooms and filter */
    VEC(struct zoom) zooms;
    VEC(struct zoom_texts) texts; /* for each zoom */
    char filter[MAX_TYPED];
    size_t filter_depth; /* how many zooms came before the filter */
};

void selection_init(struct selection *selection, const struct query *query);
void selection_free(struct selection *selection);

/* Copies what it points at. False where that zoom holds already. */
bool selection_push(struct selection *selection, const struct zoom *zoom, const char *label);
void selection_set_filter(struct selection *selection, const char *filter);
/* Drops the filter or zoom that came last. False where there is none. */
bool selection_undo(struct selection *selection);

bool selection_has_zoom(const struct selection *selection, enum zoom_kind kind);
/* Whether it leaves out any samples of its event and states. */
bool selection_is_partial(const struct selection *selection);

#endif
