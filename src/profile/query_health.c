#include "selection.h"

#include <symtop/text.h>

#include <string.h>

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
        struct health_row row = {.object = object, .cut = cut, .advice = advice};
        text_copy(row.object_name, sizeof row.object_name, object ? object_name(object) : "");
        vec_push(&health->rows, row);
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

static bool same_cause(const struct health_row *a, const struct health_row *b)
{
    return a->cut == b->cut && strcmp(a->advice.cause ? a->advice.cause : "",
                                      b->advice.cause ? b->advice.cause : "") == 0;
}

/* The rows come heaviest first, so a sum has the name and the remedy of its heaviest. */
static void sum_causes(struct health *health)
{
    vec_each (row, &health->rows) {
        size_t at = 0;
        while (at < health->causes.count && !same_cause(&health->causes.items[at], row))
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
    sum_causes(health);
    map_free(&doctor.rows);
}

void health_free(struct health *health)
{
    vec_free(&health->rows);
    vec_free(&health->causes);
}
