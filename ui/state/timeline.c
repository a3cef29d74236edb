#include "timeline.h"

#include <symtop/clock.h>

/* Samples and waiting time reach the history later than they happened, but not this much. */
#define SETTLING_NS (2 * NS_PER_S)
/* A new run starts with this much room to grow in. */
#define FIRST_SPAN_NS (15 * NS_PER_S)

void timeline_free(struct timeline *timeline)
{
    vec_free(&timeline->columns);
}

void timeline_touch(struct timeline *timeline)
{
    timeline->current = false;
}

void timeline_invalidate(struct timeline *timeline)
{
    timeline->current = false;
    timeline->settled = 0;
    timeline->epoch++;
}

void timeline_ask(struct timeline *timeline, struct window range, int cells, bool is_live,
                  struct query_job *job)
{
    uint64_t length = range.to - range.from, width = (uint64_t)MAX(cells, 1);
    uint64_t room = is_live ? MAX(length, FIRST_SPAN_NS) : length;
    uint64_t column_ns = period_round_length((room + width - 1) / width);
    if (column_ns != timeline->column_ns || range.from != timeline->from)
        timeline_invalidate(timeline);
    job->kind = JOB_TIMELINE;
    job->version = timeline->epoch;
    job->query.window = range;
    job->column_ns = column_ns;
    job->first_column = timeline->settled;
    job->column_count = (length + column_ns - 1) / column_ns - timeline->settled;
    timeline->current = true;
}

void timeline_take(struct timeline *timeline, const struct query_job *answered)
{
    struct window window = answered->query.window;
    uint64_t length = window.to - window.from;
    timeline->from = window.from;
    timeline->column_ns = answered->column_ns;
    timeline->columns.count = answered->first_column;
    for (size_t i = 0; i < answered->column_count; i++)
        vec_push(&timeline->columns, answered->answer.columns[i]);
    if (answered->version == timeline->epoch)
        timeline->settled = (length - MIN(length, SETTLING_NS)) / answered->column_ns;
}
