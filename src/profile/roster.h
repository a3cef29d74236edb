/* The threads of the history. Samples point at an actor: a thread under one of its names. Item 0
 * of both arrays is unused. */
#ifndef PROFILE_ROSTER_H
#define PROFILE_ROSTER_H

#include "id_index.h"

#include <symtop/batch.h>

struct member {
    struct thread_update update;
    uint64_t merged; /* the threads that it stands for, once it is a group of dead ones */
    uint32_t actor;  /* of its latest sample, or 0 */
    bool announced;  /* false for a thread that only samples have told of */
};

struct actor {
    uint32_t member;
    char name[THREAD_NAME_SIZE]; /* padded with zeros */
    uint64_t last_seen;
};

struct roster {
    VEC(struct member) members;
    VEC(struct actor) actors;
    struct id_index member_index, actor_index;
    struct id_index process_index; /* of main threads */
};

void roster_init(struct roster *roster);
void roster_free(struct roster *roster);
void roster_note(struct roster *roster, const struct thread_update *update);
uint32_t roster_actor(struct roster *roster, const struct batch_sample *sample);
/* The name of the thread's main thread, else its own. */
const char *roster_process_name(const struct roster *roster, const struct thread_update *thread);
uint64_t roster_memory(const struct roster *roster);

/* The threads that ended before `time`, and the names given up before it. */
size_t roster_count_stale(const struct roster *roster, uint64_t time);
/* Merges those by name, into at most `max_groups` and [evicted]. Returns each old actor's new id,
 * to be freed. */
uint32_t *roster_merge_stale(struct roster *roster, uint64_t time, size_t max_groups);

static inline const struct member *roster_member_of(const struct roster *roster, uint32_t actor)
{
    return &roster->members.items[roster->actors.items[actor].member];
}

#endif
