#include <symtop/stack_tree.h>

void stack_tree_frames(const struct stack_tree *tree, uint32_t node, struct batch_sample *sample,
                       struct frame *frames)
{
    for (sample->depth = 0; node && sample->depth < MAX_TREE_DEPTH; node = tree->nodes[node].parent)
        frames[sample->depth++] = tree->frame_of(tree->context, tree->nodes[node].frame);
    if (node)
        sample->cut = CUT_TOO_DEEP;
}
