/* The history: interned stacks, counted in time buckets. This is the side that fills it; query.h
 * reads it. Every function is thread-safe, and none here waits for a query: a batch that arrives
 * during one is set aside and merged afterwards. Only when an eighth of max_memory has piled up
 * does profile_add() wait, so that a recording cannot outrun the bound. */
#ifndef SYMTOP_PROFILE_H
#define SYMTOP_PROFILE_H

#include <symtop/batch.h>
#include <symtop/run.h>
#include <symtop/stack_tree.h>

#define BUCKET_NS UINT64_C(100000000)

struct profile;

/* The bound covers the store's memory too. Free the profile before the store. */
struct profile *profile_new(struct object_store *store, uint64_t max_memory);
void profile_free(struct profile *profile);

/* Once, before the first batch. Queries count their time from `origin`; before this call they
 * find no events and no samples. Earlier samples fall into the first bucket. */
void profile_begin(struct profile *profile, uint64_t origin, const struct event_info *events,
                   size_t event_count);
void profile_add(struct profile *profile, const struct batch *batch);
/* The batch has no frames: each sample's first_frame is a node of the tree. Waits for queries. */
void profile_add_tree(struct profile *profile, const struct batch *batch,
                      const struct stack_tree *tree);
/* The history is complete up to `time`, even if nothing was sampled. */
void profile_advance(struct profile *profile, uint64_t time);
/* Paused time counts in no percentage. Calls come in time order. */
void profile_set_paused(struct profile *profile, bool paused, uint64_t time);
/* An event is paused while it or the whole run is. */
void profile_set_event_paused(struct profile *profile, size_t event, bool paused, uint64_t time);

/* Forgets all samples, threads and pauses, but not the length. From then on, buckets do not widen
 * with age, and profile_set_bucket() may make wide ones, in time order. Both wait for queries. */
void profile_clear(struct profile *profile);
void profile_set_bucket(struct profile *profile, uint64_t from, uint64_t to);

/* Which native functions are one. */
enum function_match {
    MATCH_SYMBOLS, /* each symbol of each file is its own */
    MATCH_BUILDS,  /* and a name in objects of one name is one function, whatever their build */
    MATCH_NAMES,   /* for a comparison: only the name and the object's name count */
};

/* Before the first batch. */
void profile_match_functions(struct profile *profile, enum function_match mode);
/* With MATCH_NAMES: tells to which side of the comparison a batch belongs. It waits for queries. */
void profile_note_side(struct profile *profile, const struct batch *batch, bool is_baseline);

/* Adds what the history has had to give up to the facts' notices. It never waits. */
void profile_notices(struct profile *profile, struct run_facts *facts);

struct object_store *profile_store(const struct profile *profile);
size_t profile_event_count(struct profile *profile);
const struct event_info *profile_event(struct profile *profile, size_t index);
uint64_t profile_origin(struct profile *profile);
/* From the origin to the last advance or sample. */
uint64_t profile_length(struct profile *profile);
/* The bytes that count against max_memory. */
uint64_t profile_memory(struct profile *profile);

#endif
