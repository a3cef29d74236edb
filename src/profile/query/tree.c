/* A tree node stands for some nodes of the dense tree, each held by a walker. Giving the node its
 * children means moving its walkers on, down or up, and sorting them by function. The heaviest node
 * goes first, so that the work ends when the tree is as large as asked. */
#include "cached_tree.h"
#include "result_refs.h"

struct extra_weights {
    uint64_t baseline, waiting;
};

struct child_links {
    uint32_t first_child, next_sibling;
};

struct tree_walker {
    uint32_t dense_node;
    uint32_t origin; /* the node whose weights it carries */
};

struct walker_range {
    size_t first, count;
};

struct tree_candidate {
    uint64_t weight;
    uint32_t node;
};

struct tree_builder {
    struct selection selection;
    struct dense_tree dense;
    struct tree *tree;
    /* By node. Top-down, the weights include all that lies below. */
    struct amount *amounts;
    struct extra_weights *extras; /* NULL where there are none */
    struct child_links *links;    /* NULL bottom-up */

    uint32_t *node_of_function;
    VEC(struct tree_walker) walkers, moved;
    VEC(struct walker_range) ranges; /* by node */
    VEC(struct tree_candidate) heap;
};

static void heap_push(struct tree_builder *builder, struct tree_candidate candidate)
{
    size_t at = builder->heap.count++;
    struct tree_candidate *heap = vec_reserve(&builder->heap, builder->heap.count);
    for (; at && heap[(at - 1) / 2].weight < candidate.weight; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = candidate;
}

static uint32_t heap_pop(struct tree_builder *builder)
{
    struct tree_candidate *heap = builder->heap.items, last = heap[--builder->heap.count];
    uint32_t top = heap[0].node;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < builder->heap.count; at = child) {
        child += child + 1 < builder->heap.count && heap[child + 1].weight > heap[child].weight;
        if (heap[child].weight <= last.weight)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}

static void move_walkers(struct tree_builder *builder, struct walker_range range)
{
    const struct dense_node *nodes = builder->dense.nodes.items;
    const struct child_links *links = builder->links;
    builder->moved.count = 0;
    for (size_t i = 0; i < range.count; i++) {
        struct tree_walker walker = builder->walkers.items[range.first + i];
        if (links) {
            for (uint32_t at = links[walker.dense_node].first_child; at;
                 at = links[at].next_sibling)
                vec_push(&builder->moved, (struct tree_walker){at, at});
        } else if (nodes[walker.dense_node].parent) {
            vec_push(&builder->moved,
                     (struct tree_walker){nodes[walker.dense_node].parent, walker.origin});
        }
    }
}

static uint32_t add_child(struct tree_builder *builder, uint32_t parent, uint32_t function)
{
    struct tree *tree = builder->tree;
    uint32_t id = (uint32_t)tree->nodes.count;
    struct tree_node node = {
        .function = symbolizer_function(builder->selection.symbolizer, function),
        .parent = parent,
        .next_sibling = tree->nodes.items[parent].first_child,
    };
    if (!builder->node_of_function[function])
        result_keep_function(tree->refs, node.function);
    vec_push(&tree->nodes, node);
    vec_push(&builder->ranges, (struct walker_range){0});
    tree->nodes.items[parent].first_child = id;
    return builder->node_of_function[function] = id;
}

static void count_walker(struct tree_builder *builder, uint32_t id, struct tree_walker walker)
{
    struct tree_node *node = &builder->tree->nodes.items[id];
    struct amount self = builder->amounts[walker.origin];
    amount_add(&node->total, self);
    if (builder->extras) {
        node->baseline_weight += builder->extras[walker.origin].baseline;
        node->waiting_weight += builder->extras[walker.origin].waiting;
    }
    const struct child_links *links = builder->links;
    if (links) {
        for (uint32_t at = links[walker.dense_node].first_child; at; at = links[at].next_sibling) {
            self.samples -= builder->amounts[at].samples;
            self.weight -= builder->amounts[at].weight;
            node->pruned = true;
        }
    } else if (builder->dense.nodes.items[walker.dense_node].parent) {
        self = (struct amount){0};
        node->pruned = true;
    }
    amount_add(&node->self, self);
    builder->ranges.items[id].count++;
}

/* The moved walkers become the node's children. */
static void branch(struct tree_builder *builder, uint32_t parent)
{
    const struct dense_node *nodes = builder->dense.nodes.items;
    uint32_t first_child = (uint32_t)builder->tree->nodes.count;
    vec_each (walker, &builder->moved) {
        uint32_t function = nodes[walker->dense_node].label,
                 id = builder->node_of_function[function];
        count_walker(builder, id >= first_child ? id : add_child(builder, parent, function),
                     *walker);
    }
    builder->tree->nodes.items[parent].pruned = false;

    size_t place = builder->ranges.items[parent].first;
    if (builder->moved.count > builder->ranges.items[parent].count) {
        place = builder->walkers.count;
        builder->walkers.count += builder->moved.count;
        scratch_reserve(builder->selection.scratch, &builder->walkers, builder->walkers.count);
    }
    for (uint32_t id = first_child; id < builder->tree->nodes.count; id++) {
        const struct tree_node *node = &builder->tree->nodes.items[id];
        size_t count = builder->ranges.items[id].count;
        builder->ranges.items[id] = (struct walker_range){place, 0};
        place += count;
        if (node->pruned)
            heap_push(builder,
                      (struct tree_candidate){node->total.weight + node->baseline_weight, id});
    }
    vec_each (walker, &builder->moved) {
        struct walker_range *range =
            &builder->ranges.items[builder->node_of_function[nodes[walker->dense_node].label]];
        builder->walkers.items[range->first + range->count++] = *walker;
    }
}

static const struct function *zoomed_function(const struct query *query)
{
    for (size_t i = query->zoom_count; i--;)
        if (query->zooms[i].kind == ZOOM_FUNCTION)
            return query->zooms[i].function;
    return NULL;
}

static void *zeroed_by_dense_node(const struct tree_builder *builder, size_t size)
{
    return scratch_zeroed(builder->selection.scratch, builder->dense.nodes.count, size);
}

/* For each node, where a stack that ends in it enters the tree. */
static uint32_t *find_entrances(const struct tree_builder *builder)
{
    const struct function *zoomed = zoomed_function(builder->selection.query);
    const struct dense_node *nodes = builder->dense.nodes.items;
    uint32_t *entrances = zeroed_by_dense_node(builder, sizeof *entrances);
    for (uint32_t at = 1; at < builder->dense.nodes.count; at++) {
        uint32_t above = entrances[nodes[at].parent];
        bool fits = !zoomed || nodes[at].label == zoomed->id;
        entrances[at] = fits && (!builder->links || !above) ? at : above;
    }
    return entrances;
}

static void count_pick(struct tree_builder *builder, uint32_t dense_node, const struct pick *pick)
{
    struct tree_node *root = &builder->tree->nodes.items[0];
    uint64_t weight = pick->entry->weight;
    if (!builder->extras && (pick->in_baseline || pick->entry->key.state != STATE_RUNNING))
        builder->extras = zeroed_by_dense_node(builder, sizeof *builder->extras);
    if (pick->in_baseline) {
        builder->extras[dense_node].baseline += weight;
        root->baseline_weight += weight;
        return;
    }
    amount_add(&builder->amounts[dense_node], entry_amount(pick->entry));
    amount_add(&root->total, entry_amount(pick->entry));
    if (pick->entry->key.state != STATE_RUNNING) {
        builder->extras[dense_node].waiting += weight;
        root->waiting_weight += weight;
    }
}

static void place_walkers(struct tree_builder *builder)
{
    const struct dense_tree *dense = &builder->dense;
    uint32_t *entrances = find_entrances(builder);
    bool *placed = zeroed_by_dense_node(builder, sizeof *placed);
    for (size_t i = 0; i < dense->ends.count; i++) {
        uint32_t end = dense->ends.items[i], entrance = entrances[end];
        count_pick(builder, builder->links ? end : entrance, &builder->selection.picks.items[i]);
        if (!placed[entrance])
            vec_push(&builder->moved, (struct tree_walker){entrance, entrance});
        placed[entrance] = true;
    }
}

static void prepare_descent(struct tree_builder *builder)
{
    for (uint32_t at = (uint32_t)builder->dense.nodes.count; --at;) {
        uint32_t parent = builder->dense.nodes.items[at].parent;
        if (amount_is_zero(builder->amounts[at]) &&
            !(builder->extras && builder->extras[at].baseline))
            continue;
        amount_add(&builder->amounts[parent], builder->amounts[at]);
        if (builder->extras) {
            builder->extras[parent].baseline += builder->extras[at].baseline;
            builder->extras[parent].waiting += builder->extras[at].waiting;
        }
        builder->links[at].next_sibling = builder->links[parent].first_child;
        builder->links[parent].first_child = at;
    }
}

void query_tree(struct profile *profile, const struct query *query, bool bottom_up,
                struct tree *tree)
{
    *tree = (struct tree){.refs = result_refs_new()};
    struct tree_builder builder = {.dense.selection = &builder.selection, .tree = tree};
    selection_begin(&builder.selection, profile, query);
    selection_pick(&builder.selection);
    cached_tree_use(&builder.dense);
    builder.amounts = zeroed_by_dense_node(&builder, sizeof *builder.amounts);
    builder.links = bottom_up ? NULL : zeroed_by_dense_node(&builder, sizeof *builder.links);
    builder.node_of_function =
        scratch_zeroed(builder.selection.scratch, builder.selection.symbolizer->functions.all.count,
                       sizeof(uint32_t));
    vec_push(&tree->nodes, (struct tree_node){0});
    vec_push(&builder.ranges, (struct walker_range){0});

    place_walkers(&builder);
    if (!bottom_up)
        prepare_descent(&builder);
    branch(&builder, 0);
    /* The root's children are always there, however many. */
    size_t most = tree->nodes.count + (query->max_tree_nodes ? query->max_tree_nodes : TREE_NODES);
    while (builder.heap.count && tree->nodes.count < most) {
        uint32_t node = heap_pop(&builder);
        move_walkers(&builder, builder.ranges.items[node]);
        branch(&builder, node);
    }

    selection_end(&builder.selection, &tree->totals);
    vec_free(&builder.moved);
    vec_free(&builder.ranges);
    vec_free(&builder.heap);
}

void tree_free(struct tree *tree)
{
    vec_free(&tree->nodes);
    result_refs_free(tree->refs);
    tree->refs = NULL;
}
