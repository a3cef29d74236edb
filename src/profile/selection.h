/* What every query starts with: the profile's lock, and the tallies that the query selects. */
#ifndef PROFILE_SELECTION_H
#define PROFILE_SELECTION_H

#include "profile_internal.h"

struct pick {
    const struct tally *tally;
    uint32_t leaf;   /* the location whose self it is */
    uint32_t bucket; /* counted from the window's first */
    uint32_t group;  /* see selection_group() */
    bool in_baseline;
};

struct pick_list {
    struct pick *items;
    size_t count, capacity;
};

/* Buckets by index, and the time that they and the gaps between them cover. */
struct bucket_span {
    size_t first, end;
    struct window window;
};

struct selection {
    struct profile *profile;
    const struct query *query;
    struct naming *naming;
    struct scratch *scratch;
    const struct pause_log *pauses; /* of the query's event */
    const struct stack_node *nodes;
    struct name_filter *filter; /* NULL without one */
    bool spares_kernel;         /* its names are costly, and not loaded just to count the unnamed */
    bool narrows;               /* some tallies of the chosen states may fail */

    /* Set by selection_pick(). */
    struct bucket_span span;
    struct pick_list picks; /* the window's, then the baseline's */
    size_t tally_count;     /* that they were picked from */
    bool filter_matched_a_thread;
    struct totals totals;

    VEC(uint32_t) trail; /* for whoever climbs a stack to come down again */

    /* Private. */
    bool tests_actors, tests_leaves;
    uint8_t *actor_verdicts, *leaf_verdicts;
    struct stack_test *tests, *filter_test;
    size_t test_count;
};

enum verdict {
    VERDICT_OUT,
    VERDICT_ZOOMED, /* but not kept by the filter */
    VERDICT_SHOWN,
};

void selection_begin(struct selection *selection, struct profile *profile,
                     const struct query *query);
/* `totals` may be NULL. */
void selection_end(struct selection *selection, struct totals *totals);
void selection_pick(struct selection *selection);

struct bucket_span selection_span(const struct selection *selection, struct window window);
/* As in struct totals. */
double selection_cpu_ns_per_weight(const struct selection *selection, struct bucket_span span);
/* The tally must be of the query's event and states. */
enum verdict selection_judge(struct selection *selection, const struct tally *tally);
uint32_t selection_leaf(struct selection *selection, const struct tally *tally);
/* Whether the thread belongs to the span even without a sample. */
bool selection_lists_idle(const struct selection *selection, const struct member *member);
bool selection_filter_matches_actor(struct selection *selection, uint32_t actor);

static inline bool query_takes_state(const struct query *query, unsigned state)
{
    return query->states == STATES_ALL ||
           (query->states == STATES_RUNNING) == (state == STATE_RUNNING);
}

static inline bool query_takes(const struct query *query, const struct tally *tally)
{
    return (tally->key.event == query->event || query->event == ALL_EVENTS) &&
           query_takes_state(query, tally->key.state);
}

static inline bool selection_is_unnamed(struct selection *selection, const struct pick *pick)
{
    return !(pick->tally->key.kernel && selection->spares_kernel) &&
           !naming_of(selection->naming, pick->leaf).named;
}

static inline bool selection_hides(struct selection *selection, uint32_t location)
{
    const struct query *query = selection->query;
    if (!query->hide_kernel && !query->hide_user)
        return false;
    if (location < MARK_COUNT)
        return query->hide_user && location == MARK_TRUNCATED;
    struct object *object = selection->profile->trie.locations.items[location].object;
    return object_kind(object) == OBJECT_KERNEL ? query->hide_kernel : query->hide_user;
}

/* The functions that the query sees at a location, outermost first. Returns their number. */
static inline size_t selection_functions(struct selection *selection, uint32_t location,
                                         uint32_t functions[MAX_INLINE_DEPTH])
{
    if (selection_hides(selection, location))
        return 0;
    if (!selection->query->inline_frames) {
        functions[0] = naming_of(selection->naming, location).function;
        return 1;
    }
    const struct site *sites;
    size_t count = naming_sites(selection->naming, location, &sites);
    for (size_t i = 0; i < count; i++)
        functions[i] = sites[i].function;
    return count;
}

/* The function whose self a pick's leaf is. */
static inline uint32_t selection_leaf_function(struct selection *selection, uint32_t leaf)
{
    uint32_t functions[MAX_INLINE_DEPTH];
    size_t count = selection_functions(selection, leaf, functions);
    return count ? functions[count - 1] : leaf;
}

/* Sorts the picks by their groups, which lie below `group_count`, and keeps their order otherwise.
 */
void selection_group(struct selection *selection, size_t group_count);
/* Where the group that starts at `first` ends. */
size_t picks_group_end(const struct pick_list *picks, size_t first);

#endif
