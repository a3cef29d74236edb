/* A tree node stands for some steps of the outline, each carried by a walker. Giving the node its
 * children means moving its walkers on, down or up, and sorting them by function. The heaviest node
 * goes first, so that the work ends when the tree is as large as asked. */
#include "outline.h"

struct weights {
    struct amount amount;
    uint64_t baseline, waiting;
};

struct walker {
    uint32_t step;
    uint32_t origin; /* the step whose weights it carries */
};

struct walker_range {
    size_t first, count;
};

struct candidate {
    uint64_t weight;
    uint32_t node;
};

struct grower {
    struct selection selection;
    struct outline outline;
    struct tree *tree;
    bool bottom_up;
    struct weights *weights; /* by step; top-down, with all that lies below */
    struct amount *selves;   /* by step, top-down */
    uint32_t *node_of_function;
    VEC(struct walker) walkers, moved;
    VEC(struct walker_range) ranges; /* by node */
    VEC(struct candidate) heap;
};

static void add_weights(struct weights *sum, const struct weights *more)
{
    amount_add(&sum->amount, more->amount);
    sum->baseline += more->baseline;
    sum->waiting += more->waiting;
}

static void heap_push(struct grower *grower, struct candidate candidate)
{
    size_t at = grower->heap.count++;
    struct candidate *heap = vec_reserve(&grower->heap, grower->heap.count);
    for (; at && heap[(at - 1) / 2].weight < candidate.weight; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = candidate;
}

static uint32_t heap_pop(struct grower *grower)
{
    struct candidate *heap = grower->heap.items, last = heap[--grower->heap.count];
    uint32_t top = heap[0].node;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < grower->heap.count; at = child) {
        child += child + 1 < grower->heap.count && heap[child + 1].weight > heap[child].weight;
        if (heap[child].weight <= last.weight)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}

static void move_walkers(struct grower *grower, struct walker_range range)
{
    const struct step *steps = grower->outline.steps.items;
    grower->moved.count = 0;
    for (size_t i = 0; i < range.count; i++) {
        struct walker walker = grower->walkers.items[range.first + i];
        if (!grower->bottom_up) {
            for (uint32_t at = steps[walker.step].first_child; at; at = steps[at].next_sibling)
                vec_push(&grower->moved, (struct walker){at, at});
        } else if (steps[walker.step].parent) {
            vec_push(&grower->moved, (struct walker){steps[walker.step].parent, walker.origin});
        }
    }
}

static uint32_t add_child(struct grower *grower, uint32_t parent, uint32_t function)
{
    struct tree *tree = grower->tree;
    uint32_t id = (uint32_t)tree->nodes.count;
    struct tree_node node = {
        .function = naming_function(grower->selection.naming, function),
        .parent = parent,
        .next_sibling = tree->nodes.items[parent].first_child,
    };
    vec_push(&tree->nodes, node);
    vec_push(&grower->ranges, (struct walker_range){0});
    tree->nodes.items[parent].first_child = id;
    return grower->node_of_function[function] = id;
}

static void count_walker(struct grower *grower, uint32_t id, struct walker walker)
{
    const struct weights *weights = &grower->weights[walker.origin];
    struct tree_node *node = &grower->tree->nodes.items[id];
    const struct step *step = &grower->outline.steps.items[walker.step];
    amount_add(&node->total, weights->amount);
    node->baseline_weight += weights->baseline;
    node->waiting_weight += weights->waiting;
    node->pruned |= (grower->bottom_up ? step->parent : step->first_child) != 0;
    if (!grower->bottom_up)
        amount_add(&node->self, grower->selves[walker.step]);
    else if (!step->parent)
        amount_add(&node->self, weights->amount);
    grower->ranges.items[id].count++;
}

/* The moved walkers become the node's children. */
static void branch(struct grower *grower, uint32_t parent)
{
    const struct step *steps = grower->outline.steps.items;
    uint32_t first_child = (uint32_t)grower->tree->nodes.count;
    vec_each (walker, &grower->moved) {
        uint32_t function = steps[walker->step].label, id = grower->node_of_function[function];
        count_walker(grower, id >= first_child ? id : add_child(grower, parent, function), *walker);
    }
    grower->tree->nodes.items[parent].pruned = false;

    size_t place = grower->ranges.items[parent].first;
    if (grower->moved.count > grower->ranges.items[parent].count) {
        place = grower->walkers.count;
        grower->walkers.count += grower->moved.count;
        vec_reserve(&grower->walkers, grower->walkers.count);
    }
    for (uint32_t id = first_child; id < grower->tree->nodes.count; id++) {
        const struct tree_node *node = &grower->tree->nodes.items[id];
        size_t count = grower->ranges.items[id].count;
        grower->ranges.items[id] = (struct walker_range){place, 0};
        place += count;
        if (node->pruned)
            heap_push(grower, (struct candidate){node->total.weight + node->baseline_weight, id});
    }
    vec_each (walker, &grower->moved) {
        struct walker_range *range =
            &grower->ranges.items[grower->node_of_function[steps[walker->step].label]];
        grower->walkers.items[range->first + range->count++] = *walker;
    }
}

static const struct function *zoomed_function(const struct query *query)
{
    for (size_t i = query->zoom_count; i--;)
        if (query->zooms[i].kind == ZOOM_FUNCTION)
            return query->zooms[i].function;
    return NULL;
}

/* For each step, where a stack that ends in it enters the tree. */
static uint32_t *find_entrances(const struct grower *grower)
{
    const struct function *zoomed = zoomed_function(grower->selection.query);
    const struct step *steps = grower->outline.steps.items;
    uint32_t *entrances = mem_zalloc(grower->outline.steps.count, sizeof *entrances);
    for (uint32_t at = 1; at < grower->outline.steps.count; at++) {
        uint32_t above = entrances[steps[at].parent];
        bool fits = !zoomed || steps[at].label == zoomed->id;
        entrances[at] = fits && (grower->bottom_up || !above) ? at : above;
    }
    return entrances;
}

static void place_walkers(struct grower *grower)
{
    const struct outline *outline = &grower->outline;
    struct tree_node *root = &grower->tree->nodes.items[0];
    uint32_t *entrances = find_entrances(grower);
    bool *placed = mem_zalloc(outline->steps.count, sizeof *placed);
    for (size_t i = 0; i < outline->ends.count; i++) {
        const struct pick *pick = &grower->selection.picks.items[i];
        uint32_t end = outline->ends.items[i], entrance = entrances[end];
        struct weights weights = {.baseline = pick->tally->weight};
        if (!pick->in_baseline)
            weights = (struct weights){tally_amount(pick->tally), 0,
                                       pick->tally->key.state ? pick->tally->weight : 0};
        add_weights(&grower->weights[grower->bottom_up ? entrance : end], &weights);
        if (!grower->bottom_up)
            amount_add(&grower->selves[end], weights.amount);
        amount_add(&root->total, weights.amount);
        root->baseline_weight += weights.baseline;
        root->waiting_weight += weights.waiting;
        if (!placed[entrance])
            vec_push(&grower->moved, (struct walker){entrance, entrance});
        placed[entrance] = true;
    }
    for (size_t at = outline->steps.count; !grower->bottom_up && --at;)
        add_weights(&grower->weights[outline->steps.items[at].parent], &grower->weights[at]);
    free(entrances);
    free(placed);
}

void query_tree(struct profile *profile, const struct query *query, bool bottom_up,
                struct tree *tree)
{
    *tree = (struct tree){0};
    struct grower grower = {
        .outline.selection = &grower.selection, .tree = tree, .bottom_up = bottom_up};
    selection_begin(&grower.selection, profile, query);
    selection_pick(&grower.selection);
    outline_build(&grower.outline, grower.selection.picks.items, grower.selection.picks.count);
    grower.weights = mem_zalloc(grower.outline.steps.count, sizeof *grower.weights);
    grower.selves = mem_zalloc(bottom_up ? 0 : grower.outline.steps.count, sizeof *grower.selves);
    grower.node_of_function = mem_zalloc(profile->naming.functions.count, sizeof(uint32_t));
    vec_push(&tree->nodes, (struct tree_node){0});
    vec_push(&grower.ranges, (struct walker_range){0});

    place_walkers(&grower);
    branch(&grower, 0);
    /* The root's children are always there, however many. */
    size_t most = tree->nodes.count + (query->max_tree_nodes ? query->max_tree_nodes : TREE_NODES);
    while (grower.heap.count && tree->nodes.count < most) {
        uint32_t node = heap_pop(&grower);
        move_walkers(&grower, grower.ranges.items[node]);
        branch(&grower, node);
    }

    selection_end(&grower.selection, &tree->totals);
    outline_free(&grower.outline);
    free(grower.weights);
    free(grower.selves);
    free(grower.node_of_function);
    vec_free(&grower.walkers);
    vec_free(&grower.moved);
    vec_free(&grower.ranges);
    vec_free(&grower.heap);
}

void tree_free(struct tree *tree)
{
    vec_free(&tree->nodes);
}
