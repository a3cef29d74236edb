/* Stacks that come as a tree of shared callers, as the store's do. A profile takes each node once,
 * where a batch would bring all frames of a stack with each of its samples. */
#ifndef SYMTOP_STACK_TREE_H
#define SYMTOP_STACK_TREE_H

#include <symtop/batch.h>

#define MAX_TREE_DEPTH 8192

/* Node 0 is the empty stack, and a parent's id is below its children's. */
struct frame_node {
    uint32_t parent, frame;
};

struct taken_node {
    uint64_t hash;
    uint32_t stack; /* 0 until it is taken */
    uint16_t depth;
    bool is_in_kernel;
};

/* What a profile has taken of one tree, which may grow meanwhile. Zeroed, it is nothing. */
struct taken_nodes {
    uint64_t numbering; /* of the profile's stacks */
    VEC(struct taken_node) all;
};

struct stack_tree {
    const struct frame_node *nodes;
    size_t node_count;
    /* The frame's object stays in use while the tree does. */
    struct frame (*frame_of)(void *context, uint32_t frame);
    void *context;
    struct taken_nodes *taken;
};

/* Writes the node's stack, leaf first, and sets the sample's depth. One deeper than MAX_TREE_DEPTH
 * is cut, and the sample says so. */
void stack_tree_frames(const struct stack_tree *tree, uint32_t node, struct batch_sample *sample,
                       struct frame *frames);

#endif
