#include "code_hits.h"

#include "../query/dense_tree.h"

#include <string.h>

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
    for (size_t i = frame_view_functions(&selection->view, location, ids); i--;) {
        if (ids[i] != finder->function->id)
            continue;
        struct frame frame = selection->history->trie.locations.items[location];
        if (object_kind(frame.object) == OBJECT_SCRIPT)
            frame.address = script_line(frame.address);
        object_ref(frame.object);
        vec_push(&finder->hits->all,
                 (struct code_hit){.object = frame.object, .address = frame.address});
        return (uint32_t)finder->hits->all.count;
    }
    return ELSEWHERE;
}

/* Leaves only the function's own frames in the dense tree, labelled with their hits. */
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
static void count_calls(struct code_hits *hits, const struct dense_tree *dense,
                        const struct amount *below)
{
    const struct dense_node *nodes = dense->nodes.items;
    uint32_t *counted_for = mem_zalloc(hits->all.count, sizeof *counted_for);
    for (uint32_t end = 1; end < dense->nodes.count; end++) {
        for (uint32_t at = end; at && !amount_is_zero(below[end]); at = nodes[at].parent) {
            if (counted_for[nodes[at].label] != end)
                amount_add(&hits->all.items[nodes[at].label].calls, below[end]);
            counted_for[nodes[at].label] = end;
        }
    }
    free(counted_for);
}

static void count_picks(struct hit_finder *finder, const struct dense_tree *dense)
{
    struct code_hits *hits = finder->hits;
    struct amount *below = mem_zalloc(dense->nodes.count, sizeof *below);
    for (size_t i = 0; i < dense->ends.count; i++) {
        const struct pick *pick = &finder->selection.picks.items[i];
        struct amount amount = entry_amount(pick->entry);
        uint32_t at = dense->ends.items[i];
        if (!at)
            continue;
        amount_add(&hits->total, amount);
        if (frame_view_leaf_function(&finder->selection.view, pick->leaf) == finder->function->id) {
            amount_add(&hits->self, amount);
            amount_add(&hits->all.items[dense->nodes.items[at].label].self, amount);
            at = dense->nodes.items[at].parent;
        }
        amount_add(&below[at], amount);
    }
    count_calls(hits, dense, below);
    free(below);
}

/* Only objects that may hold the function are asked, since asking loads their names. */
static void find_any_hit(struct hit_finder *finder)
{
    const struct stack_trie *trie = &finder->selection.history->trie;
    const struct function *function = finder->function;
    for (uint32_t id = MARK_COUNT; id < trie->locations.count && !finder->hits->all.count; id++) {
        const struct object *object = trie->locations.items[id].object;
        if (function->kind == FUNCTION_KERNEL ? object_kind(object) == OBJECT_KERNEL
                                              : strcmp(object_name(object), function->module) == 0)
            add_hit(finder, id);
    }
}

static int compare_hits(const void *left, const void *right)
{
    const struct code_hit *a = left, *b = right;
    return a->object == b->object ? ORDER(a->address, b->address)
                                  : ORDER(object_id(a->object), object_id(b->object));
}

/* A script's line has one location where it was inlined, and another where it was not. */
static void merge_equal_hits(struct code_hits *hits)
{
    size_t kept = 0;
    vec_each (hit, &hits->all) {
        struct code_hit *last = kept ? &hits->all.items[kept - 1] : NULL;
        if (last && compare_hits(last, hit) == 0) {
            amount_add(&last->self, hit->self);
            amount_add(&last->calls, hit->calls);
            object_unref(hit->object);
        } else {
            hits->all.items[kept++] = *hit;
        }
    }
    hits->all.count = kept;
}

/* A function of several builds is listed as it is in the one that ran most. */
static void keep_heaviest_object(struct code_hits *hits)
{
    struct object *heaviest = NULL, *object = NULL;
    uint64_t most = 0, weight = 0;
    vec_each (hit, &hits->all) {
        weight = (hit->object == object ? weight : 0) + hit->self.weight + hit->calls.weight;
        object = hit->object;
        if (weight >= most) {
            most = weight;
            heaviest = object;
        }
    }
    size_t kept = 0;
    vec_each (hit, &hits->all) {
        if (hit->object == heaviest)
            hits->all.items[kept++] = *hit;
        else
            object_unref(hit->object);
    }
    hits->all.count = kept;
}

void code_hits_find(struct profile *profile, const struct query *query,
                    const struct function *function, struct code_hits *hits)
{
    *hits = (struct code_hits){0};
    struct query present = *query;
    present.has_baseline = false;
    struct hit_finder finder = {.function = function, .hits = hits};
    struct dense_tree dense = {
        .selection = &finder.selection, .labeller = label_hit, .context = &finder};
    selection_begin(&finder.selection, profile, &present);
    selection_pick(&finder.selection);
    finder.hit_of_location =
        mem_zalloc(finder.selection.history->trie.locations.count, sizeof(uint32_t));
    dense_tree_build(&dense, finder.selection.picks.items, finder.selection.picks.count);
    count_picks(&finder, &dense);
    find_any_hit(&finder);
    hits->loading = symbolizer_is_loading(finder.selection.symbolizer);
    selection_end(&finder.selection, NULL);
    vec_sort(&hits->all, compare_hits);
    merge_equal_hits(hits);
    if (function->kind != FUNCTION_JIT)
        keep_heaviest_object(hits);
    free(finder.hit_of_location);
}

void code_hits_free(struct code_hits *hits)
{
    vec_each (hit, &hits->all)
        object_unref(hit->object);
    vec_free(&hits->all);
}
