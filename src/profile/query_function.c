/* Where a function recurs, its caller is that of its outermost call and its callee that of its
 * innermost, so that each sample counts once on either side. */
#include "kept_outline.h"
#include "source_text.h"

#include <string.h>

/* What a step's path tells of the function. Both are steps. */
struct relation {
    uint32_t outermost; /* its first call; 0 before that */
    uint32_t callee;    /* what its latest call called; 0 at that call itself */
};

struct neighbour_sums {
    struct amount as_caller, as_callee;
    uint32_t next;
    uint64_t next_weight;
};

struct examiner {
    struct selection selection;
    struct outline outline;
    const struct function *function;
    struct function_details *details;
    struct neighbour_sums *sums; /* by function */
    struct map caller_pairs;     /* (caller, its caller) to weight */
    struct map line_indexes;     /* (file, line) to index plus one */
};

static struct relation *relate(const struct outline *outline, uint32_t function)
{
    const struct step *steps = outline->steps.items;
    struct relation *relations =
        scratch_take(outline->selection->scratch, outline->steps.count, sizeof *relations);
    relations[0] = (struct relation){0};
    for (uint32_t at = 1; at < outline->steps.count; at++) {
        struct relation relation = relations[steps[at].parent];
        if (steps[at].label == function)
            relation = (struct relation){relation.outermost ? relation.outermost : at, 0};
        else if (relation.outermost && !relation.callee)
            relation.callee = at;
        relations[at] = relation;
    }
    return relations;
}

static void count_caller(struct examiner *examiner, uint32_t caller_step, struct amount amount)
{
    const struct step *steps = examiner->outline.steps.items;
    uint32_t caller = steps[caller_step].label, next = steps[steps[caller_step].parent].label;
    struct neighbour_sums *sums = &examiner->sums[caller];
    amount_add(&sums->as_caller, amount);
    /* The leader's weight is kept out of the map, which most samples then never touch. */
    if (next == sums->next) {
        sums->next_weight += amount.weight;
        return;
    }
    uint64_t pair = (uint64_t)caller << 32;
    uint64_t weight = map_get(&examiner->caller_pairs, pair | next) + amount.weight;
    if (weight > sums->next_weight) {
        if (sums->next_weight)
            map_put(&examiner->caller_pairs, pair | sums->next, sums->next_weight);
        sums->next = next;
        sums->next_weight = weight;
    } else if (weight) {
        map_put(&examiner->caller_pairs, pair | next, weight);
    }
}

static void count_line(struct examiner *examiner, uint32_t leaf, struct amount amount)
{
    struct naming *naming = examiner->selection.naming;
    const struct site *sites;
    size_t count = naming_sites(naming, leaf, &sites);
    struct site site = sites[count - 1];
    if (!site.file)
        return;
    struct function_details *details = examiner->details;
    uint64_t key = (uint64_t)site.file << 32 | site.line;
    if (!map_get(&examiner->line_indexes, key)) {
        const char *file = string_pool_text(&naming->strings, site.file);
        vec_push(&details->lines, (struct hot_line){.file = file, .line = site.line});
        map_put(&examiner->line_indexes, key, details->lines.count);
    }
    amount_add(&details->lines.items[map_get(&examiner->line_indexes, key) - 1].self, amount);
}

static void count_picks(struct examiner *examiner)
{
    const struct outline *outline = &examiner->outline;
    struct relation *relations = relate(outline, examiner->function->id);
    for (size_t i = 0; i < outline->ends.count; i++) {
        const struct pick *pick = &examiner->selection.picks.items[i];
        struct relation relation = relations[outline->ends.items[i]];
        if (!relation.outermost)
            continue;
        struct amount amount = tally_amount(pick->tally);
        amount_add(&examiner->details->total, amount);
        count_caller(examiner, outline->steps.items[relation.outermost].parent, amount);
        if (selection_leaf_function(&examiner->selection, pick->leaf) == examiner->function->id) {
            amount_add(&examiner->details->self, amount);
            count_line(examiner, pick->leaf, amount);
        } else {
            amount_add(&examiner->sums[outline->steps.items[relation.callee].label].as_callee,
                       amount);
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

static void list_neighbours(const struct examiner *examiner, uint32_t function_count)
{
    const struct naming *naming = examiner->selection.naming;
    for (uint32_t id = 1; id < function_count; id++) {
        const struct neighbour_sums *sums = &examiner->sums[id];
        const struct function *next = sums->next ? naming_function(naming, sums->next) : NULL;
        if (!amount_is_zero(sums->as_caller))
            vec_push(&examiner->details->callers,
                     (struct neighbour){naming_function(naming, id), next, sums->as_caller});
        if (!amount_is_zero(sums->as_callee))
            vec_push(&examiner->details->callees,
                     (struct neighbour){naming_function(naming, id), NULL, sums->as_callee});
    }
}

static void read_line_texts(struct function_details *details, struct object *object)
{
    struct hot_line *lines = details->lines.items;
    size_t count = MIN(details->lines.count, HOT_LINE_TEXTS);
    bool tried[HOT_LINE_TEXTS] = {0};
    for (size_t i = 0; i < count; i++) {
        if (tried[i])
            continue;
        struct source_text text;
        source_text_open(&text, object, lines[i].file);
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
    *details = (struct function_details){0};
    struct query present = *query;
    present.has_baseline = false;
    struct examiner examiner = {
        .outline.selection = &examiner.selection, .function = function, .details = details};
    selection_begin(&examiner.selection, profile, &present);
    selection_pick(&examiner.selection);
    kept_outline_use(&examiner.outline);
    uint32_t function_count = (uint32_t)profile->naming.functions.count;
    examiner.sums = mem_zalloc(function_count, sizeof *examiner.sums);
    count_picks(&examiner);
    list_neighbours(&examiner, function_count);
    details->loading = naming_is_loading(&profile->naming);
    selection_end(&examiner.selection, NULL);

    vec_sort(&details->callers, compare_neighbours);
    vec_sort(&details->callees, compare_neighbours);
    vec_sort(&details->lines, compare_lines);
    read_line_texts(details, function->object);
    free(examiner.sums);
    map_free(&examiner.caller_pairs);
    map_free(&examiner.line_indexes);
}

void function_details_free(struct function_details *details)
{
    vec_each (line, &details->lines)
        free(line->text);
    vec_free(&details->callers);
    vec_free(&details->callees);
    vec_free(&details->lines);
}
