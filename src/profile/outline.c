#include "outline.h"

#include "kept_outline.h"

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

static size_t section_count(const struct outline *outline)
{
    return outline->selection->profile->trie.nodes.count / WORD_BITS / WORD_BITS + 1;
}

static void mark(struct outline *outline, size_t node)
{
    outline->node_bits[node / WORD_BITS] |= bit(node);
    outline->word_bits[node / WORD_BITS / WORD_BITS] |= bit(node / WORD_BITS);
}

/* Returns the number of its marked nodes. */
static size_t mark_parents_of_word(struct outline *outline, size_t word)
{
    const struct stack_node *nodes = outline->selection->nodes + word * WORD_BITS;
    uint64_t marked = outline->node_bits[word];
    size_t count = 0;
    for (uint64_t left = marked; left; count++) {
        size_t at = highest(left), parent = nodes[at].parent;
        if (parent / WORD_BITS == word)
            marked |= bit(parent);
        else
            mark(outline, parent);
        left = marked & (bit(at) - 1);
    }
    outline->node_bits[word] = marked;
    return count;
}

static size_t mark_ancestors(struct outline *outline)
{
    size_t count = 0;
    for (size_t section = section_count(outline); section--;) {
        for (uint64_t left = outline->word_bits[section]; left;) {
            size_t at = highest(left);
            count += mark_parents_of_word(outline, section * WORD_BITS + at);
            left = outline->word_bits[section] & (bit(at) - 1);
        }
    }
    return count;
}

static uint32_t add_steps(struct outline *outline, uint32_t parent, uint32_t location)
{
    uint32_t labels[MAX_INLINE_DEPTH];
    size_t count = outline->labeller ? outline->labeller(outline->context, location, labels)
                                     : selection_functions(outline->selection, location, labels);
    struct step *steps =
        scratch_reserve(outline->selection->scratch, &outline->steps, outline->steps.count + count);
    for (size_t i = 0; i < count; i++) {
        steps[outline->steps.count] = (struct step){parent, labels[i]};
        parent = (uint32_t)outline->steps.count++;
    }
    return parent;
}

/* Leaves each marked node's innermost step in its note. */
static void add_word(struct outline *outline, size_t word)
{
    struct selection *selection = outline->selection;
    struct stack_node *nodes = selection->profile->trie.nodes.items;
    const struct query *query = selection->query;
    bool one_step_each =
        !outline->labeller && !query->inline_frames && !query->hide_kernel && !query->hide_user;
    if (outline->reached)
        outline->reached[word] |= outline->node_bits[word];
    for (uint64_t left = outline->node_bits[word]; left; left &= left - 1) {
        struct stack_node *node = &nodes[word * WORD_BITS + lowest(left)];
        uint32_t parent = nodes[node->parent].note;
        if (one_step_each) {
            uint32_t function = naming_of(selection->naming, node->location).function;
            node->note = (uint32_t)outline->steps.count++;
            outline->steps.items[node->note] = (struct step){parent, function};
        } else {
            node->note = add_steps(outline, parent, node->location);
        }
    }
    outline->node_bits[word] = 0;
}

void outline_build(struct outline *outline, const struct pick *picks, size_t count)
{
    struct scratch *scratch = outline->selection->scratch;
    struct stack_node *nodes = outline->selection->profile->trie.nodes.items;
    size_t sections = section_count(outline);
    outline->selection->profile->kept_outline->digest = 0; /* its notes are overwritten */
    if (!outline->node_bits) {
        outline->word_bits = scratch_zeroed(scratch, sections, sizeof(uint64_t));
        outline->node_bits = scratch_zeroed(scratch, sections * WORD_BITS, sizeof(uint64_t));
    }
    uint32_t *ends = scratch_reserve(scratch, &outline->ends, count);
    outline->ends.count = count;
    for (size_t i = 0; i < count; i++)
        mark(outline, ends[i] = picks[i].tally->key.stack);
    size_t marked = mark_ancestors(outline);

    scratch_reserve(scratch, &outline->steps, marked + 1)[0] = (struct step){0};
    outline->steps.count = 1;
    nodes[MARK_ROOT].note = 0;
    outline->node_bits[0] &= ~bit(MARK_ROOT);
    for (size_t section = 0; section < sections; section++)
        for (uint64_t *words = &outline->word_bits[section]; *words; *words &= *words - 1)
            add_word(outline, section * WORD_BITS + lowest(*words));
    for (size_t i = 0; i < count; i++)
        ends[i] = nodes[ends[i]].note;
}
