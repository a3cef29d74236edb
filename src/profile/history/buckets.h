/* The counts, in time order. A tick is BUCKET_NS. Buckets exist only where something happened, and
 * widen with age: to a second, then by doubling, so that a wider one holds narrower ones whole. */
#ifndef PROFILE_HISTORY_BUCKETS_H
#define PROFILE_HISTORY_BUCKETS_H

#include <symtop/query.h>

#define ENTRY_NO_CPU UINT16_MAX

/* What samples must share to be counted together. It has no padding, to be compared as bytes. */
struct entry_key {
    uint32_t stack, comm;
    uint16_t cpu;
    uint8_t event : 7, evicted : 1; /* the stack has lost callers, or all its frames */
    uint8_t state : 2, kernel : 1, cut : 5;
};

/* A key may have several entries in a bucket. */
struct bucket_entry {
    struct entry_key key;
    uint32_t samples;
    uint64_t weight;
};

struct event_sums {
    struct amount states[THREAD_STATE_COUNT];
    uint64_t lost;
};

struct bucket {
    uint64_t first_tick, ticks;
    uint64_t lost; /* those in `sums` and `lost_by_any`, and those that were not the target's */
    uint64_t lost_by_any; /* of no known event */
    VEC(struct bucket_entry) entries;
    struct event_sums *sums; /* one for each event */
    /* The timeline's last answer, and the cache key of its query; 0 once the bucket has changed. */
    struct amount shown;
    uint64_t shown_for;
};

struct bucket_list {
    VEC(struct bucket) all;
    size_t event_count, entry_count;
    uint32_t *recent; /* guesses at where a key's entry is */
};

void bucket_list_free(struct bucket_list *list);
uint64_t bucket_list_memory(const struct bucket_list *list);
/* Finds or makes it. Other buckets may move. */
struct bucket *bucket_list_at(struct bucket_list *list, uint64_t tick);
/* Makes one of those of the ticks that come after the last bucket, if any do. */
void bucket_list_append(struct bucket_list *list, uint64_t first_tick, uint64_t end_tick);
void bucket_list_count(struct bucket_list *list, uint64_t tick, const struct bucket_entry *entry);
/* For an entry whose key the bucket is unlikely to have. */
void bucket_list_count_new(struct bucket_list *list, uint64_t tick,
                           const struct bucket_entry *entry);
void bucket_list_count_loss(struct bucket_list *list, uint64_t tick, const struct batch_loss *loss);
/* The index of the first bucket that ends after the tick's start. */
size_t bucket_list_search(const struct bucket_list *list, uint64_t tick);

/* The width that is due for a tick: the widest whose bucket is `age_ratio` times as old as wide. */
uint64_t bucket_ticks_due(uint64_t tick, uint64_t now, uint64_t age_ratio);
/* Widens what is due. Returns false if it left some, so as not to move more than `max_entries`. */
bool bucket_list_coarsen(struct bucket_list *list, uint64_t now, uint64_t age_ratio,
                         size_t max_entries);
/* Joins the entries of equal keys. */
void bucket_list_condense(struct bucket_list *list, struct bucket *bucket);

static inline struct window bucket_window(const struct bucket *bucket)
{
    return (struct window){bucket->first_tick * BUCKET_NS,
                           (bucket->first_tick + bucket->ticks) * BUCKET_NS};
}

/* Where they do not overlap, the result does not end after it begins. */
static inline struct window window_overlap(struct window a, struct window b)
{
    return (struct window){MAX(a.from, b.from), MIN(a.to, b.to)};
}

static inline struct amount entry_amount(const struct bucket_entry *entry)
{
    return (struct amount){entry->samples, entry->weight};
}

static inline uint32_t entry_cpu(const struct bucket_entry *entry)
{
    return entry->key.cpu == ENTRY_NO_CPU ? UINT32_MAX : entry->key.cpu;
}

#endif
