#include "dense_tree.h"

#define WORD_BITS 64

static uint64_t bit(size_t index)
{
    return UINT64_C(1) << (index % WORD_BITS);
}

static size_t lowest(uint64_t bits)
{
    return (size_t)__builtin_ctzll(bits);
}

static size_t highest(uint64_t bits)
{
    return WORD_BITS - 1 - (size_t)__builtin_clzll(bits);
}

static size_t section_count(const struct dense_tree *dense)
{
    return dense->selection->history->trie.nodes.count / WORD_BITS / WORD_BITS + 1;
}

static void mark(struct dense_tree *dense, size_t node)
{
    dense->node_bits[node / WORD_BITS] |= bit(node);
    dense->word_bits[node / WORD_BITS / WORD_BITS] |= bit(node / WORD_BITS);
}

/* Returns the number of its marked nodes. */
static size_t mark_parents_of_word(struct dense_tree *dense, size_t word)
{
    const struct stack_node *nodes = dense->selection->nodes + word * WORD_BITS;
    uint64_t marked = dense->node_bits[word];
    size_t count = 0;
    for (uint64_t left = marked; left; count++) {
        size_t at = highest(left), parent = nodes[at].parent;
        if (parent / WORD_BITS == word)
            marked |= bit(parent);
        else
            mark(dense, parent);
        left = marked & (bit(at) - 1);
    }
    dense->node_bits[word] = marked;
    return count;
}

static size_t mark_ancestors(struct dense_tree *dense)
{
    size_t count = 0;
    for (size_t section = section_count(dense); section--;) {
        for (uint64_t left = dense->word_bits[section]; left;) {
            size_t at = highest(left);
            count += mark_parents_of_word(dense, section * WORD_BITS + at);
            left = dense->word_bits[section] & (bit(at) - 1);
        }
    }
    return count;
}

static uint32_t add_nodes(struct dense_tree *dense, uint32_t parent, uint32_t location)
{
    uint32_t labels[MAX_INLINE_DEPTH];
    size_t count = dense->labeller
                       ? dense->labeller(dense->context, location, labels)
                       : frame_view_functions(&dense->selection->view, location, labels);
    struct dense_node *nodes =
        scratch_reserve(dense->selection->scratch, &dense->nodes, dense->nodes.count + count);
    for (size_t i = 0; i < count; i++) {
        nodes[dense->nodes.count] = (struct dense_node){parent, labels[i]};
        parent = (uint32_t)dense->nodes.count++;
    }
    return parent;
}

/* Leaves each marked node's innermost node in its note. */
static void add_word(struct dense_tree *dense, size_t word)
{
    struct selection *selection = dense->selection;
    struct stack_node *nodes = selection->history->trie.nodes.items;
    const struct query *query = selection->query;
    bool one_step_each =
        !dense->labeller && !query->inline_frames && !query->hide_kernel && !query->hide_user;
    if (dense->reached)
        dense->reached[word] |= dense->node_bits[word];
    for (uint64_t left = dense->node_bits[word]; left; left &= left - 1) {
        struct stack_node *node = &nodes[word * WORD_BITS + lowest(left)];
        uint32_t parent = nodes[node->parent].note;
        if (one_step_each) {
            uint32_t function = symbolizer_name(selection->symbolizer, node->location).function;
            node->note = (uint32_t)dense->nodes.count++;
            dense->nodes.items[node->note] = (struct dense_node){parent, function};
        } else {
            node->note = add_nodes(dense, parent, node->location);
        }
    }
    dense->node_bits[word] = 0;
}

void dense_tree_build(struct dense_tree *dense, const struct pick *picks, size_t count)
{
    struct scratch *scratch = dense->selection->scratch;
    struct stack_node *nodes = dense->selection->history->trie.nodes.items;
    size_t sections = section_count(dense);
    dense->selection->cache->tree.cache_key = 0; /* its notes are overwritten */
    if (!dense->node_bits) {
        dense->word_bits = scratch_zeroed(scratch, sections, sizeof(uint64_t));
        dense->node_bits = scratch_zeroed(scratch, sections * WORD_BITS, sizeof(uint64_t));
    }
    uint32_t *ends = scratch_reserve(scratch, &dense->ends, count);
    dense->ends.count = count;
    for (size_t i = 0; i < count; i++)
        mark(dense, ends[i] = picks[i].stack);
    size_t marked = mark_ancestors(dense);

    scratch_reserve(scratch, &dense->nodes, marked + 1)[0] = (struct dense_node){0};
    dense->nodes.count = 1;
    nodes[MARK_ROOT].note = 0;
    dense->node_bits[0] &= ~bit(MARK_ROOT);
    for (size_t section = 0; section < sections; section++)
        for (uint64_t *words = &dense->word_bits[section]; *words; *words &= *words - 1)
            add_word(dense, section * WORD_BITS + lowest(*words));
    for (size_t i = 0; i < count; i++)
        ends[i] = nodes[ends[i]].note;
}
