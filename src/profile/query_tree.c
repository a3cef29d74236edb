/* A tree node stands for some steps of the outline, each held by a walker. Giving the node its
 * children means moving its walkers on, down or up, and sorting them by function. The heaviest node
 * goes first, so that the work ends when the tree is as large as asked. */
#include "kept_outline.h"

struct extra_weights {
    uint64_t baseline, waiting;
};

struct fork {
    uint32_t first_child, next_sibling;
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
    /* By step. Top-down, the weights include all that lies below. */
    struct amount *amounts;
    struct extra_weights *extras; /* NULL where there are none */
    struct fork *forks;           /* NULL bottom-up */

    uint32_t *node_of_function;
    VEC(struct walker) walkers, moved;
    VEC(struct walker_range) ranges; /* by node */
    VEC(struct candidate) heap;
};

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
    const struct fork *forks = grower->forks;
    grower->moved.count = 0;
    for (size_t i = 0; i < range.count; i++) {
        struct walker walker = grower->walkers.items[range.first + i];
        if (forks) {
            for (uint32_t at = forks[walker.step].first_child; at; at = forks[at].next_sibling)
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
    struct tree_node *node = &grower->tree->nodes.items[id];
    struct amount self = grower->amounts[walker.origin];
    amount_add(&node->total, self);
    if (grower->extras) {
        node->baseline_weight += grower->extras[walker.origin].baseline;
        node->waiting_weight += grower->extras[walker.origin].waiting;
    }
    const struct fork *forks = grower->forks;
    if (forks) {
        for (uint32_t at = forks[walker.step].first_child; at; at = forks[at].next_sibling) {
            self.samples -= grower->amounts[at].samples;
            self.weight -= grower->amounts[at].weight;
            node->pruned = true;
        }
    } else if (grower->outline.steps.items[walker.step].parent) {
        self = (struct amount){0};
        node->pruned = true;
    }
    amount_add(&node->self, self);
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
        scratch_reserve(grower->selection.scratch, &grower->walkers, grower->walkers.count);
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

static void *zeroed_by_step(const struct grower *grower, size_t size)
{
    return scratch_zeroed(grower->selection.scratch, grower->outline.steps.count, size);
}

/* For each step, where a stack that ends in it enters the tree. */
static uint32_t *find_entrances(const struct grower *grower)
{
    const struct function *zoomed = zoomed_function(grower->selection.query);
    const struct step *steps = grower->outline.steps.items;
    uint32_t *entrances = zeroed_by_step(grower, sizeof *entrances);
    for (uint32_t at = 1; at < grower->outline.steps.count; at++) {
        uint32_t above = entrances[steps[at].parent];
        bool fits = !zoomed || steps[at].label == zoomed->id;
        entrances[at] = fits && (!grower->forks || !above) ? at : above;
    }
    return entrances;
}

static void count_pick(struct grower *grower, uint32_t step, const struct pick *pick)
{
    struct tree_node *root = &grower->tree->nodes.items[0];
    uint64_t weight = pick->tally->weight;
    if (!grower->extras && (pick->in_baseline || pick->tally->key.state != STATE_RUNNING))
        grower->extras = zeroed_by_step(grower, sizeof *grower->extras);
    if (pick->in_baseline) {
        grower->extras[step].baseline += weight;
        root->baseline_weight += weight;
        return;
    }
    amount_add(&grower->amounts[step], tally_amount(pick->tally));
    amount_add(&root->total, tally_amount(pick->tally));
    if (pick->tally->key.state != STATE_RUNNING) {
        grower->extras[step].waiting += weight;
        root->waiting_weight += weight;
    }
}

static void place_walkers(struct grower *grower)
{
    const struct outline *outline = &grower->outline;
    uint32_t *entrances = find_entrances(grower);
    bool *placed = zeroed_by_step(grower, sizeof *placed);
    for (size_t i = 0; i < outline->ends.count; i++) {
        uint32_t end = outline->ends.items[i], entrance = entrances[end];
        count_pick(grower, grower->forks ? end : entrance, &grower->selection.picks.items[i]);
        if (!placed[entrance])
            vec_push(&grower->moved, (struct walker){entrance, entrance});
        placed[entrance] = true;
    }
}

static void prepare_descent(struct grower *grower)
{
    for (uint32_t at = (uint32_t)grower->outline.steps.count; --at;) {
        uint32_t parent = grower->outline.steps.items[at].parent;
        if (amount_is_zero(grower->amounts[at]) && !(grower->extras && grower->extras[at].baseline))
            continue;
        amount_add(&grower->amounts[parent], grower->amounts[at]);
        if (grower->extras) {
            grower->extras[parent].baseline += grower->extras[at].baseline;
            grower->extras[parent].waiting += grower->extras[at].waiting;
        }
        grower->forks[at].next_sibling = grower->forks[parent].first_child;
        grower->forks[parent].first_child = at;
    }
}

void query_tree(struct profile *profile, const struct query *query, bool bottom_up,
                struct tree *tree)
{
    *tree = (struct tree){0};
    struct grower grower = {.outline.selection = &grower.selection, .tree = tree};
    selection_begin(&grower.selection, profile, query);
    selection_pick(&grower.selection);
    kept_outline_use(&grower.outline);
    grower.amounts = zeroed_by_step(&grower, sizeof *grower.amounts);
    grower.forks = bottom_up ? NULL : zeroed_by_step(&grower, sizeof *grower.forks);
    grower.node_of_function =
        scratch_zeroed(&profile->scratch, profile->naming.functions.count, sizeof(uint32_t));
    vec_push(&tree->nodes, (struct tree_node){0});
    vec_push(&grower.ranges, (struct walker_range){0});

    place_walkers(&grower);
    if (!bottom_up)
        prepare_descent(&grower);
    branch(&grower, 0);
    /* The root's children are always there, however many. */
    size_t most = tree->nodes.count + (query->max_tree_nodes ? query->max_tree_nodes : TREE_NODES);
    while (grower.heap.count && tree->nodes.count < most) {
        uint32_t node = heap_pop(&grower);
        move_walkers(&grower, grower.ranges.items[node]);
        branch(&grower, node);
    }

    selection_end(&grower.selection, &tree->totals);
    vec_free(&grower.moved);
    vec_free(&grower.ranges);
    vec_free(&grower.heap);
}

void tree_free(struct tree *tree)
{
    vec_free(&tree->nodes);
}
