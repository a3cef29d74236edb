/* The timeline's columns. Only those that may have changed are asked for again. */
#ifndef UI_STATE_TIMELINE_H
#define UI_STATE_TIMELINE_H

#include "../terminal/canvas.h"
#include "period.h"
#include "query_job.h"

struct timeline {
    uint64_t from, column_ns;
    VEC(struct timeline_column) columns;
    size_t settled; /* columns that need not be asked for again */
    bool current;   /* nothing has changed since the last job */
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

void timeline_ask(struct timeline *timeline, struct window range, int cells, bool is_live,
                  struct query_job *job);
void timeline_take(struct timeline *timeline, const struct query_job *answered);

#endif
