/* A first pass over an input, which finds its parts with their times and events. It unwinds and
 * names nothing. */
#ifndef REPLAY_SURVEY_H
#define REPLAY_SURVEY_H

#include "part.h"

#include <symtop/recording_sink.h>

struct survey {
    struct part_list *parts; /* that it appends to */
    struct part next;        /* the caller sets its input and side */
    bool has_begun;
};

struct recording_sink survey_sink(struct survey *survey);

/* These two fill in what a sink is told before any sample. */
void part_describe(struct part *part, const struct run_facts *facts);
void part_begin(struct part *part, uint64_t origin, const struct event_info *events, size_t count);

#endif
