/* Which events of a replay's parts are the same, and which of those are shown. */
#ifndef REPLAY_SHARED_EVENTS_H
#define REPLAY_SHARED_EVENTS_H

#include "event_choice.h"
#include "part.h"

struct shared_events {
    struct event_info known[MAX_EVENTS];
    size_t known_count;
    struct event_choice choice; /* among the known */
    bool are_mixed;             /* some parts lack a shown event */
    char left_out[128];         /* the names of sampled events that the user did not rule out */
};

/* Sets each part's shown events. `names` are those of -e. */
int shared_events_unite(struct shared_events *events, struct part_list *parts,
                        const char *const *names, size_t name_count, struct error *error);
/* After that, for a comparison: shows only the first event that both sides have samples of. Folded
 * stacks name none, and so pass for any. */
int shared_events_pair(struct shared_events *events, struct part_list *parts, bool by_time,
                       struct error *error);
/* For a part that comes once the events are fixed. */
void shared_events_admit(struct shared_events *events, struct part *part);

#endif
