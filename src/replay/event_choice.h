/* Which of a recording's events are shown. A hybrid CPU has a PMU for each kind of core, and perf
 * opens an event on each; those count as one, unless the user names one of them. */
#ifndef REPLAY_EVENT_CHOICE_H
#define REPLAY_EVENT_CHOICE_H

#include "part.h"

struct event_choice {
    struct event_info events[MAX_EVENTS];
    size_t count;
    uint8_t shown_as[MAX_EVENTS]; /* by recorded event: its index above, or EVENT_LEFT_OUT */
};

/* With no `names`, all are shown. Fails for a name that the recording lacks. */
int event_choice_make(struct event_choice *choice, const struct event_info *recorded, size_t count,
                      const char *const *names, size_t name_count, struct error *error);

#endif
