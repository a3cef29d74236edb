/* Where a function recurs, its caller is that of its outermost call and its callee that of its
 * innermost, so that each sample counts once on either side. */
#include "cached_tree.h"
#include "result_refs.h"
#include "source_text.h"

#include <string.h>

/* What a node's path tells of the function. Both are nodes. */
struct relation {
    uint32_t outermost; /* its first call; 0 before that */
    uint32_t callee;    /* what its latest call called; 0 at that call itself */
};

struct neighbour_sums {
    struct amount as_caller, as_callee;
    uint32_t next;
    uint64_t next_weight;
};

struct details_builder {
    struct selection selection;
    struct dense_tree dense;
    const struct function *function;
    struct function_details *details;
    struct neighbour_sums *sums; /* by function */
    struct map caller_pairs;     /* (caller, its caller) to weight */
    struct map line_indexes;     /* (file, line) to index plus one */
    struct map file_objects; /* a line's file, by address, to a referenced object that names it */
};

static struct relation *relate(const struct dense_tree *dense, uint32_t function)
{
    const struct dense_node *nodes = dense->nodes.items;
    struct relation *relations =
        scratch_take(dense->selection->scratch, dense->nodes.count, sizeof *relations);
    relations[0] = (struct relation){0};
    for (uint32_t at = 1; at < dense->nodes.count; at++) {
        struct relation relation = relations[nodes[at].parent];
        if (nodes[at].label == function)
            relation = (struct relation){relation.outermost ? relation.outermost : at, 0};
        else if (relation.outermost && !relation.callee)
            relation.callee = at;
        relations[at] = relation;
    }
    return relations;
}

static void count_caller(struct details_builder *builder, uint32_t caller_node,
                         struct amount amount)
{
    const struct dense_node *nodes = builder->dense.nodes.items;
    uint32_t caller = nodes[caller_node].label, next = nodes[nodes[caller_node].parent].label;
    struct neighbour_sums *sums = &builder->sums[caller];
    amount_add(&sums->as_caller, amount);
    /* The hottest's weight is kept out of the map, which most samples then never touch. */
    if (next == sums->next) {
        sums->next_weight += amount.weight;
        return;
    }
    uint64_t pair = (uint64_t)caller << 32;
    uint64_t weight = map_get(&builder->caller_pairs, pair | next) + amount.weight;
    if (weight > sums->next_weight) {
        if (sums->next_weight)
            map_put(&builder->caller_pairs, pair | sums->next, sums->next_weight);
        sums->next = next;
        sums->next_weight = weight;
    } else if (weight) {
        map_put(&builder->caller_pairs, pair | next, weight);
    }
}

static void count_line(struct details_builder *builder, uint32_t leaf, struct amount amount)
{
    struct symbolizer *symbolizer = builder->selection.symbolizer;
    const struct site *sites;
    size_t count = symbolizer_sites(symbolizer, leaf, &sites);
    struct site site = sites[count - 1];
    if (!site.file)
        return;
    struct function_details *details = builder->details;
    uint64_t key = (uint64_t)site.file << 32 | site.line;
    if (!map_get(&builder->line_indexes, key)) {
        const char *file = result_keep_text(
            details->refs, string_pool_text(&symbolizer->functions.strings, site.file));
        if (!map_get(&builder->file_objects, (uintptr_t)file)) {
            struct object *object = symbolizer->trie->locations.items[leaf].object;
            object_ref(object);
            map_put_pointer(&builder->file_objects, (uintptr_t)file, object);
        }
        vec_push(&details->lines, (struct hot_line){.file = file, .line = site.line});
        map_put(&builder->line_indexes, key, details->lines.count);
    }
    amount_add(&details->lines.items[map_get(&builder->line_indexes, key) - 1].self, amount);
}

static void count_picks(struct details_builder *builder)
{
    const struct dense_tree *dense = &builder->dense;
    struct relation *relations = relate(dense, builder->function->id);
    for (size_t i = 0; i < dense->ends.count; i++) {
        const struct pick *pick = &builder->selection.picks.items[i];
        struct relation relation = relations[dense->ends.items[i]];
        if (!relation.outermost)
            continue;
        struct amount amount = entry_amount(pick->entry);
        amount_add(&builder->details->total, amount);
        uint32_t reason = selection_reason(&builder->selection, pick->entry);
        if (mark_is_reason(reason))
            amount_add(&builder->details->reasons[reason - MARK_BLOCKED], amount);
        count_caller(builder, dense->nodes.items[relation.outermost].parent, amount);
        if (frame_view_leaf_function(&builder->selection.view, pick->leaf) ==
            builder->function->id) {
            amount_add(&builder->details->self, amount);
            count_line(builder, pick->leaf, amount);
        } else {
            amount_add(&builder->sums[dense->nodes.items[relation.callee].label].as_callee, amount);
        }
    }
}

static int compare_neighbours(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;
    int order = ORDER(b->amount.weight, a->amount.weight);
    return order ? order : strcmp(a->function->name, b->function->name);
}

static int compare_lines(const void *left, const void *right)
{
    const struct hot_line *a = left, *b = right;
    int order = ORDER(b->self.weight, a->self.weight);
    return order ? order : ORDER(a->line, b->line);
}

static const struct function *keep_function(const struct details_builder *builder, uint32_t id)
{
    return id ? result_keep_function(builder->details->refs,
                                     symbolizer_function(builder->selection.symbolizer, id))
              : NULL;
}

static void list_neighbours(const struct details_builder *builder, uint32_t function_count)
{
    for (uint32_t id = 1; id < function_count; id++) {
        const struct neighbour_sums *sums = &builder->sums[id];
        if (!amount_is_zero(sums->as_caller))
            vec_push(&builder->details->callers,
                     (struct neighbour){keep_function(builder, id),
                                        keep_function(builder, sums->next), sums->as_caller});
        if (!amount_is_zero(sums->as_callee))
            vec_push(&builder->details->callees,
                     (struct neighbour){keep_function(builder, id), NULL, sums->as_callee});
    }
}

static void read_line_texts(struct function_details *details, const struct map *file_objects)
{
    struct hot_line *lines = details->lines.items;
    size_t count = MIN(details->lines.count, HOT_LINE_TEXTS);
    bool tried[HOT_LINE_TEXTS] = {0};
    for (size_t i = 0; i < count; i++) {
        if (tried[i])
            continue;
        struct source_text text;
        source_text_open(&text, map_get_pointer(file_objects, (uintptr_t)lines[i].file),
                         lines[i].file);
        for (size_t j = i; j < count; j++) {
            if (lines[j].file == lines[i].file) {
                lines[j].text = source_text_line(&text, lines[j].line);
                tried[j] = true;
            }
        }
        source_text_close(&text);
    }
}

void query_function(struct profile *profile, const struct query *query,
                    const struct function *function, struct function_details *details)
{
    *details = (struct function_details){.refs = result_refs_new()};
    struct query present = *query;
    present.has_baseline = false;
    struct details_builder builder = {
        .dense.selection = &builder.selection, .function = function, .details = details};
    selection_begin(&builder.selection, profile, &present);
    selection_pick(&builder.selection);
    cached_tree_use(&builder.dense);
    uint32_t function_count = (uint32_t)builder.selection.symbolizer->functions.all.count;
    builder.sums = mem_zalloc(function_count, sizeof *builder.sums);
    count_picks(&builder);
    list_neighbours(&builder, function_count);
    details->loading = symbolizer_is_loading(builder.selection.symbolizer);
    bool has_blocked = builder.selection.totals.states[STATE_BLOCKED].weight;
    selection_end(&builder.selection, NULL);
    if (has_blocked)
        query_wakers(profile, query, function, &details->wakers);

    vec_sort(&details->callers, compare_neighbours);
    vec_sort(&details->callees, compare_neighbours);
    vec_sort(&details->lines, compare_lines);
    read_line_texts(details, &builder.file_objects);
    map_each (slot, &builder.file_objects)
        object_unref(map_get_pointer(&builder.file_objects, slot->key));
    map_free(&builder.file_objects);
    free(builder.sums);
    map_free(&builder.caller_pairs);
    map_free(&builder.line_indexes);
}

void function_details_free(struct function_details *details)
{
    vec_each (line, &details->lines)
        free(line->text);
    waker_list_free(&details->wakers);
    vec_free(&details->callers);
    vec_free(&details->callees);
    vec_free(&details->lines);
    result_refs_free(details->refs);
    details->refs = NULL;
}
