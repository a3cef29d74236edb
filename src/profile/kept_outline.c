#include "kept_outline.h"

#include "digest.h"
#include "recursion.h"

#include <string.h>

#define WORD_BITS 64

void kept_outline_clear(struct kept_outline *kept)
{
    vec_free(&kept->steps);
    vec_free(&kept->recurs);
    vec_free(&kept->held);
    kept->digest = 0;
}

static bool holds(const struct kept_outline *kept, uint32_t node)
{
    return kept->held.items[node / WORD_BITS] >> (node % WORD_BITS) & 1;
}

static void cover_trie(struct kept_outline *kept, const struct stack_trie *trie)
{
    vec_reserve(&kept->held, trie->nodes.count / WORD_BITS + 1);
    while (kept->held.count * WORD_BITS < trie->nodes.count)
        vec_push(&kept->held, 0);
}

static void make(struct kept_outline *kept, struct outline *outline)
{
    const struct selection *selection = outline->selection;
    kept_outline_clear(kept);
    cover_trie(kept, &selection->profile->trie);
    kept->held.items[0] = 1 << MARK_ROOT;
    outline->reached = kept->held.items;
    outline_build(outline, selection->picks.items, selection->picks.count);
    const bool *recurs = recursion_find(&(struct recursion){0}, outline);
    size_t count = outline->steps.count;
    kept->made_steps = kept->steps.count = kept->recurs.count = count;
    kept->made_tallies = selection->tally_count;
    memcpy(vec_reserve(&kept->steps, count + count / 2), outline->steps.items,
           count * sizeof(struct step));
    memcpy(vec_reserve(&kept->recurs, count + count / 2), recurs, count);
}

static uint32_t add_step(struct kept_outline *kept, struct step step, size_t *budget)
{
    uint32_t above = step.parent;
    for (; above && kept->steps.items[above].label != step.label; *budget -= *budget > 0)
        above = kept->steps.items[above].parent;
    vec_push(&kept->steps, step);
    vec_push(&kept->recurs, above != 0);
    return (uint32_t)kept->steps.count - 1;
}

static void add_stack(struct kept_outline *kept, struct selection *selection, uint32_t node,
                      size_t *budget)
{
    struct stack_node *nodes = selection->profile->trie.nodes.items;
    selection->trail.count = 0;
    for (; !holds(kept, node); node = nodes[node].parent)
        vec_push(&selection->trail, node);
    uint32_t step = nodes[node].note, functions[MAX_INLINE_DEPTH];
    for (size_t i = selection->trail.count; i--;) {
        node = selection->trail.items[i];
        size_t count = selection_functions(selection, nodes[node].location, functions);
        for (size_t level = 0; level < count; level++)
            step = add_step(kept, (struct step){step, functions[level]}, budget);
        nodes[node].note = step;
        kept->held.items[node / WORD_BITS] |= UINT64_C(1) << (node % WORD_BITS);
    }
}

/* Returns false where making it afresh is cheaper, now or for the queries to come. */
static bool extend(struct kept_outline *kept, struct outline *outline)
{
    struct selection *selection = outline->selection;
    const struct pick_list *picks = &selection->picks;
    if (selection->tally_count < kept->made_tallies / 2)
        return false;
    cover_trie(kept, &selection->profile->trie);
    uint32_t *ends = scratch_reserve(selection->scratch, &outline->ends, picks->count);
    outline->ends.count = picks->count;
    size_t missing = 0;
    for (size_t i = 0; i < picks->count; i++)
        missing += !holds(kept, ends[i] = picks->items[i].tally->key.stack);
    if (missing > picks->count / 4)
        return false;
    /* Each new step searches its callers, which in very deep stacks costs too much. */
    size_t budget = 8 * kept->made_steps;
    for (size_t i = 0; i < picks->count; i++) {
        if (!holds(kept, ends[i])) {
            if (!budget || kept->steps.count > kept->made_steps + kept->made_steps / 2)
                return false;
            add_stack(kept, selection, ends[i], &budget);
        }
        ends[i] = selection->nodes[ends[i]].note;
    }
    return true;
}

const bool *kept_outline_use(struct outline *outline)
{
    const struct selection *selection = outline->selection;
    struct kept_outline *kept = selection->profile->kept_outline;
    uint64_t digest = digest_frames(selection->query, selection->naming);
    if (kept->digest != digest || !extend(kept, outline))
        make(kept, outline);
    kept->digest = digest;
    outline->steps.items = kept->steps.items;
    outline->steps.count = outline->steps.capacity = kept->steps.count;
    return kept->recurs.items;
}
