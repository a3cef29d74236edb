#include "selection.h"

struct doctor {
    struct health *health;
    struct map rows; /* (object, cut) to index plus one */
};

static void blame(struct doctor *doctor, struct object *object, enum stack_cut cut,
                  const struct tally *tally)
{
    struct health *health = doctor->health;
    uint64_t key = (object ? object_id(object) + UINT64_C(1) : 0) * STACK_CUT_COUNT + cut;
    if (!map_get(&doctor->rows, key)) {
        struct advice advice = cut ? object_cut_advice(object, cut) : object_name_advice(object);
        vec_push(&health->rows,
                 (struct health_row){.object = object, .cut = cut, .advice = advice});
        map_put(&doctor->rows, key, health->rows.count);
    }
    amount_add(&health->rows.items[map_get(&doctor->rows, key) - 1].amount, tally_amount(tally));
}

/* The object in which unwinding stopped. */
static struct object *outermost_object(const struct stack_trie *trie, uint32_t stack)
{
    while (trie->nodes.items[stack].parent >= MARK_COUNT)
        stack = trie->nodes.items[stack].parent;
    return trie->locations.items[trie->nodes.items[stack].location].object;
}

static int compare_rows(const void *left, const void *right)
{
    const struct health_row *a = left, *b = right;
    int order = ORDER(b->amount.weight, a->amount.weight);
    return order ? order : ORDER(a->cut, b->cut);
}

void query_health(struct profile *profile, const struct query *query, struct health *health)
{
    *health = (struct health){0};
    struct query whole = {.event = query->event, .window = query->window, .states = query->states};
    struct doctor doctor = {.health = health};
    struct selection selection;
    selection_begin(&selection, profile, &whole);
    selection.spares_kernel = query->hide_kernel;
    selection_pick(&selection);
    vec_each (pick, &selection.picks) {
        const struct tally *tally = pick->tally;
        if (tally->key.cut)
            blame(&doctor, outermost_object(&profile->trie, tally->key.stack), tally->key.cut,
                  tally);
        if (selection_is_unnamed(&selection, pick))
            blame(&doctor, profile->trie.locations.items[pick->leaf].object, STACK_WHOLE, tally);
    }
    selection_end(&selection, &health->totals);
    vec_sort(&health->rows, compare_rows);
    map_free(&doctor.rows);
}

void health_free(struct health *health)
{
    vec_free(&health->rows);
}
