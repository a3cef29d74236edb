/* What every query starts with: the profile's lock, and the entries that the query selects. */
#ifndef PROFILE_QUERY_SELECTION_H
#define PROFILE_QUERY_SELECTION_H

#include "cache.h"

struct pick {
    const struct bucket_entry *entry;
    uint32_t stack;       /* the entry's, as the frame mode shows it */
    uint32_t leaf;        /* the location whose self it is */
    uint32_t group;       /* see selection_group() */
    uint32_t bucket : 31; /* counted from the window's first */
    bool in_baseline : 1;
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
    struct history *history;
    struct query_cache *cache;
    const struct query *query;
    struct symbolizer *symbolizer;
    struct frame_view view;
    struct stack_tester tester;
    struct scratch *scratch;
    const struct pause_log *pauses; /* of the query's event */
    const struct stack_node *nodes;
    struct name_filter *filter; /* NULL without one */
    bool spares_kernel;         /* its names are costly, and not loaded just to count the unnamed */
    bool narrows;               /* some entries of the chosen states may fail */

    /* Set by selection_pick(). */
    struct bucket_span span;
    struct pick_list picks; /* the window's, then the baseline's */
    size_t entry_count;     /* that they were picked from */
    bool filter_matched_a_thread;
    struct totals totals;

    /* Private. */
    const uint32_t *shown_stacks; /* by stack; NULL where the frame mode changes none */
    bool tests_comms, tests_leaves;
    uint8_t *comm_verdicts, *leaf_verdicts;
    struct stack_test *tests, *filter_test;
    size_t test_count;
};

enum entry_verdict {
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
/* Applies the frame mode to a span, which may add to the trie. Do so for every span before judging
 * any entry. selection_pick() does it itself. */
void selection_prepare(struct selection *selection, struct bucket_span span);
/* The same for entries that lie in no bucket. */
void selection_prepare_entries(struct selection *selection, const struct bucket_entry *entries,
                               size_t count);
/* The mark of the entry's reason or else its state; MARK_ROOT while running. */
uint32_t selection_reason(const struct selection *selection, const struct bucket_entry *entry);
/* The entry must be of the query's event and states. */
enum entry_verdict selection_judge(struct selection *selection, const struct bucket_entry *entry);
/* Whether the thread belongs to the span even without a sample. */
bool selection_lists_idle(const struct selection *selection, const struct thread_record *record);
bool selection_filter_matches_comm(struct selection *selection, uint32_t comm);

static inline bool query_takes_state(const struct query *query, unsigned state)
{
    return query->states == STATES_ALL ||
           (query->states == STATES_RUNNING) == (state == STATE_RUNNING);
}

static inline bool query_takes(const struct query *query, const struct bucket_entry *entry)
{
    return (entry->key.event == query->event || query->event == ALL_EVENTS) &&
           query_takes_state(query, entry->key.state);
}

/* The entry's stack as the frame mode shows it. */
static inline uint32_t selection_stack(const struct selection *selection,
                                       const struct bucket_entry *entry)
{
    return selection->shown_stacks ? selection->shown_stacks[entry->key.stack] : entry->key.stack;
}

static inline bool selection_is_unnamed(struct selection *selection, const struct pick *pick)
{
    struct entry_key key = pick->entry->key;
    return !(key.kernel && key.state == STATE_RUNNING && selection->spares_kernel) &&
           !symbolizer_name(selection->symbolizer, pick->leaf).named;
}

/* A stable sort of the picks by their groups, which lie below `group_count`. */
void selection_group(struct selection *selection, size_t group_count);
/* Where the group that starts at `first` ends. */
size_t picks_group_end(const struct pick_list *picks, size_t first);

#endif
