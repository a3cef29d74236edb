/* The sampled files that have changed or gone since a recording was made. It holds no object. A
 * zeroed one is empty. */
#ifndef REPLAY_STALE_OBJECTS_H
#define REPLAY_STALE_OBJECTS_H

#include <symtop/batch.h>
#include <symtop/notice.h>

#define LISTED_STALE_OBJECTS 3

struct stale_objects {
    struct map seen; /* ids */
    size_t count;
    char names[LISTED_STALE_OBJECTS][37]; /* the first in alphabetical order */
};

void stale_objects_note(struct stale_objects *stale, const struct batch *batch);
struct notice stale_objects_notice(const struct stale_objects *stale);
void stale_objects_free(struct stale_objects *stale);

#endif
