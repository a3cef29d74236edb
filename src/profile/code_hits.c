#include "code_hits.h"

#include "outline.h"

#define ELSEWHERE UINT32_MAX

struct hit_finder {
    struct selection selection;
    const struct function *function;
    struct code_hits *hits;
    uint32_t *hit_of_location; /* its index plus one, or ELSEWHERE; 0 until asked */
};

static uint32_t add_hit(struct hit_finder *finder, uint32_t location)
{
    struct selection *selection = &finder->selection;
    uint32_t ids[MAX_INLINE_DEPTH];
    for (size_t i = selection_functions(selection, location, ids); i--;) {
        if (ids[i] != finder->function->id)
            continue;
        struct code_hit hit = {
            .address = selection->profile->trie.locations.items[location].address,
            .holder = naming_function(selection->naming, ids[0]),
        };
        vec_push(&finder->hits->all, hit);
        return (uint32_t)finder->hits->all.count;
    }
    return ELSEWHERE;
}

/* Leaves only the function's own frames in the outline, labelled with their hits. */
static size_t label_hit(void *context, uint32_t location, uint32_t labels[MAX_INLINE_DEPTH])
{
    struct hit_finder *finder = context;
    uint32_t *hit = &finder->hit_of_location[location];
    if (!*hit)
        *hit = add_hit(finder, location);
    labels[0] = *hit - 1;
    return *hit != ELSEWHERE;
}

/* A call that recurs counts once in a sample. */
static void count_calls(struct code_hits *hits, const struct outline *outline,
                        const struct amount *below)
{
    const struct step *steps = outline->steps.items;
    uint32_t *counted_for = mem_zalloc(hits->all.count, sizeof *counted_for);
    for (uint32_t end = 1; end < outline->steps.count; end++) {
        for (uint32_t at = end; at && !amount_is_zero(below[end]); at = steps[at].parent) {
            if (counted_for[steps[at].label] != end)
                amount_add(&hits->all.items[steps[at].label].calls, below[end]);
            counted_for[steps[at].label] = end;
        }
    }
    free(counted_for);
}

static void count_picks(struct hit_finder *finder, const struct outline *outline)
{
    struct code_hits *hits = finder->hits;
    struct amount *below = mem_zalloc(outline->steps.count, sizeof *below);
    for (size_t i = 0; i < outline->ends.count; i++) {
        const struct pick *pick = &finder->selection.picks.items[i];
        struct amount amount = tally_amount(pick->tally);
        uint32_t at = outline->ends.items[i];
        if (!at)
            continue;
        amount_add(&hits->total, amount);
        if (selection_leaf_function(&finder->selection, pick->leaf) == finder->function->id) {
            amount_add(&hits->self, amount);
            amount_add(&hits->all.items[outline->steps.items[at].label].self, amount);
            at = outline->steps.items[at].parent;
        }
        amount_add(&below[at], amount);
    }
    count_calls(hits, outline, below);
    free(below);
}

static int compare_hits(const void *left, const void *right)
{
    const struct code_hit *a = left, *b = right;
    return ORDER(a->address, b->address);
}

void code_hits_find(struct profile *profile, const struct query *query,
                    const struct function *function, struct code_hits *hits)
{
    *hits = (struct code_hits){0};
    struct query present = *query;
    present.has_baseline = false;
    struct hit_finder finder = {.function = function, .hits = hits};
    struct outline outline = {
        .selection = &finder.selection, .labeller = label_hit, .context = &finder};
    selection_begin(&finder.selection, profile, &present);
    selection_pick(&finder.selection);
    finder.hit_of_location = mem_zalloc(profile->trie.locations.count, sizeof(uint32_t));
    outline_build(&outline, finder.selection.picks.items, finder.selection.picks.count);
    count_picks(&finder, &outline);
    hits->loading = naming_is_loading(&profile->naming);
    selection_end(&finder.selection, NULL);
    vec_sort(&hits->all, compare_hits);
    free(finder.hit_of_location);
}
