#include "counts.h"

#define EVENT_BITS 5
#define STATE_BITS 2
#define REASON_BITS 4
#define ID_BITS 24
#define COUNTS_AT_ONCE 32
/* No sum of these overflows. */
#define MAX_SAMPLES UINT32_MAX
#define MAX_WEIGHT (UINT64_C(1) << 52)

enum counts_column {
    COLUMN_RUNS, /* each a group's distance from the last, a tag, and a number of stacks */
    COLUMN_STACKS,
    COLUMN_SAMPLES,
    COLUMN_WEIGHTS,
    COLUMN_RESIDENT, /* for each run */
    COUNTS_COLUMNS,
};

uint16_t tag_of(const struct batch_sample *sample)
{
    unsigned tag = (unsigned)sample->cut << REASON_BITS | sample->reason;
    return (uint16_t)((tag << STATE_BITS | sample->state) << EVENT_BITS | sample->event);
}

static uint8_t take_bits(unsigned *tag, unsigned bits)
{
    uint8_t value = (uint8_t)(*tag & ((1U << bits) - 1));
    *tag >>= bits;
    return value;
}

/* A later release may know more states, reasons and causes. */
void tag_apply(uint16_t tag, struct batch_sample *sample)
{
    unsigned rest = tag;
    sample->event = take_bits(&rest, EVENT_BITS);
    uint8_t state = take_bits(&rest, STATE_BITS), reason = take_bits(&rest, REASON_BITS);
    sample->state = state < THREAD_STATE_COUNT ? state : STATE_BLOCKED;
    sample->reason = reason < WAIT_REASON_COUNT ? reason : WAIT_OTHER;
    sample->cut = (uint8_t)(rest < STACK_CUT_COUNT || rest == CUT_EVICTED ? rest : CUT_IMPORTED);
}

static uint64_t key_of(const struct stack_count *count)
{
    return ((uint64_t)count->group << 16 | count->tag) << ID_BITS | count->stack;
}

void stack_counts_add(struct stack_counts *counts, const struct stack_count *more)
{
    uint64_t place = map_get(&counts->places, key_of(more));
    if (place) {
        counts->all.items[place - 1].samples += more->samples;
        counts->all.items[place - 1].weight += more->weight;
        return;
    }
    vec_push(&counts->all, *more);
    map_put(&counts->places, key_of(more), counts->all.count);
}

void stack_counts_note_resident(struct stack_counts *counts, uint32_t group, uint64_t kilobytes)
{
    if (kilobytes > map_get(&counts->resident, group))
        map_put(&counts->resident, group, kilobytes);
}

void stack_counts_clear(struct stack_counts *counts)
{
    counts->all.count = 0;
    map_clear(&counts->places);
    map_clear(&counts->resident);
}

void stack_counts_free(struct stack_counts *counts)
{
    vec_free(&counts->all);
    map_free(&counts->places);
    map_free(&counts->resident);
}

static int compare_counts(const void *left, const void *right)
{
    return ORDER(key_of(left), key_of(right));
}

static uint64_t usual_weight(const struct stack_count *count, const struct event_info *events)
{
    unsigned tag = count->tag, event = take_bits(&tag, EVENT_BITS);
    return event < MAX_EVENTS ? count->samples * events[event].period : 0;
}

struct blob stack_counts_pack(struct stack_counts *counts, const struct event_info *events)
{
    struct blob columns[COUNTS_COLUMNS] = {0};
    vec_sort(&counts->all, compare_counts);
    const struct stack_count *all = counts->all.items;
    for (size_t first = 0, end = 0, group = 0; first < counts->all.count; first = end) {
        for (uint32_t stack = 0; end < counts->all.count && all[end].group == all[first].group &&
                                 all[end].tag == all[first].tag;
             stack = all[end++].stack) {
            uint64_t excess = all[end].weight - usual_weight(&all[end], events);
            blob_put_number(&columns[COLUMN_STACKS], all[end].stack - stack);
            blob_put_number(&columns[COLUMN_SAMPLES], all[end].samples);
            blob_put_number(&columns[COLUMN_WEIGHTS],
                            excess >> 63 ? ~excess << 1 | 1 : excess << 1);
        }
        blob_put_number(&columns[COLUMN_RUNS], all[first].group - group);
        blob_put_number(&columns[COLUMN_RUNS], all[first].tag);
        blob_put_number(&columns[COLUMN_RUNS], end - first);
        blob_put_number(&columns[COLUMN_RESIDENT], map_get(&counts->resident, all[first].group));
        group = all[first].group;
    }
    stack_counts_clear(counts);
    return blob_pack(columns, COUNTS_COLUMNS);
}

/* Their places are asked for as they are read, so that the cache misses overlap. */
struct pending_counts {
    struct stack_count all[COUNTS_AT_ONCE];
    size_t count;
};

static void add_pending(struct stack_counts *counts, struct pending_counts *pending)
{
    for (size_t i = 0; i < pending->count; i++)
        stack_counts_add(counts, &pending->all[i]);
    pending->count = 0;
}

static void add_soon(struct stack_counts *counts, struct pending_counts *pending,
                     const struct stack_count *more)
{
    map_prefetch(&counts->places, key_of(more));
    pending->all[pending->count++] = *more;
    if (pending->count == COUNTS_AT_ONCE)
        add_pending(counts, pending);
}

/* Only checks where `counts` is NULL. */
static bool read_columns(struct stack_counts *counts, struct cursor *columns,
                         const struct dictionary *dictionary, const struct event_info *events)
{
    struct pending_counts pending = {0};
    for (uint64_t group = 0; columns[COLUMN_RUNS].left;) {
        group += blob_take_number(&columns[COLUMN_RUNS]);
        struct stack_count count = {(uint32_t)group,
                                    .tag = (uint16_t)blob_take_number(&columns[COLUMN_RUNS])};
        uint64_t left = blob_take_number(&columns[COLUMN_RUNS]), stack = 0;
        uint64_t resident = blob_take_number(&columns[COLUMN_RESIDENT]);
        if (group >= dictionary->tables[TABLE_GROUPS].count || left > columns[COLUMN_STACKS].left)
            return false;
        if (counts)
            stack_counts_note_resident(counts, count.group, resident);
        for (; left; left--) {
            stack += blob_take_number(&columns[COLUMN_STACKS]);
            count.stack = (uint32_t)stack;
            count.samples = blob_take_number(&columns[COLUMN_SAMPLES]);
            uint64_t code = blob_take_number(&columns[COLUMN_WEIGHTS]);
            count.weight = usual_weight(&count, events) + (code & 1 ? ~(code >> 1) : code >> 1);
            if (stack >= dictionary->nodes.count || count.samples > MAX_SAMPLES ||
                count.weight > MAX_WEIGHT)
                return false;
            if (counts)
                add_soon(counts, &pending, &count);
        }
    }
    if (counts)
        add_pending(counts, &pending);
    return !blob_is_overrun(columns, COUNTS_COLUMNS);
}

bool stack_counts_unpack(struct stack_counts *counts, struct cursor packed,
                         const struct dictionary *dictionary, const struct event_info *events)
{
    struct blob room = {0};
    struct cursor columns[COUNTS_COLUMNS], copy[COUNTS_COLUMNS];
    bool is_sound = blob_unpack(packed, &room, columns, COUNTS_COLUMNS);
    memcpy(copy, columns, sizeof copy);
    is_sound = is_sound && read_columns(NULL, copy, dictionary, events) &&
               read_columns(counts, columns, dictionary, events);
    vec_free(&room);
    return is_sound;
}
