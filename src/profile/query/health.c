#include "result_refs.h"
#include "selection.h"

#include <symtop/text.h>

struct health_builder {
    struct health *health;
    const struct run_facts *facts;
    struct map rows; /* (object, cut) to index plus one */
};

static struct health_row describe_cause(const struct health_builder *builder, struct frame frame,
                                        enum stack_cut cut)
{
    static const struct advice evicted = {"the function was given up at the memory bound",
                                          "raise --max-memory"};
    struct object *object = frame.object;
    struct advice advice = cut      ? cut_advice(cut, object, builder->facts)
                           : object ? object_name_advice(object)
                                    : evicted;
    struct result_refs *refs = builder->health->refs;
    struct health_row row = {
        .cut = cut,
        .advice = {result_keep_text(refs, advice.cause), result_keep_text(refs, advice.remedy)}};
    text_copy(row.object_name, sizeof row.object_name,
              object                          ? object_name(object)
              : frame.address == MARK_EVICTED ? "[evicted]"
                                              : "");
    return row;
}

static void count_cause(struct health_builder *builder, struct frame frame, enum stack_cut cut,
                        const struct bucket_entry *entry)
{
    struct health *health = builder->health;
    uint64_t owner =
        frame.object ? object_id(frame.object) + UINT64_C(2) : frame.address == MARK_EVICTED;
    uint64_t key = owner * STACK_CUT_COUNT + cut;
    if (!map_get(&builder->rows, key)) {
        vec_push(&health->rows, describe_cause(builder, frame, cut));
        map_put(&builder->rows, key, health->rows.count);
    }
    amount_add(&health->rows.items[map_get(&builder->rows, key) - 1].amount, entry_amount(entry));
}

/* The native frame at which unwinding stopped, or else a mark. */
static struct frame last_unwound(const struct stack_trie *trie, const struct bucket_entry *entry)
{
    struct frame last = trie->locations.items[entry->key.evicted ? MARK_EVICTED : MARK_TRUNCATED];
    for (uint32_t node = entry->key.stack; node && !entry->key.evicted;
         node = trie->nodes.items[node].parent) {
        struct frame frame = trie->locations.items[trie->nodes.items[node].location];
        if (frame.object && !(trie->has_scripts && object_kind(frame.object) == OBJECT_SCRIPT))
            last = frame;
    }
    return last;
}

static int compare_rows(const void *left, const void *right)
{
    const struct health_row *a = left, *b = right;
    int order = ORDER(b->amount.weight, a->amount.weight);
    return order ? order : ORDER(a->cut, b->cut);
}

/* The rows come heaviest first, so a sum has the name and the remedy of its heaviest. */
static void sum_causes(struct health *health)
{
    vec_each (row, &health->rows) {
        size_t at = 0;
        while (at < health->causes.count && !health_same_cause(&health->causes.items[at], row))
            at++;
        if (at == health->causes.count) {
            vec_push(&health->causes, *row);
        } else {
            amount_add(&health->causes.items[at].amount, row->amount);
            health->causes.items[at].other_objects += *row->object_name != 0;
        }
    }
    vec_sort(&health->causes, compare_rows);
}

void query_health(struct profile *profile, const struct query *query, const struct run_facts *facts,
                  struct health *health)
{
    *health = (struct health){.refs = result_refs_new()};
    struct query whole = {.event = query->event,
                          .window = query->window,
                          .states = query->states,
                          .frames = query->frames};
    struct health_builder builder = {.health = health, .facts = facts};
    struct selection selection;
    selection_begin(&selection, profile, &whole);
    selection.spares_kernel = query->hide_kernel;
    selection_pick(&selection);
    const struct stack_trie *trie = &selection.history->trie;
    vec_each (pick, &selection.picks) {
        const struct bucket_entry *entry = pick->entry;
        if (entry->key.cut)
            count_cause(&builder, last_unwound(trie, entry), entry->key.cut, entry);
        if (selection_is_unnamed(&selection, pick))
            count_cause(&builder, trie->locations.items[pick->leaf], STACK_WHOLE, entry);
    }
    selection_end(&selection, &health->totals);
    vec_sort(&health->rows, compare_rows);
    sum_causes(health);
    map_free(&builder.rows);
}

void health_free(struct health *health)
{
    vec_free(&health->rows);
    vec_free(&health->causes);
    result_refs_free(health->refs);
    health->refs = NULL;
}
