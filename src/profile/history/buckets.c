#include "buckets.h"

#include "id_index.h"

#include <symtop/clock.h>
#include <symtop/search.h>

#include <string.h>

#define RECENT_SLOTS 8192
#define TICKS_PER_S (NS_PER_S / BUCKET_NS)
#define MALLOC_OVERHEAD 32

_Static_assert(sizeof(struct entry_key) == 12 && STACK_CUT_COUNT <= 32, "the key is packed");

static void free_bucket(struct bucket *bucket)
{
    vec_free(&bucket->entries);
    free(bucket->sums);
}

void bucket_list_free(struct bucket_list *list)
{
    vec_each (bucket, &list->all)
        free_bucket(bucket);
    vec_free(&list->all);
    free(list->recent);
}

uint64_t bucket_list_memory(const struct bucket_list *list)
{
    size_t each =
        sizeof(struct bucket) + list->event_count * sizeof(struct event_sums) + MALLOC_OVERHEAD;
    return list->all.count * each + list->entry_count * sizeof(struct bucket_entry);
}

static uint64_t end_tick_at(const void *buckets, size_t index)
{
    const struct bucket *bucket = (const struct bucket *)buckets + index;
    return bucket->first_tick + bucket->ticks;
}

size_t bucket_list_search(const struct bucket_list *list, uint64_t tick)
{
    size_t count = list->all.count;
    if (count && list->all.items[count - 1].first_tick <= tick)
        return count - (tick < end_tick_at(list->all.items, count - 1));
    return search_up_to(tick, list->all.items, count, end_tick_at);
}

static void trim(struct bucket *bucket)
{
    bucket->entries.capacity = bucket->entries.count;
    bucket->entries.items =
        mem_resize(bucket->entries.items, bucket->entries.count, sizeof(struct bucket_entry));
}

struct bucket *bucket_list_at(struct bucket_list *list, uint64_t tick)
{
    size_t at = bucket_list_search(list, tick);
    if (at < list->all.count && list->all.items[at].first_tick <= tick)
        return &list->all.items[at];
    struct bucket *all = vec_reserve(&list->all, list->all.count + 1);
    memmove(all + at + 1, all + at, (list->all.count++ - at) * sizeof *all);
    all[at] = (struct bucket){
        .first_tick = tick,
        .ticks = 1,
        .sums = mem_zalloc(list->event_count, sizeof(struct event_sums)),
    };
    /* The bucket just before may still get samples from other CPUs. */
    if (at >= 2)
        trim(&all[at - 2]);
    return &all[at];
}

void bucket_list_append(struct bucket_list *list, uint64_t first_tick, uint64_t end_tick)
{
    if (list->all.count)
        first_tick = MAX(first_tick, end_tick_at(list->all.items, list->all.count - 1));
    if (first_tick < end_tick)
        bucket_list_at(list, first_tick)->ticks = end_tick - first_tick;
}

static uint64_t key_hash(uint64_t seed, const struct entry_key *key)
{
    uint32_t words[3];
    memcpy(words, key, sizeof words);
    return hash_step(hash_step(seed, (uint64_t)words[0] << 32 | words[1]), words[2]);
}

static bool join_entry(struct bucket_entry *entry, const struct bucket_entry *more)
{
    if (memcmp(&entry->key, &more->key, sizeof entry->key) != 0 ||
        more->samples > UINT32_MAX - entry->samples)
        return false;
    entry->samples += more->samples;
    entry->weight += more->weight;
    return true;
}

static struct bucket *add_to_sums(struct bucket_list *list, uint64_t tick,
                                  const struct bucket_entry *entry)
{
    struct bucket *bucket = bucket_list_at(list, tick);
    if (entry->key.event != WAKEUP_EVENT)
        amount_add(&bucket->sums[entry->key.event].states[entry->key.state], entry_amount(entry));
    bucket->shown_for = 0;
    return bucket;
}

void bucket_list_count_new(struct bucket_list *list, uint64_t tick,
                           const struct bucket_entry *entry)
{
    struct bucket *bucket = add_to_sums(list, tick, entry);
    vec_push(&bucket->entries, *entry);
    list->entry_count++;
}

void bucket_list_count(struct bucket_list *list, uint64_t tick, const struct bucket_entry *entry)
{
    struct bucket *bucket = add_to_sums(list, tick, entry);
    /* A wrong guess costs only a second entry, which coarsening will join with the first. */
    if (!list->recent)
        list->recent = mem_zalloc(RECENT_SLOTS, sizeof *list->recent);
    uint64_t hash = key_hash(bucket->first_tick, &entry->key);
    uint32_t *guess = &list->recent[(hash >> 32) % RECENT_SLOTS];
    if (*guess < bucket->entries.count && join_entry(&bucket->entries.items[*guess], entry))
        return;
    *guess = (uint32_t)bucket->entries.count;
    vec_push(&bucket->entries, *entry);
    list->entry_count++;
}

void bucket_list_count_loss(struct bucket_list *list, uint64_t tick, const struct batch_loss *loss)
{
    struct bucket *bucket = bucket_list_at(list, tick);
    uint64_t wanted = loss->count - MIN(loss->unwanted, loss->count);
    bucket->lost += loss->count;
    if (loss->has_event && loss->event < list->event_count)
        bucket->sums[loss->event].lost += wanted;
    else
        bucket->lost_by_any += wanted;
}

void bucket_list_condense(struct bucket_list *list, struct bucket *bucket)
{
    struct id_index index = {0};
    id_index_reserve(&index, bucket->entries.count);
    struct bucket_entry *kept = bucket->entries.items;
    uint32_t count = 0;
    vec_each (entry, &bucket->entries) {
        uint64_t hash = key_hash(0, &entry->key);
        struct id_search search = id_search(hash);
        uint32_t id;
        while ((id = id_index_next(&index, &search)) && !join_entry(&kept[id - 1], entry))
            continue;
        if (!id) {
            kept[count++] = *entry;
            id_index_add(&index, hash, count);
        }
    }
    id_index_free(&index);
    list->entry_count -= bucket->entries.count - count;
    bucket->entries.count = count;
    bucket->shown_for = 0;
    trim(bucket);
}

uint64_t bucket_ticks_due(uint64_t tick, uint64_t now, uint64_t age_ratio)
{
    uint64_t due = 1;
    for (uint64_t wider = TICKS_PER_S; (tick / wider + 1 + age_ratio) * wider <= now; wider *= 2)
        due = wider;
    return due;
}

static void merge_bucket(const struct bucket_list *list, struct bucket *into, struct bucket *from)
{
    into->lost += from->lost;
    into->lost_by_any += from->lost_by_any;
    for (size_t event = 0; event < list->event_count; event++) {
        into->sums[event].lost += from->sums[event].lost;
        for (size_t state = 0; state < THREAD_STATE_COUNT; state++)
            amount_add(&into->sums[event].states[state], from->sums[event].states[state]);
    }
    vec_each (entry, &from->entries)
        vec_push(&into->entries, *entry);
    free_bucket(from);
}

bool bucket_list_coarsen(struct bucket_list *list, uint64_t now, uint64_t age_ratio,
                         size_t max_entries)
{
    struct bucket *all = list->all.items;
    size_t kept = 0;
    bool complete = true;
    for (size_t next = 0; next < list->all.count;) {
        struct bucket *bucket = &all[kept++];
        *bucket = all[next++];
        uint64_t ticks = bucket_ticks_due(bucket->first_tick, now, age_ratio);
        if (!complete || ticks <= bucket->ticks)
            continue;
        uint64_t first_tick = bucket->first_tick / ticks * ticks;
        size_t end = next, entries = bucket->entries.count;
        for (; end < list->all.count && all[end].first_tick < first_tick + ticks; end++)
            entries += all[end].entries.count;
        if (entries > max_entries) {
            complete = false;
            continue;
        }
        max_entries -= entries;
        bucket->first_tick = first_tick;
        bucket->ticks = ticks;
        vec_reserve(&bucket->entries, entries);
        while (next < end)
            merge_bucket(list, bucket, &all[next++]);
        bucket_list_condense(list, bucket);
    }
    list->all.count = kept;
    return complete;
}
