#include "outline.h"

static uint32_t add_steps(struct outline *outline, uint32_t parent, uint32_t location)
{
    uint32_t labels[MAX_INLINE_DEPTH];
    size_t count = outline->labeller ? outline->labeller(outline->context, location, labels)
                                     : selection_functions(outline->selection, location, labels);
    struct step *steps = vec_reserve(&outline->steps, outline->steps.count + count);
    for (size_t i = 0; i < count; i++) {
        uint32_t id = (uint32_t)outline->steps.count++;
        steps[id] = (struct step){parent, 0, steps[parent].first_child, labels[i]};
        steps[parent].first_child = id;
        parent = id;
    }
    return parent;
}

static uint32_t add_stack(struct outline *outline, uint32_t id)
{
    struct stack_node *nodes = outline->selection->profile->trie.nodes.items;
    outline->trail.count = 0;
    for (;
         nodes[id].note >= outline->nodes.count || outline->nodes.items[nodes[id].note].node != id;
         id = nodes[id].parent)
        vec_push(&outline->trail, id);
    uint32_t step = outline->nodes.items[nodes[id].note].step;
    for (size_t i = outline->trail.count; i--;) {
        id = outline->trail.items[i];
        step = add_steps(outline, step, nodes[id].location);
        nodes[id].note = (uint32_t)outline->nodes.count;
        vec_push(&outline->nodes, (struct outline_node){id, step});
    }
    return step;
}

void outline_build(struct outline *outline, const struct pick *picks, size_t count)
{
    outline->steps.count = outline->nodes.count = 0;
    vec_push(&outline->steps, (struct step){0});
    vec_push(&outline->nodes, (struct outline_node){MARK_ROOT, 0});
    outline->selection->profile->trie.nodes.items[MARK_ROOT].note = 0;
    vec_reserve(&outline->ends, count);
    outline->ends.count = count;
    for (size_t i = 0; i < count; i++)
        outline->ends.items[i] = add_stack(outline, picks[i].tally->key.stack);
}

void outline_free(struct outline *outline)
{
    vec_free(&outline->steps);
    vec_free(&outline->nodes);
    vec_free(&outline->trail);
    vec_free(&outline->ends);
}
