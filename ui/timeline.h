/* The graph of the whole run, with the window and the baseline marked on its axis. */
#ifndef UI_TIMELINE_H
#define UI_TIMELINE_H

#include "canvas.h"
#include "question.h"
#include "terminal.h"

struct ui;

struct timeline {
    uint64_t from, column_ns;
    VEC(struct timeline_column) columns;
    size_t settled; /* columns that need not be asked for again */
    bool current;   /* nothing has changed since the last question */
    uint64_t epoch; /* counts the invalidations */

    struct area area;  /* as last drawn */
    struct area cells; /* the part of it that has columns */
    bool dragging;
    int drag_x;
};

void timeline_free(struct timeline *timeline);
/* There are new samples. */
void timeline_touch(struct timeline *timeline);
/* Any column may have changed. */
void timeline_invalidate(struct timeline *timeline);

void timeline_ask(struct ui *ui, struct question *question);
void timeline_take(struct timeline *timeline, const struct question *answered);

void timeline_draw(struct ui *ui, struct area area);
/* False for an event that is not the timeline's. */
bool timeline_point(struct ui *ui, struct pointer pointer);

#endif
